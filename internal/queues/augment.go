package queues

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// queueResource is one FlavorResource of one queue or cohort.
type queueResource struct {
	queue *Queue
	FlavorResource
}

// hop is one step of an augmenting path, which leads from a queueResource that is full to one with spare quota.
type hop struct {
	queueResource
	previous *hop
	// capacity is the most that the path up to here can carry.
	capacity int64
	// moved is the portion that this step moves from its flavor at index from to that at index to. It is nil for a step
	// up or down the tree.
	moved    *portion
	from, to int
}

// makeRoom frees quota in a queueResource by moving other amounts to other flavors, along the shortest path that ends
// in spare quota. It returns how much it has freed, up to wanted, or 0 if there is no such path.
func (u FlexibleUsage) makeRoom(at queueResource, wanted int64) int64 {
	portions := u.movable[treeResource{at.queue.Root(), at.Resource}]
	if len(portions) == 0 {
		return 0
	}
	search := newPathSearch(u.usage, portions)
	search.enqueue(hop{queueResource: at, capacity: wanted})
	for i := 0; i < len(search.hops); i++ {
		last := search.hops[i]
		if spare := u.usage.spare(last.queueResource); spare > 0 {
			amount := min(spare, last.capacity)
			u.moveAlong(last, amount)
			return amount
		}
		search.continueFrom(last)
	}
	return 0
}

// moveAlong moves an amount at each change of flavor on the path that ends in last. The steps up and down the tree need
// no action, since Usage.Add keeps the ancestors up to date.
func (u FlexibleUsage) moveAlong(last *hop, amount int64) {
	for h := last; h != nil; h = h.previous {
		if p := h.moved; p != nil {
			u.addTo(p.FlavorChoice, h.from, -amount)
			u.addTo(p.FlavorChoice, h.to, amount)
		}
	}
}

// spare returns the quota that a queue has left without borrowing from its parent.
func (u Usage) spare(a queueResource) int64 {
	limit, used := u.Read(a.queue, a.FlavorResource)
	if a.queue.Parent == nil {
		return limit.MaxUsage - used
	}
	return limit.LocalQuota - used
}

// pathSearch is a breadth-first search for an augmenting path, over one resource in one tree.
type pathSearch struct {
	usage Usage
	// portions holds the movable amounts of each queue.
	portions map[*Queue][]*portion
	// children holds the children of each cohort that have a portion, or a descendant with one.
	children map[*Queue][]*Queue
	seen     sets.Set[queueResource]
	// hops is the search's queue, in the order of discovery.
	hops []*hop
}

func newPathSearch(usage Usage, portions []portion) *pathSearch {
	s := &pathSearch{
		usage:    usage,
		portions: map[*Queue][]*portion{},
		children: map[*Queue][]*Queue{},
		seen:     sets.New[queueResource](),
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

// enqueue adds a step to the search, unless it can carry nothing or its queueResource has been reached before.
func (s *pathSearch) enqueue(next hop) {
	if next.previous != nil {
		next.capacity = min(next.capacity, next.previous.capacity)
	}
	if next.capacity > 0 && !s.seen.Has(next.queueResource) {
		s.seen.Insert(next.queueResource)
		s.hops = append(s.hops, &next)
	}
}

// continueFrom enqueues the three kinds of step that can free quota where a path ends.
func (s *pathSearch) continueFrom(last *hop) {
	q := last.queue
	fr := last.FlavorResource
	// The queue borrows more from its cohort.
	if q.Parent != nil {
		limit := q.Limit(fr)
		mayBorrow := limit.MaxUsage - max(s.usage.Used(q, fr), limit.LocalQuota)
		s.enqueue(hop{queueResource: queueResource{q.Parent, fr}, previous: last, capacity: mayBorrow})
	}
	// A member of the cohort takes less from it.
	for _, child := range s.children[q] {
		taken := s.usage.Used(child, fr) - child.Limit(fr).LocalQuota
		s.enqueue(hop{queueResource: queueResource{child, fr}, previous: last, capacity: taken})
	}
	// An amount that the queue uses moves to another of its flavors.
	for _, p := range s.portions[q] {
		from := slices.IndexFunc(p.Flavors, func(f *Flavor) bool { return f.Name == fr.Flavor })
		if from < 0 {
			continue
		}
		for to, flavor := range p.Flavors {
			s.enqueue(hop{
				queueResource: queueResource{q, p.flavorResource(flavor)}, previous: last, capacity: p.amounts[from],
				moved: p, from: from, to: to,
			})
		}
	}
}
