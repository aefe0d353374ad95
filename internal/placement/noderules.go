package placement

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
)

// nodeRules is a pod's node selector, required node affinity and tolerations, with a cache of the nodes that they
// admit.
type nodeRules struct {
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
	// selectsAll is set if the pod has neither a node selector nor node affinity.
	selectsAll bool

	admitted map[*corev1.Node]bool
	// lastAdmitted saves a map lookup, since bin packing asks about the same template again and again.
	lastAdmitted *corev1.Node
}

func newNodeRules(pod *corev1.Pod) *nodeRules {
	hasAffinity := pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil
	return &nodeRules{
		affinity:    nodeaffinity.GetRequiredNodeAffinity(pod),
		tolerations: pod.Spec.Tolerations,
		selectsAll:  len(pod.Spec.NodeSelector) == 0 && !hasAffinity,
	}
}

// check reports whether the pod selects the node and tolerates its taints.
func (r *nodeRules) check(node *corev1.Node) bool {
	return r.untolerated(node) == nil && r.selects(node)
}

// admit is like check, but caches the answer by node object.
func (r *nodeRules) admit(node *corev1.Node) bool {
	if node == r.lastAdmitted {
		return true
	}
	var admitted, known bool
	if r.selectsAll {
		// Comparing a few taints is quicker than a map.
		admitted = r.untolerated(node) == nil
	} else if admitted, known = r.admitted[node]; !known {
		admitted = r.check(node)
		if r.admitted == nil {
			r.admitted = map[*corev1.Node]bool{}
		}
		r.admitted[node] = admitted
	}
	if admitted {
		r.lastAdmitted = node
	}
	return admitted
}

// selects reports whether the node selector and required node affinity match a node. Invalid terms match none.
func (r *nodeRules) selects(node *corev1.Node) bool {
	matches, err := r.affinity.Match(node)
	return matches && err == nil
}

// untolerated returns the first taint that keeps the pod off the node, or nil.
func (r *nodeRules) untolerated(node *corev1.Node) *corev1.Taint {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !r.tolerates(taint) {
			return taint
		}
	}
	return nil
}

func (r *nodeRules) tolerates(taint *corev1.Taint) bool {
	for i := range r.tolerations {
		// Comparing the keys first is much quicker, which counts among hundreds of dedicated groups.
		t := &r.tolerations[i]
		if (t.Key == "" || t.Key == taint.Key) && t.ToleratesTaint(klog.Background(), taint, true) {
			return true
		}
	}
	return false
}
