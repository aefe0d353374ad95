package cloudprovider_test

import (
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kwok"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Package builder normally does this wiring and starts the gate. Reading a template needs no cluster.
func Example() {
	cluster := &rest.Config{Host: "https://127.0.0.1:6443"}
	groups := []*nodegroup.Spec{{Name: "pool", MaxSize: 10, Backend: "kwok"}}
	backend, err := kwok.New(kwok.Config{Cluster: cluster, Groups: groups})
	if err != nil {
		panic(err)
	}
	backends := map[string]nodegroup.Backend{"kwok": backend}
	g, err := gate.New(gate.Config{Cluster: cluster, Groups: groups, Backends: backends})
	if err != nil {
		panic(err)
	}
	for _, group := range cloudprovider.New(cloudprovider.Config{Gate: g}).NodeGroups() {
		fmt.Println(group.Id(), group.TemplateNodeInfo().Status.Allocatable.Memory())
	}
	// Output: pool 3840Mi
}
