package scheduler

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// mayPreempt reports whether a class is allowed to preempt, and some class has a lower priority.
func (s *Scheduler) mayPreempt(class *state.PodClass) bool {
	return class.Priority > s.state.LowestPriority() && class.Profile != nil && class.Profile.Preempts &&
		ptr.Deref(class.Pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

// preemptFor evicts pods of lower priority to make room for a plain pod, and returns their node. It returns nil if
// no node would have room without them. Of equally good nodes it takes the newest.
func (s *Scheduler) preemptFor(class *state.PodClass) *state.Node {
	if !s.mayPreempt(class) {
		return nil
	}
	var best *state.Node
	var bestVictims []*state.Pod
	for _, g := range class.FeasibleGroups {
		for n := range g.Nodes {
			victims := selectVictims(n, class)
			if len(victims) == 0 {
				continue
			}
			if best == nil || cmp.Or(compareVictims(victims, bestVictims), cmp.Compare(best.Serial, n.Serial)) < 0 {
				best, bestVictims = n, victims
			}
		}
	}
	for _, p := range bestVictims {
		s.state.DeletePod(p, state.Preempted)
	}
	return best
}

// compareVictims prefers the victims whose highest priority is lower, and then the fewer.
func compareVictims(a, b []*state.Pod) int {
	return cmp.Or(cmp.Compare(a[0].Priority, b[0].Priority), cmp.Compare(len(a), len(b)))
}

// selectVictims returns the pods that must leave a node for a pod of a class, the most important first. As
// kube-scheduler does, it removes all pods of lower priority, and then puts back as many as it can.
func selectVictims(n *state.Node, class *state.PodClass) (victims []*state.Pod) {
	var lower []*state.Pod
	trial := n.Node
	for _, p := range n.BoundPods {
		if p.Priority < class.Priority && !p.IsDaemon() {
			lower = append(lower, p)
			trial.Pods = trial.Pods.Without(&p.Placement)
		}
	}
	if len(lower) == 0 || !class.Matcher.HasRoom(&trial) || !class.Matcher.Tolerates(n.Object) {
		return nil
	}
	slices.SortFunc(lower, func(a, b *state.Pod) int { return a.Compare(b.Order) })
	for _, p := range lower {
		without := trial.Pods
		trial.Pods = without.With(&p.Placement)
		if !class.Matcher.HasRoom(&trial) {
			trial.Pods = without
			victims = append(victims, p)
		}
	}
	return victims
}
