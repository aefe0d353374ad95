package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// Node is a node with its pods, or the template of a group's new nodes.
type Node struct {
	// Object has the labels, taints and allocatable. A copy of a template shares the template's.
	Object *corev1.Node
	Pods   *PodSet
	// CSINode has its attach limits, and may be nil.
	CSINode *storagev1.CSINode

	// template and name are set for a copy.
	template *Node
	name     string
}

// Starting returns a copy of a template. It has the template's daemons, in place of any among the given pods.
func (n *Node) Starting(name string, pods *PodSet) *Node {
	workloads := slices.DeleteFunc(slices.Clone(pods.All()), (*Pod).IsDaemon)
	return &Node{Object: n.Object, Pods: n.Pods.With(workloads...), CSINode: n.CSINode, template: n, name: name}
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

	admitted map[*corev1.Node]bool
	// lastAdmitted saves the look-up, since bin packing asks about one template again and again.
	lastAdmitted *corev1.Node
}

func newNodeRules(pod *corev1.Pod) *nodeRules {
	return &nodeRules{
		affinity:    nodeaffinity.GetRequiredNodeAffinity(pod),
		tolerations: pod.Spec.Tolerations,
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
