package kwok_test

import (
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kwok"
)

func Example() {
	backend, err := kwok.New(kwok.Config{
		Cluster: &rest.Config{Host: "https://127.0.0.1:6443"},
		Groups:  []*nodegroup.Spec{{Name: "pool"}},
	})
	if err != nil {
		panic(err)
	}
	// Look-ups read the cache, which Start fills.
	_, found := backend.GroupOf("pool-1")
	fmt.Println(found)
	// Output: false
}
