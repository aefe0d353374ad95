package virtual

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

func (c *Cluster) mayPreempt(k *class) bool {
	return k.priority > c.lowestPriority && ptr.Deref(k.pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// preemptFor makes room for a plain pod, as kube-scheduler does. It returns nil if no node's lower pods are enough.
func (c *Cluster) preemptFor(k *class) *node {
	if !c.mayPreempt(k) {
		return nil
	}
	var best *node
	var fewest []*pod
	for _, h := range k.homes {
		for n := range h.nodes {
			victims := victimsOn(n, k)
			if len(victims) == 0 {
				continue
			}
			if best == nil || cmp.Or(compareLosses(victims, fewest), cmp.Compare(best.serial, n.serial)) < 0 {
				best, fewest = n, victims
			}
		}
	}
	for _, p := range fewest {
		c.evict(p)
	}
	return best
}

// compareLosses prefers the victims whose highest priority is lower, and then the fewer.
func compareLosses(a, b []*pod) int {
	return cmp.Or(cmp.Compare(a[0].priority, b[0].priority), len(a)-len(b))
}

// victimsOn spares as many as it can, the most important first. It returns the others in that order.
func victimsOn(n *node, k *class) (victims []*pod) {
	var lower []*pod
	trial := n.Node
	for _, p := range n.pods {
		if p.priority < k.priority && !p.isDaemon() {
			lower, trial.Pods = append(lower, p), trial.Pods.Without(&p.placement)
		}
	}
	if len(lower) == 0 || !k.choice.HasRoom(&trial) || !k.choice.Tolerates(n.Object) {
		return nil
	}
	slices.SortFunc(lower, func(a, b *pod) int { return a.compare(b.turn) })
	for _, p := range lower {
		without := trial.Pods
		if trial.Pods = without.With(&p.placement); !k.choice.HasRoom(&trial) {
			trial.Pods, victims = without, append(victims, p)
		}
	}
	return victims
}
