package placement

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/resources"
)

// Node is a node with its pods, or the template of a group's new nodes.
type Node struct {
	// A copy of a template shares the template's.
	NodeFacts
	Pods *PodSet
	// CSINode has its attach limits, and may be nil.
	CSINode *storagev1.CSINode
	// Slices has its devices.
	Slices []*resourceapi.ResourceSlice

	// template and name are set for a copy.
	template *Node
	name     string
}

// NodeFacts is a Node object, with what is read of it most. It holds for as long as the object does.
type NodeFacts struct {
	Object *corev1.Node
	// ReadySince is when Ready last changed.
	Ready      bool
	ReadySince time.Time

	allocatable resources.Packed
	// inService is false if it is cordoned or being deleted.
	inService, tainted bool
}

// FactsOf reads a Node object.
func FactsOf(object *corev1.Node) NodeFacts {
	return NodeFacts{allocatable: resources.Pack(object.Status.Allocatable)}.WithObject(object)
}

// WithObject is FactsOf for another Node of the same size.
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

// Starting returns a copy of a template. It has the template's daemons, in place of any among the given pods.
func (n *Node) Starting(name string, pods *PodSet) *Node {
	workloads := slices.DeleteFunc(slices.Clone(pods.All()), (*Pod).IsDaemon)
	starting := *n
	starting.Pods, starting.template, starting.name = n.Pods.With(workloads...), n, name
	return &starting
}

func (n *Node) label(key string) (value string, found bool) {
	if n.template != nil && key == corev1.LabelHostname {
		return n.name, true
	}
	value, found = n.Object.Labels[key]
	return value, found
}

// named returns Object, under a copy's own name.
func (n *Node) named() *corev1.Node {
	if n.template == nil {
		return n.Object
	}
	named := *n.Object
	named.Name = n.name
	named.Labels = labels.Merge(named.Labels, labels.Set{corev1.LabelHostname: n.name})
	return &named
}

// nodeRules is a pod's selector, node affinity and tolerations.
type nodeRules struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	selectsAll  bool

	admitted map[*corev1.Node]bool
	// lastAdmitted saves the look-up, since bin packing asks about one template again and again.
	lastAdmitted *corev1.Node
}

func newNodeRules(pod *corev1.Pod) *nodeRules {
	hasAffinity := pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil
	return &nodeRules{
		affinity:    nodeaffinity.GetRequiredNodeAffinity(pod),
		tolerations: pod.Spec.Tolerations,
		selectsAll:  len(pod.Spec.NodeSelector) == 0 && !hasAffinity,
		admitted:    map[*corev1.Node]bool{},
	}
}

func (r *nodeRules) admit(node *corev1.Node) bool {
	if node == r.lastAdmitted {
		return true
	}
	admitted, known := r.admitted[node]
	if !known {
		admitted = r.untolerated(node) == nil && r.selects(node)
		r.admitted[node] = admitted
	}
	if admitted {
		r.lastAdmitted = node
	}
	return admitted
}

func (r *nodeRules) selects(node *corev1.Node) bool {
	matches, err := r.affinity.Match(node)
	return matches && err == nil
}

// untolerated returns the first taint that keeps the pod off the node.
func (r *nodeRules) untolerated(node *corev1.Node) *corev1.Taint {
	forbids := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	taint, found := schedulinghelper.FindMatchingUntoleratedTaint(
		klog.Background(), node.Spec.Taints, r.tolerations, forbids, true)
	if !found {
		return nil
	}
	return &taint
}
