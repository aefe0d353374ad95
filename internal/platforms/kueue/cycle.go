package kueue

import (
	"cmp"
	"slices"
	"sort"
)

// Some policies keep Kueue's scheduler busy for ever, which would take no time here. These limits end such a loop.
const (
	// maxPreemptions is how often one workload may preempt at one instant.
	maxPreemptions = 10
	// maxIdleCycles is how many cycles in a row may do nothing but move on to other flavors.
	maxIdleCycles = 20
)

// runCycles runs a tree's scheduling cycles until one changes nothing.
func (s *Scheduler) runCycles(t *tree) {
	for idle := 0; s.blocked == nil; {
		c := cycle{Scheduler: s, mayMoveOn: idle < maxIdleCycles}
		c.run(t)
		switch {
		case c.changed:
			idle = 0
		case c.movedOn:
			idle++
		default:
			return
		}
	}
}

// cycle is the state of one scheduling cycle.
type cycle struct {
	*Scheduler
	// reservations holds the quota that the cycle has set aside for workloads which it has not admitted.
	reservations []reservation
	// victims holds the workloads that lose their quota at its end.
	victims []victim
	// changed is set once it has admitted, preempted or refused a workload.
	changed bool
	// movedOn is set once a head has been left to try other flavors in the next cycle, which mayMoveOn allows.
	movedOn, mayMoveOn bool
}

type reservation struct {
	node    *node
	charges charges
}

// run tries to admit the head of each of a tree's queues.
func (c *cycle) run(t *tree) {
	s := c.Scheduler
	// 1. Find flavors and victims for every head, all against the same usage.
	var heads []*assignment
	for _, n := range t.clusterQueues {
		if len(n.pending.buckets) == 0 {
			continue
		}
		n.refuseHopeless(s.usage)
		if w := n.head(); w != nil {
			heads = append(heads, s.nominate(w))
		}
	}

	// 2. Take the heads in turn. Each sees what those before it have been given.
	if s.config.FairSharingStrategies == nil {
		slices.SortFunc(heads, func(a, b *assignment) int {
			return cmp.Or(a.borrowing-b.borrowing, compareQueueOrder(a.workload, b.workload))
		})
	}
	for len(heads) > 0 && s.blocked == nil {
		next := 0
		if s.config.FairSharingStrategies != nil {
			next = slices.Index(heads, s.nextByShare(heads))
		}
		c.process(heads[next])
		copy(heads[1:], heads[:next])
		heads = heads[1:]
	}

	// 3. End the reservations, and queue the victims again.
	for _, r := range c.reservations {
		s.charge(r.node, r.charges, -1)
	}
	for _, v := range c.victims {
		s.evict(v.Workload, v.reason, v.message())
		v.timestamp = v.created
		if v.err == nil {
			v.node.enqueue(v.Workload)
		}
	}
}

// nominate returns the best assignment for a workload: with all its pods if they fit or can preempt, or else with as
// many as do, if it allows partial admission.
func (s *Scheduler) nominate(w *Workload) *assignment {
	full := s.assignWithVictims(w, 0)
	if full.isViable() {
		return full
	}
	spare := 0
	for i := range w.PodSets {
		spare += w.PodSets[i].sparePods()
	}
	best := full
	sort.Search(spare, func(i int) bool {
		a := s.assignWithVictims(w, float64(i+1)/float64(spare))
		if a.isViable() {
			best = a
		}
		return a.isViable()
	})
	if spare > 0 {
		// Fewer pods might fit although these do not.
		full.missing = nil
	}
	return best
}

func (s *Scheduler) assignWithVictims(w *Workload, reduction float64) *assignment {
	a := s.assignFlavors(w, reduction, false)
	if a.mode != modeFit && a.mode != modeNoFit {
		a.victims = s.findVictims(w, a.charges, a.contested)
	}
	return a
}

// reservesQuota reports whether a head that has to wait keeps others from borrowing the quota that it needs. A queue
// that can always reclaim its quota need not.
func (a *assignment) reservesQuota() bool {
	return a.mode != modeNoFit && a.node.reclaimWithinCohort != anyPriority
}

// process admits a head, has it preempt, or refuses it.
func (c *cycle) process(a *assignment) {
	w, n := a.workload, a.node
	isTaken := func(v victim) bool {
		return slices.ContainsFunc(c.victims, func(other victim) bool { return other.Workload == v.Workload })
	}
	switch {
	case !a.isViable():
		if a.reservesQuota() && n.parent != nil {
			c.reserve(n, c.chargesToReserve(a))
		}
		if !c.retryWithOtherFlavors(a) {
			c.refuse(a)
		}
	case slices.ContainsFunc(a.victims, isTaken), !c.fitsWithout(a, slices.Concat(c.victims, a.victims)):
		// Another head has come first. This one stays the head of its queue.
		c.retryWithOtherFlavors(a)
	case a.mode != modeFit && !c.countPreemption(w):
		c.refuse(a)
	case a.mode != modeFit:
		c.reserve(n, a.charges)
		c.victims = append(c.victims, a.victims...)
		n.pending.preemptor, w.progress = w, nil
		c.changed = true
	case c.blocksAdmission() && c.notReady > 0:
		c.blocked = n.tree
	default:
		c.admit(a)
		c.changed = true
	}
}

// retryWithOtherFlavors reports whether a head's search has stopped before some flavors. If so, its next search starts
// with those.
func (c *cycle) retryWithOtherFlavors(a *assignment) bool {
	w := a.workload
	hadProgress := w.progress != nil
	w.progress = nil
	if (a.progress == nil && !hadProgress) || !c.mayMoveOn {
		return false
	}
	w.progress = a.progress
	c.movedOn = true
	return a.progress != nil
}

// countPreemption reports whether a workload may preempt once more at this instant.
func (c *cycle) countPreemption(w *Workload) bool {
	if c.round.preemptions == nil {
		c.round.preemptions = map[*Workload]int{}
	}
	c.round.preemptions[w]++
	return c.round.preemptions[w] <= maxPreemptions
}

// refuse lets the next workload of a head's queue have its turn, unless the queue is StrictFIFO.
func (c *cycle) refuse(a *assignment) {
	if !a.node.isStrictFIFO {
		a.node.refuse(a.workload, a.missing)
		c.changed = true
	}
}

func (c *cycle) reserve(n *node, amounts charges) {
	c.charge(n, amounts, 1)
	c.reservations = append(c.reservations, reservation{n, amounts})
}

// chargesToReserve returns the quota that a workload waits for and cannot free, so that the rest of the cycle does not
// borrow it. That goes up to the queue's nominal quota or, if the workload borrows, up to the queue's cap.
func (c *cycle) chargesToReserve(a *assignment) (reserved charges) {
	for _, wanted := range a.charges {
		limit := a.node.Limit(wanted.FlavorResource)
		maxUsage := limit.SubtreeQuota
		if a.borrowing > 0 {
			maxUsage = limit.MaxUsage
		}
		left := maxUsage - c.usage.Used(a.node.Queue, wanted.FlavorResource)
		reserved = append(reserved, charge{wanted.FlavorResource, max(min(wanted.amount, left), 0)})
	}
	return reserved
}

// fitsWithout reports whether an assignment's quota is available once some victims have gone.
func (s *Scheduler) fitsWithout(a *assignment, victims []victim) bool {
	s.chargeVictims(victims, -1)
	defer s.chargeVictims(victims, 1)
	return s.fits(a.node, a.charges)
}
