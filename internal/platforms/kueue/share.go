package kueue

import (
	"cmp"
	"math"
	"slices"
)

// share is a queue's or a cohort's dominant resource share: of all resources, the largest part of what its parent can
// lend that it has borrowed.
type share struct {
	// ratio is in thousandths, before it is divided by the weight.
	ratio, weight float64
	isBorrowing   bool
}

// compare orders shares from the lowest. A node of weight 0 that borrows comes after all others.
func (a share) compare(b share) int {
	weighted := func(s share) float64 {
		if s.ratio == 0 {
			return 0
		}
		return s.ratio / s.weight
	}
	x, y := weighted(a), weighted(b)
	if math.IsInf(x, 1) && math.IsInf(y, 1) {
		return cmp.Compare(a.ratio, b.ratio)
	}
	return cmp.Compare(x, y)
}

func (s *Scheduler) shareOf(n *node) share {
	result := share{weight: n.weight}
	if n.parent == nil {
		return result
	}
	// The quotas are sorted by resource, so borrowed adds up the flavors of one resource at a time.
	var borrowed int64
	for i, quota := range n.quotas {
		if i > 0 && n.quotas[i-1].Resource != quota.Resource {
			borrowed = 0
		}
		over := s.usage.Used(n.Queue, quota.FlavorResource) - quota.amount
		if over <= 0 {
			continue
		}
		borrowed += over
		result.isBorrowing = true
		if lendable := n.lendable[quota.Resource]; lendable > 0 {
			result.ratio = max(result.ratio, float64(borrowed)*1000/float64(lendable))
		}
	}
	return result
}

// nextByShare returns the head that fair sharing takes next, from the cohort tree of the first in queue order.
func (s *Scheduler) nextByShare(heads []*assignment) *assignment {
	// The turn of a head that can neither fit nor reserve quota makes no difference to the others.
	for _, a := range heads {
		if !a.isViable() && !a.reservesQuota() {
			return a
		}
	}
	first := slices.MinFunc(heads, func(a, b *assignment) int { return compareQueueOrder(a.workload, b.workload) })
	if len(heads) == 1 || first.node.parent == nil {
		return first
	}
	return s.winnerOf(first.node.root(), heads)
}

// winnerOf returns the head below a cohort that goes first, or nil if it has none. Each child puts one forward. The
// winner is that of a child which would not borrow, and then that of the child whose share would be lowest.
func (s *Scheduler) winnerOf(cohort *node, heads []*assignment) (winner *assignment) {
	var winnerShare share
	var winnerBorrows int
	consider := func(child *node, a *assignment) {
		s.charge(a.node, a.charges, 1)
		own, borrows := s.shareOf(child), 0
		if slices.ContainsFunc(a.charges, func(c charge) bool { return s.unused(child, c.FlavorResource) < 0 }) {
			borrows = 1
		}
		s.charge(a.node, a.charges, -1)
		if winner == nil ||
			cmp.Or(borrows-winnerBorrows, own.compare(winnerShare),
				compareQueueOrder(a.workload, winner.workload)) < 0 {
			winner, winnerShare, winnerBorrows = a, own, borrows
		}
	}
	for _, child := range cohort.cohorts {
		if a := s.winnerOf(child, heads); a != nil {
			consider(child, a)
		}
	}
	for _, a := range heads {
		if a.node.parent == cohort {
			consider(a.node, a)
		}
	}
	return winner
}
