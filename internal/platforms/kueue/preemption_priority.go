package kueue

import (
	"slices"

	"github.com/quotamark/quotamark/internal/queues"
)

// borrower is a queue of the preemptor's cohort tree that uses more than its own quota.
type borrower struct {
	node *node
	// commonAncestor is the lowest cohort that it shares with the preemptor.
	commonAncestor *node
	// owesQuota is set if the preemptor's side of that cohort has quota enough of its own, and so takes back a loan.
	owesQuota bool
}

// byPriority is the search without fair sharing. It takes the workloads of queues that owe the preemptor quota first,
// then those of the other borrowers, and last the queue's own.
func (v *victimSearch) byPriority() []victim {
	borrowers := v.findBorrowers()
	isUsedUp := func(fr queues.FlavorResource) bool { return v.unused(v.queue, fr) <= 0 }
	anyOwes := slices.ContainsFunc(borrowers, func(b borrower) bool { return b.owesQuota })
	// Each attempt says whether the preemptor may borrow.
	attempts := []bool{true, false}
	switch {
	case len(borrowers) == 0, !v.queue.borrowsWithinCohort && slices.ContainsFunc(v.contested, isUsedUp):
		attempts = []bool{true}
	case !v.queue.borrowsWithinCohort && !anyOwes:
		attempts = []bool{false, true}
	}
	for _, mayBorrow := range attempts {
		areEnough := v.takeFromBorrowers(borrowers, true, mayBorrow) ||
			v.takeFromBorrowers(borrowers, false, mayBorrow) || v.takeFromOwnQueue(mayBorrow)
		if victims := v.finish(areEnough, mayBorrow); victims != nil {
			return victims
		}
	}
	return nil
}

// findBorrowers returns the other queues that borrow a contested resource, and have a workload that may be preempted.
// It skips a subtree that is within its own quota, since a loan inside that one costs the preemptor nothing.
func (v *victimSearch) findBorrowers() (found []borrower) {
	if v.queue.reclaimWithinCohort == never {
		return nil
	}
	// remaining is what the preemptor asks of side, after the quota that the nodes below do not lend.
	remaining := slices.Clone(v.wanted)
	owesQuota := false
	for side := v.queue; side.parent != nil; side = side.parent {
		hasEnough := true
		for i, c := range remaining {
			hasEnough = hasEnough && c.amount <= v.unused(side, c.FlavorResource)
			unlent := side.Limit(c.FlavorResource).LocalQuota - v.usage.Used(side.Queue, c.FlavorResource)
			remaining[i].amount = max(c.amount-max(unlent, 0), 0)
		}
		owesQuota = owesQuota || hasEnough
		var visit func(cohort *node)
		visit = func(cohort *node) {
			for _, child := range cohort.cohorts {
				if child != side && v.borrowsAny(child, v.contested) {
					visit(child)
				}
			}
			for _, child := range cohort.clusterQueues {
				if child != side && v.borrowsAny(child, v.contested) && v.candidatesOf(child).peek() != nil {
					found = append(found, borrower{child, side.parent, owesQuota})
				}
			}
		}
		visit(side.parent)
	}
	return found
}

// takeFromBorrowers chooses victims among the borrowers that owe quota, or among those that do not, until the preemptor
// fits. It reports whether it does.
func (v *victimSearch) takeFromBorrowers(borrowers []borrower, owesQuota, mayBorrow bool) bool {
	remaining := make([]*candidates, len(borrowers))
	for i, b := range borrowers {
		remaining[i] = v.candidatesOf(b.node)
	}
	for {
		var next *candidates
		for i, b := range borrowers {
			w := remaining[i].peek()
			isAllowed := b.owesQuota == owesQuota && w != nil && (owesQuota || !mayBorrow || v.mayPreemptToBorrow(w))
			if isAllowed && v.stillBorrows(b) && (next == nil || v.compareVictims(w, next.peek()) < 0) {
				next = remaining[i]
			}
		}
		if next == nil {
			return false
		}
		w, reason := next.pop(), InCohortReclamation
		if !owesQuota && v.mayPreemptToBorrow(w) {
			reason = InCohortReclaimWhileBorrowing
		}
		v.choose(w, reason)
		if v.preemptorFits(mayBorrow) {
			return true
		}
	}
}

// mayPreemptToBorrow reports whether borrowWithinCohort lets the preemptor take a workload's quota as a loan.
func (v *victimSearch) mayPreemptToBorrow(w *Workload) bool {
	return v.queue.borrowsWithinCohort && w.Priority < v.preemptor.Priority &&
		w.Priority <= v.queue.maxPriorityThreshold
}

// stillBorrows reports whether a borrower and each cohort between it and the preemptor is still over its own quota.
func (v *victimSearch) stillBorrows(b borrower) bool {
	for n := b.node; n != b.commonAncestor; n = n.parent {
		if !v.borrowsAny(n, v.contested) {
			return false
		}
	}
	return true
}

func (v *victimSearch) takeFromOwnQueue(mayBorrow bool) bool {
	for own := v.candidatesOf(v.queue); own.peek() != nil; {
		v.choose(own.pop(), InClusterQueue)
		if v.preemptorFits(mayBorrow) {
			return true
		}
	}
	return false
}
