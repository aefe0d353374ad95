package kueue

import (
	"fmt"

	"github.com/quotamark/quotamark/internal/resources"
)

// WhyWaiting explains why a workload that the scheduler has is not admitted now.
func (s *Scheduler) WhyWaiting(w *Workload) string {
	switch {
	case w.err != nil:
		return w.err.Error()
	case w.deactivation != "":
		return "Kueue has deactivated it: " + w.deactivation
	case !w.requeueAt.IsZero():
		return "its pods were not ready in time, so Kueue has evicted it and waits before it tries again"
	case w.node == nil:
		return "its cluster queue has been deleted"
	case w.node.isStrictFIFO && w.node.head() != w:
		return fmt.Sprintf("it is behind a workload that does not fit cluster queue %s, which is StrictFIFO",
			w.node.Object.Name)
	}
	if a := s.assignFlavors(w, 1, true); a.mode != modeFit {
		return a.why
	}
	if s.blocked != nil {
		return "Kueue admits no workload until the pods of all admitted ones are ready"
	}
	return "a workload of another queue in its cohort is ahead of it"
}

// describeShortage tells a user why a queue cannot admit an amount: it never can, or too little is free now.
func (s *Scheduler) describeShortage(n *node, wanted charge) string {
	fr := wanted.FlavorResource
	text := func(amount int64) string { return new(resources.Quantity(fr.Resource, max(amount, 0))).String() }
	needs := fmt.Sprintf("it needs %s %s of flavor %s, and cluster queue %s",
		text(wanted.amount), fr.Resource, fr.Flavor, n.Object.Name)
	if potentialAvailable := n.PotentialAvailable(fr); wanted.amount > potentialAvailable {
		return fmt.Sprintf("%s can never have more than %s", needs, text(potentialAvailable))
	}
	return fmt.Sprintf("%s has %s free", needs, text(s.usage.Admissible(n.Queue, fr)))
}
