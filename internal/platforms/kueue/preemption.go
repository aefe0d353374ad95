package kueue

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/quotamark/quotamark/internal/queues"
)

// The reasons for a preemption.
const (
	InClusterQueue                = "InClusterQueue"
	InCohortReclamation           = "InCohortReclamation"
	InCohortReclaimWhileBorrowing = "InCohortReclaimWhileBorrowing"
	InCohortFairSharing           = "InCohortFairSharing"
)

// victim is an admitted workload that a pending one preempts.
type victim struct {
	*Workload
	reason    string
	preemptor *Workload
}

func (v victim) message() string {
	format := "cluster queue %s has taken back quota that it had lent"
	switch v.reason {
	case InClusterQueue:
		format = "a workload of cluster queue %s has precedence"
	case InCohortReclaimWhileBorrowing:
		format = "a workload of cluster queue %s has a higher priority, and borrows the quota instead"
	case InCohortFairSharing:
		format = "cluster queue %s had less than its fair share of the cohort"
	}
	return fmt.Sprintf(format, v.preemptor.node.Object.Name)
}

// compareVictims puts the workload first that is preempted first: the lower priority, and then the later admission.
func (s *Scheduler) compareVictims(a, b *Workload) int {
	if order := cmp.Or(cmp.Compare(a.Priority, b.Priority), b.admitted.Compare(a.admitted)); order != 0 {
		return order
	}
	if seed := s.options.Seed; seed != 0 {
		return cmp.Compare(rand.NewPCG(seed, a.Serial).Uint64(), rand.NewPCG(seed, b.Serial).Uint64())
	}
	return cmp.Compare(b.Serial, a.Serial)
}

// chargeVictims takes some victims off the usage with a sign of -1, and puts them back with 1.
func (s *Scheduler) chargeVictims(victims []victim, sign int64) {
	for _, v := range victims {
		s.charge(v.node, v.charges, sign)
	}
}

// victimSearch looks for the workloads that must go for one that is pending.
type victimSearch struct {
	*Scheduler
	preemptor *Workload
	queue     *node
	// wanted is the preemptor's quota, and contested lists those of its FlavorResources that do not fit.
	wanted    charges
	contested []queues.FlavorResource
	// victims holds those chosen so far, which are off the usage.
	victims []victim
}

// findVictims returns the workloads whose quota would let a pending one have some charges, or nil if its queue's
// policies allow no such set. It leaves the usage as it was.
func (s *Scheduler) findVictims(w *Workload, wanted charges, contested []queues.FlavorResource) []victim {
	if !w.node.mayPreempt() {
		return nil
	}
	search := &victimSearch{Scheduler: s, preemptor: w, queue: w.node, wanted: wanted, contested: contested}
	if s.config.FairSharingStrategies != nil {
		return search.byFairSharing()
	}
	return search.byPriority()
}

// candidatesOf returns the workloads of a queue that the preemptor's policy lets it preempt.
func (v *victimSearch) candidatesOf(n *node) *candidates {
	c := &candidates{search: v, node: n, rest: n.admitted, policy: v.queue.reclaimWithinCohort}
	if n == v.queue {
		c.policy = v.queue.withinClusterQueue
	}
	return c
}

// candidates yields the workloads of one queue that may be preempted, in order.
type candidates struct {
	search *victimSearch
	node   *node
	policy string
	rest   []*Workload
}

// peek returns the next candidate, or nil if there is none.
func (c *candidates) peek() *Workload {
	preemptor := c.search.preemptor
	for ; len(c.rest) > 0; c.rest = c.rest[1:] {
		w := c.rest[0]
		isEqual := w.Priority == preemptor.Priority && c.policy == lowerOrNewerEqualPriority
		if c.policy == never || (c.policy != anyPriority && w.Priority >= preemptor.Priority && !isEqual) {
			return nil
		}
		isUsed := func(fr queues.FlavorResource) bool { return w.charges.of(fr) > 0 }
		if (!isEqual || preemptor.timestamp.Before(w.timestamp)) && slices.ContainsFunc(c.search.contested, isUsed) {
			return w
		}
	}
	return nil
}

// pop takes the next candidate, which must exist.
func (c *candidates) pop() *Workload {
	w := c.peek()
	c.rest = c.rest[1:]
	return w
}

// choose makes a workload a victim.
func (v *victimSearch) choose(w *Workload, reason string) {
	v.charge(w.node, w.charges, -1)
	v.victims = append(v.victims, victim{w, reason, v.preemptor})
}

// preemptorFits reports whether the victims so far are enough.
func (v *victimSearch) preemptorFits(mayBorrow bool) bool {
	borrows := func(c charge) bool { return c.amount > v.unused(v.queue, c.FlavorResource) }
	return (mayBorrow || !slices.ContainsFunc(v.wanted, borrows)) && v.fits(v.queue, v.wanted)
}

// finish puts the victims back on the usage. If they are enough, it returns them, without those that the later ones
// have made needless.
func (v *victimSearch) finish(areEnough, mayBorrow bool) []victim {
	for i := len(v.victims) - 2; areEnough && i >= 0; i-- {
		spared := v.victims[i : i+1]
		v.chargeVictims(spared, 1)
		if v.preemptorFits(mayBorrow) {
			v.victims = slices.Delete(v.victims, i, i+1)
		} else {
			v.chargeVictims(spared, -1)
		}
	}
	victims := v.victims
	v.chargeVictims(victims, 1)
	v.victims = nil
	if !areEnough {
		return nil
	}
	return victims
}
