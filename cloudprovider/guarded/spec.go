package guarded

import (
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
)

// newSpec describes a group to the rules. It returns the previous spec if nothing has changed, which keeps the rules'
// caches valid.
func (c *Config) newSpec(id string, seen *observation, s shape, previous *nodegroup.Spec) *nodegroup.Spec {
	spec := &nodegroup.Spec{
		Name: id, MinSize: seen.minSize, MaxSize: seen.maxSize,
		Resources: s.largest, Labels: ptr.Deref(s.node, corev1.Node{}).Labels,
		Budgets: nodegroup.BudgetsOf(id, c.Budgets),
		Upstream: &nodegroup.Upstream{
			Node: s.nodeInTurn(seen.descriptions), Slices: s.slices, ZeroOrMax: seen.isZeroOrMax,
		},
	}
	if i := firstMatch(c.Rules, id, spec.Labels); i >= 0 {
		rule := &c.Rules[i]
		spec.Tenant = rule.Tenant
		spec.RoundUp = rule.RoundUp
		spec.Price = ptr.Deref(rule.Price, 0)
		spec.Upstream.HasPrice = rule.Price != nil
	}
	if equality.Semantic.DeepEqual(spec, previous) {
		return previous
	}
	return spec
}

// specOfHold describes a group that is known only from its hold. It cannot grow.
func (c *Config) specOfHold(hold *ledger.Hold) *nodegroup.Spec {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: hold.Labels},
		Status:     corev1.NodeStatus{Capacity: hold.Resources, Allocatable: hold.Resources},
	}
	return &nodegroup.Spec{
		Name: hold.Group, Tenant: hold.Tenant, Price: hold.Price,
		Resources: hold.Resources, Labels: hold.Labels, Devices: hold.Devices,
		Budgets:  nodegroup.BudgetsOf(hold.Group, c.Budgets),
		Upstream: &nodegroup.Upstream{Node: node, HasPrice: true},
	}
}

// summarize counts the devices of a node's ResourceSlices, which are too large for the ledger, as one kind.
func summarize(published []*resourceapi.ResourceSlice) (devices nodegroup.Devices) {
	for _, slice := range published {
		for i := range slice.Spec.Devices {
			product, isGPU := dra.ProductOf(&slice.Spec.Devices[i])
			if devices.Driver == "" || (isGPU && devices.Product == "") {
				devices = nodegroup.Devices{Driver: slice.Spec.Driver, Product: product}
			}
			if slice.Spec.Driver == devices.Driver {
				devices.Count = min(devices.Count+1, dra.MaxDevices)
			}
		}
	}
	return devices
}
