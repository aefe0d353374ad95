package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/quotamark/quotamark/internal/resources"
)

// Node is a node with its pods, or the template of a group's new nodes.
type Node struct {
	// NodeFacts describes the Node object. A copy of a template shares the template's facts.
	NodeFacts
	Pods *PodSet
	// CSINode gives the node's volume attach limits. If it is nil, there are none.
	CSINode *storagev1.CSINode
	// Slices lists the devices that the node publishes.
	Slices []*resourceapi.ResourceSlice

	// template is the template that this node is a copy of, and name is the copy's own name. Other nodes have neither.
	template *Node
	name     string
}

// NodeFacts is a Node object with the values that are read from it most often. It is valid while the object is
// unchanged.
type NodeFacts struct {
	Object *corev1.Node
	// Ready is set if the Ready condition is true, and ReadySince is when that condition last changed.
	Ready      bool
	ReadySince time.Time

	allocatable resources.Packed
	// inService is set unless the node is cordoned or being deleted.
	inService bool
	// tainted is set if the node has any taint.
	tainted bool
}

// FactsOf computes the facts of a Node object, and keeps a reference to it.
func FactsOf(object *corev1.Node) NodeFacts {
	return NodeFacts{allocatable: resources.Pack(object.Status.Allocatable)}.WithObject(object)
}

// WithObject returns the facts of another Node object that has the same allocatable resources. It is cheaper than
// FactsOf, because it does not convert them again.
func (f NodeFacts) WithObject(object *corev1.Node) NodeFacts {
	ready := ReadyCondition(object)
	return NodeFacts{
		Object:      object,
		Ready:       ready.Status == corev1.ConditionTrue,
		ReadySince:  ready.LastTransitionTime.Time,
		allocatable: f.allocatable,
		inService:   !object.Spec.Unschedulable && object.DeletionTimestamp == nil,
		tainted:     len(object.Spec.Taints) > 0,
	}
}

// Allocatable returns the node's allocatable resources. The caller must not change them.
func (f *NodeFacts) Allocatable() *resources.Packed { return &f.allocatable }

// StartingCopy returns a named copy of a template, to stand for a node that has not finished starting. The copy
// runs the template's daemons, and those of the given pods that are not daemons.
func (n *Node) StartingCopy(name string, pods *PodSet) *Node {
	workloads := slices.DeleteFunc(slices.Clone(pods.All()), (*Pod).IsDaemon)
	starting := *n
	starting.Pods = n.Pods.With(workloads...)
	starting.template = n
	starting.name = name
	return &starting
}

// label looks up a node label. The hostname of a template's copy is the copy's own name.
func (n *Node) label(key string) (value string, found bool) {
	if n.template != nil && key == corev1.LabelHostname {
		return n.name, true
	}
	value, found = n.Object.Labels[key]
	return value, found
}

// namedObject returns the Node object to show to the plugins. For a template's copy, it has the copy's name and
// hostname.
func (n *Node) namedObject() *corev1.Node {
	if n.template == nil {
		return n.Object
	}
	named := *n.Object
	named.Name = n.name
	named.Labels = labels.Merge(named.Labels, labels.Set{corev1.LabelHostname: n.name})
	return &named
}

// ReadyCondition returns a node's Ready condition, or the zero value if the node has never reported one.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	if _, condition := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady); condition != nil {
		return *condition
	}
	return corev1.NodeCondition{}
}
