package source_test

import (
	"fmt"

	"github.com/quotamark/quotamark/quotaguard/source"
)

func ExampleClusterKinds() {
	for _, kind := range source.ClusterKinds() {
		fmt.Println(kind.Name, kind.Resource.GroupResource())
	}
	// Output:
	// kubesphere resourcequotas.quota.kubesphere.io
	// openshift clusterresourcequotas.quota.openshift.io
}
