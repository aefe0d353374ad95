package queues

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// hop is one step of a path from a full account to one that has spare quota.
type hop struct {
	account
	previous *hop
	// capacity is the most that the path up to here can carry.
	capacity int64
	// moved is set if the step changes the flavor of a portion, from and to those at two of its indexes.
	// Any other step goes up or down the tree.
	moved    *portion
	from, to int
}

// makeRoom moves other amounts out of an account's way, along the shortest path that ends in spare quota.
// It returns how much more the account can take for that, up to wanted, or 0 if there is no such path.
func (d FlexibleUsage) makeRoom(at account, wanted int64) int64 {
	portions := d.movable[treeResource{at.queue.Root(), at.Resource}]
	if len(portions) == 0 {
		return 0
	}
	search := newPathSearch(d.usage, portions)
	search.reach(hop{account: at, capacity: wanted})
	for i := 0; i < len(search.hops); i++ {
		last := search.hops[i]
		if spare := d.usage.spare(last.account); spare > 0 {
			amount := min(spare, last.capacity)
			d.moveAlong(last, amount)
			return amount
		}
		search.continueFrom(last)
	}
	return 0
}

func (d FlexibleUsage) moveAlong(last *hop, amount int64) {
	for h := last; h != nil; h = h.previous {
		if p := h.moved; p != nil {
			d.addTo(p.FlavorChoice, h.from, -amount)
			d.addTo(p.FlavorChoice, h.to, amount)
		}
	}
}

// spare is the quota that an account has left without asking its parent.
func (u Usage) spare(a account) int64 {
	limit := a.queue.Limit(a.FlavorResource)
	if a.queue.Parent == nil {
		return limit.PotentialAvailable - u[a]
	}
	return limit.LocalQuota - u[a]
}

// pathSearch is a breadth-first search over the accounts of one resource in one tree.
type pathSearch struct {
	usage    Usage
	portions map[*Queue][]*portion
	// children has only the queues and cohorts that lead down to a portion.
	children map[*Queue][]*Queue
	seen     sets.Set[account]
	hops     []*hop
}

func newPathSearch(usage Usage, portions []portion) *pathSearch {
	s := &pathSearch{
		usage: usage, portions: map[*Queue][]*portion{}, children: map[*Queue][]*Queue{}, seen: sets.New[account](),
	}
	linked := sets.New[*Queue]()
	for i := range portions {
		p := &portions[i]
		s.portions[p.Queue] = append(s.portions[p.Queue], p)
		for q := p.Queue; q.Parent != nil && !linked.Has(q); q = q.Parent {
			linked.Insert(q)
			s.children[q.Parent] = append(s.children[q.Parent], q)
		}
	}
	return s
}

// reach queues a step, unless it can carry nothing or its account has been reached before.
func (s *pathSearch) reach(next hop) {
	if next.previous != nil {
		next.capacity = min(next.capacity, next.previous.capacity)
	}
	if next.capacity > 0 && !s.seen.Has(next.account) {
		s.seen.Insert(next.account)
		s.hops = append(s.hops, &next)
	}
}

// continueFrom queues the three kinds of step that can relieve an account.
func (s *pathSearch) continueFrom(last *hop) {
	q, slot := last.queue, last.FlavorResource
	// The queue borrows more from its cohort.
	if limit := q.Limit(slot); q.Parent != nil {
		mayBorrow := limit.PotentialAvailable - max(s.usage.Used(q, slot), limit.LocalQuota)
		s.reach(hop{account: account{q.Parent, slot}, previous: last, capacity: mayBorrow})
	}
	// A member of the cohort takes less from it.
	for _, child := range s.children[q] {
		taken := s.usage.Used(child, slot) - child.Limit(slot).LocalQuota
		s.reach(hop{account: account{child, slot}, previous: last, capacity: taken})
	}
	// An amount of the queue changes its flavor.
	for _, p := range s.portions[q] {
		from := slices.IndexFunc(p.Flavors, func(f *Flavor) bool { return f.Name == slot.Flavor })
		if from < 0 {
			continue
		}
		for to, flavor := range p.Flavors {
			s.reach(hop{
				account: account{q, p.slot(flavor)}, previous: last, capacity: p.amounts[from],
				moved: p, from: from, to: to,
			})
		}
	}
}
