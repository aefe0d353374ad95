package guarded

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

// shape is what is known of a group's node from one source: its template, or its real nodes.
type shape struct {
	// node has only labels, taints and resources. It is nil if the source has nothing.
	node *corev1.Node
	// largest is the most of each resource that any node of the source has.
	largest corev1.ResourceList
	devices nodegroup.Devices
}

// shapeOf copies what matters of a node, since a provider may go on to change the template that it has returned.
func shapeOf(node *corev1.Node, published []*resourceapi.ResourceSlice) shape {
	if node == nil {
		return shape{}
	}
	copied := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(node.Labels)}}
	delete(copied.Labels, corev1.LabelHostname)
	copied.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(taint corev1.Taint) bool {
		return taint.Key == caoptions.ToBeDeletedTaint || taint.Key == caoptions.CandidateTaint
	})
	copied.Status.Capacity = node.Status.Capacity.DeepCopy()
	// A template may give only its capacity.
	copied.Status.Allocatable = overlay(node.Status.Capacity, node.Status.Allocatable)
	return shape{node: copied, largest: copied.Status.Allocatable, devices: gpusIn(published)}
}

// overlay returns base with each resource replaced by its size in top, unless that is zero.
func overlay(base, top corev1.ResourceList) corev1.ResourceList {
	result := corev1.ResourceList{}
	maps.Copy(result, base)
	maps.Copy(result, quotav1.RemoveZeros(top))
	return result
}

// gpusIn counts the GPUs in a node's ResourceSlices.
func gpusIn(published []*resourceapi.ResourceSlice) (gpus nodegroup.Devices) {
	for _, slice := range published {
		for i := range slice.Spec.Devices {
			if product, isGPU := dra.ProductOf(&slice.Spec.Devices[i]); isGPU {
				gpus = nodegroup.Devices{Driver: slice.Spec.Driver, Product: product, Count: gpus.Count + 1}
			}
		}
	}
	gpus.Count = min(gpus.Count, dra.MaxDevices)
	return gpus
}

// shapeOfNodes describes a group's Ready nodes: like the first that is not cordoned, and charged as the largest.
func shapeOfNodes(nodes []*corev1.Node, slicesOf map[string][]*resourceapi.ResourceSlice) (s shape) {
	for _, node := range nodes {
		if node.Spec.Unschedulable || placement.ReadyCondition(node).Status != corev1.ConditionTrue {
			continue
		}
		if s.node == nil {
			s = shapeOf(node, nil)
			s.largest = s.largest.DeepCopy()
		}
		for name, size := range node.Status.Allocatable {
			if size.Cmp(s.largest[name]) > 0 {
				s.largest[name] = size
			}
		}
		s.devices = moreDevices(s.devices, gpusIn(slicesOf[node.Name]))
	}
	return s
}

func moreDevices(a, b nodegroup.Devices) nodegroup.Devices {
	if b.Count > a.Count {
		return b
	}
	return a
}

// merge combines a template with real nodes. A new node is expected to look like the real ones, as cluster-autoscaler
// expects, and is charged as the larger of the two.
func merge(template, sample shape) shape {
	if template.node == nil || sample.node == nil {
		return shape{
			node:    cmp.Or(template.node, sample.node),
			largest: quotav1.Max(template.largest, sample.largest),
			devices: moreDevices(template.devices, sample.devices),
		}
	}
	node := sample.node.DeepCopy()
	// A node does not advertise its GPUs until the device plugin runs.
	node.Status.Allocatable = overlay(template.node.Status.Allocatable, node.Status.Allocatable)
	for key, value := range template.node.Labels {
		if _, isSet := node.Labels[key]; !isSet {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
	return shape{node, quotav1.Max(template.largest, sample.largest), moreDevices(template.devices, sample.devices)}
}

// newSpec describes a group to the rules. It returns the previous spec if nothing has changed, which keeps the rules'
// caches valid.
func (c *Config) newSpec(id string, seen *observation, s shape, previous *nodegroup.Spec) *nodegroup.Spec {
	spec := &nodegroup.Spec{
		Name: id, MinSize: seen.minSize, MaxSize: seen.maxSize,
		Resources: s.largest, Labels: ptr.Deref(s.node, corev1.Node{}).Labels, Devices: s.devices,
		Budgets:  nodegroup.BudgetsOf(id, c.Budgets),
		Upstream: &nodegroup.Upstream{Node: s.node, ZeroOrMax: seen.isZeroOrMax},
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
