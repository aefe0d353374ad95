package kueue

import (
	"cmp"
)

// fairSearch is the search with fair sharing. While it runs, the preemptor is on the usage, so that the shares are
// those that would follow its admission.
type fairSearch struct {
	*victimSearch
	// remaining holds the queues that still have a candidate.
	remaining map[*node]*candidates
	// spared holds, for each queue, the first workload that the first strategy has not let the preemptor have.
	spared map[*node]*candidates
}

// byFairSharing takes one workload at a time from the queue with the highest share, as far as the strategies allow.
func (v *victimSearch) byFairSharing() []victim {
	f := &fairSearch{victimSearch: v, remaining: map[*node]*candidates{}, spared: map[*node]*candidates{}}
	root := v.queue.root()
	for _, n := range v.queue.tree.clusterQueues {
		if n == v.queue || (n.root() == root && v.borrowsAny(n, v.contested)) {
			if c := v.candidatesOf(n); c.peek() != nil {
				f.remaining[n] = c
			}
		}
	}
	if len(f.remaining) == 0 {
		return nil
	}
	strategies := v.config.FairSharingStrategies
	v.charge(v.queue, v.wanted, 1)
	areEnough := f.runFirstStrategy(strategies[0]) || (len(strategies) > 1 && f.runSecondStrategy())
	v.charge(v.queue, v.wanted, -1)
	return v.finish(areEnough, true)
}

func (f *fairSearch) runFirstStrategy(strategy string) (areEnough bool) {
	// A queue may always take back its nominal quota, whatever the shares.
	isWithinNominal := !f.borrowsAny(f.queue, f.contested)
	for target := f.nextTarget(); target != nil; target = f.nextTarget() {
		switch {
		case target.node == f.queue:
			f.choose(target.pop(), InClusterQueue)
		case isWithinNominal:
			f.choose(target.pop(), InCohortReclamation)
		case !f.takeByStrategy(target, strategy):
			delete(f.remaining, target.node)
			continue
		}
		if f.areEnough() {
			return true
		}
	}
	return false
}

// takeByStrategy chooses the first of a queue's candidates that a strategy allows, and reports whether there is one.
func (f *fairSearch) takeByStrategy(target *candidates, strategy string) bool {
	ownSide, targetSide := f.sidesOf(target.node)
	own, initial := f.shareOf(ownSide), f.shareOf(targetSide)
	for target.peek() != nil {
		w := target.pop()
		isAllowed := own.compare(initial) < 0
		if strategy == LessThanOrEqualToFinalShare && own.compare(initial) <= 0 {
			f.charge(w.node, w.charges, -1)
			isAllowed = own.compare(f.shareOf(targetSide)) <= 0
			f.charge(w.node, w.charges, 1)
		}
		if isAllowed {
			f.choose(w, InCohortFairSharing)
			return true
		}
		if f.spared[w.node] == nil {
			f.spared[w.node] = &candidates{
				search: f.victimSearch, node: w.node, policy: target.policy, rest: []*Workload{w},
			}
		}
		if own.compare(initial) > 0 {
			// Neither strategy allows any of the others then.
			return false
		}
	}
	return false
}

// runSecondStrategy is LessThanInitialShare, for the workloads that the first has spared. It takes at most one from
// each queue.
func (f *fairSearch) runSecondStrategy() (areEnough bool) {
	f.remaining = f.spared
	for target := f.nextTarget(); target != nil; target = f.nextTarget() {
		delete(f.remaining, target.node)
		if ownSide, targetSide := f.sidesOf(target.node); f.shareOf(ownSide).compare(f.shareOf(targetSide)) < 0 {
			f.choose(target.pop(), InCohortFairSharing)
			if f.areEnough() {
				return true
			}
		}
	}
	return false
}

func (f *fairSearch) areEnough() bool {
	f.charge(f.queue, f.wanted, -1)
	defer f.charge(f.queue, f.wanted, 1)
	return f.preemptorFits(true)
}

// sidesOf returns the two nodes whose shares are compared for a target: the children of the lowest cohort that it
// shares with the preemptor.
func (f *fairSearch) sidesOf(target *node) (ownSide, targetSide *node) {
	targetSide = target
	for !targetSide.parent.contains(f.queue) {
		targetSide = targetSide.parent
	}
	return targetSide.parent.childAbove(f.queue), targetSide
}

// nextTarget returns the queue to take a workload from next, or nil if there is none.
func (f *fairSearch) nextTarget() *candidates {
	if f.queue.parent != nil {
		return f.targetIn(f.queue.root())
	}
	if own := f.remaining[f.queue]; own != nil && own.peek() != nil {
		return own
	}
	return nil
}

// targetIn descends from a cohort to the child with the highest share that has a target, and prefers a cohort to a
// queue of the same share. It passes over what does not borrow, unless that holds the preemptor.
func (f *fairSearch) targetIn(cohort *node) (target *candidates) {
	var highest share
	for _, child := range cohort.clusterQueues {
		c := f.remaining[child]
		if c == nil || c.peek() == nil {
			continue
		}
		own := f.shareOf(child)
		if (own.isBorrowing || child == f.queue) &&
			(target == nil || cmp.Or(highest.compare(own), f.compareTargets(c, target)) < 0) {
			target, highest = c, own
		}
	}
	for _, child := range cohort.cohorts {
		own := f.shareOf(child)
		if (own.isBorrowing || child.contains(f.queue)) && (target == nil || own.compare(highest) >= 0) {
			if below := f.targetIn(child); below != nil {
				target, highest = below, own
			}
		}
	}
	return target
}

// compareTargets orders two queues of the same share by their next candidates. The preemptor's own queue comes last.
func (f *fairSearch) compareTargets(a, b *candidates) int {
	switch f.queue {
	case a.node:
		return 1
	case b.node:
		return -1
	}
	return f.compareVictims(a.peek(), b.peek())
}
