package gate_test

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kwok"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// This needs a cluster.
func Example() {
	ctx := context.Background()
	cluster, err := rest.InClusterConfig()
	if err != nil {
		panic(err)
	}
	groups := []*nodegroup.Spec{{Name: "pool", MaxSize: 10, Backend: "kwok"}}
	backend, err := kwok.New(kwok.Config{Cluster: cluster, Groups: groups})
	if err != nil {
		panic(err)
	}
	g, err := gate.New(gate.Config{
		Cluster:   cluster,
		Namespace: "kube-system",
		Groups:    groups,
		Backends:  map[string]nodegroup.Backend{"kwok": backend},
	})
	if err != nil {
		panic(err)
	}
	if err := g.Start(ctx); err != nil {
		panic(err)
	}
	go g.Run(ctx)
	fmt.Println(g.Grant(ctx, groups[0], 3))
}
