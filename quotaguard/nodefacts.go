package quotaguard

import (
	"cmp"
	"slices"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// nodeFacts is what the rules read from a Node, and from the Node that it is expected to become. A State keeps it for
// as long as those two are the same objects.
type nodeFacts struct {
	// object is the registered Node, or nil if the instance has not registered yet.
	object *corev1.Node
	// expected is the Node that the instance was created to be, or nil if that is the group's template.
	expected *corev1.Node

	forPlacement placement.NodeFacts
	// cost is what its tenant is charged for it, apart from DRA devices.
	cost resources.Packed
	// slice holds the DRA devices that it was created with, if any.
	slice *resourceapi.ResourceSlice
	// groupLabel, tenant and tenantKind are the values of the provider's labels on it.
	groupLabel, tenant, tenantKind string
	up, cordoned                   bool
	// lacksDevices is set if it does not advertise an extended resource that it is expected to have.
	lacksDevices bool
	taints       []corev1.Taint
}

func readNodeFacts(object, expected, template *corev1.Node) *nodeFacts {
	facts := &nodeFacts{object: object, expected: expected}
	expected = cmp.Or(expected, template)
	shown := cmp.Or(object, expected)
	facts.groupLabel = shown.Labels[nodegroup.GroupLabel]
	facts.tenant = unique.Make(shown.Labels[nodegroup.TenantLabel]).Value()
	facts.tenantKind = unique.Make(shown.Labels[nodegroup.TenantKindLabel]).Value()
	facts.cost = resources.Pack(nodeCost(shown, expected))
	product := template.Annotations[dra.ProductAnnotation]
	facts.slice = dra.SliceOf(shown, product)
	if facts.slice == nil {
		facts.slice = dra.SliceOf(expected, product)
	}
	if object == nil {
		return facts
	}
	facts.forPlacement = placement.FactsOf(object)
	facts.up = isUp(object)
	facts.cordoned = object.Spec.Unschedulable
	facts.taints = object.Spec.Taints
	for name, size := range expected.Status.Allocatable {
		if has := object.Status.Allocatable[name]; isDeviceResource(name) && has.IsZero() && !size.IsZero() {
			facts.lacksDevices = true
		}
	}
	return facts
}

// nodeCost returns what a tenant is charged for a node. Devices count even while the node does not advertise them,
// or their quota would look free whenever a device plugin is down.
func nodeCost(object, expected *corev1.Node) corev1.ResourceList {
	cost := corev1.ResourceList{}
	raise := func(name corev1.ResourceName, size resource.Quantity) {
		if size.Cmp(cost[name]) > 0 {
			cost[name] = size
		}
	}
	for name, size := range object.Status.Allocatable {
		raise(name, size)
	}
	for name, size := range object.Status.Capacity {
		if isDeviceResource(name) {
			raise(name, size)
		}
	}
	reported := len(object.Status.Allocatable) > 0 && isUp(object)
	for name, size := range expected.Status.Allocatable {
		if _, shown := cost[name]; !shown && (!reported || isDeviceResource(name)) {
			raise(name, size)
		}
	}
	cost[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return cost
}

func isDeviceResource(name corev1.ResourceName) bool { return !corehelper.IsNativeResource(name) }

// isUp reports whether a node is Ready and the node controller has removed its not-ready taint.
func isUp(n *corev1.Node) bool {
	return placement.ReadyCondition(n).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

func readySince(n *corev1.Node) time.Time { return placement.ReadyCondition(n).LastTransitionTime.Time }
