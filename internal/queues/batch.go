package queues

import (
	"cmp"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/resources"
)

// Batch charges many amounts to a FlexibleUsage, so that their division among flavors does not depend on their order.
// In a tree that is over a limit, the order would otherwise decide which flavor has the excess.
//
// It also sums the pods of each queue that has no choice of flavor, so that the tree is walked once for the queue and
// not once for each pod.
type Batch struct {
	usage FlexibleUsage
	// sums holds those sums, and byQueue the bounds of each queue's part of it.
	sums    []sum
	byQueue map[*Queue][2]int
	// movable holds the amounts that have a choice of flavors.
	movable []sum
}

// sum is an amount of one of a queue's resources.
type sum struct {
	choice FlavorChoice
	amount int64
}

// Batch starts a batch of charges. The caller must call Flush before it reads the usage.
func (u FlexibleUsage) Batch() *Batch {
	return &Batch{usage: u, byQueue: map[*Queue][2]int{}}
}

// Add charges an amount, as FlexibleUsage.Add does, but may take effect only at Flush. It must not be negative.
func (b *Batch) Add(c FlavorChoice, amount int64) {
	if len(c.Flavors) == 1 {
		b.usage.Add(c, amount)
	} else if amount > 0 {
		b.movable = append(b.movable, sum{c, amount})
	}
}

// Charge adds count identical pods, as FlexibleUsage.Charge does, but may take effect only at Flush.
func (b *Batch) Charge(q *Queue, pod PodUsage, count int) {
	if slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool { return len(g.Flavors) > 1 }) {
		charge(q, pod, count, b.Add)
		return
	}
	bounds, isKnown := b.byQueue[q]
	if !isKnown {
		bounds[0] = len(b.sums)
		for _, group := range q.ResourceGroups {
			for _, name := range group.Resources {
				b.sums = append(b.sums, sum{choice: FlavorChoice{Queue: q, Resource: name, Flavors: group.Flavors}})
			}
		}
		bounds[1] = len(b.sums)
		b.byQueue[q] = bounds
	}
	for i := bounds[0]; i < bounds[1]; i++ {
		s := &b.sums[i]
		s.amount = resources.Sum(s.amount, resources.Times(pod.Requests[s.choice.Resource], count))
	}
}

// Flush charges the rest: first the amounts that have no choice, and then the total of each choice, in a fixed order.
// The batch must not be used afterwards.
func (b *Batch) Flush() {
	for _, s := range b.sums {
		if s.amount != 0 {
			b.usage.Add(s.choice, s.amount)
		}
	}
	slices.SortFunc(b.movable, compareChoices)
	var total int64
	for i, s := range b.movable {
		total = resources.Sum(total, s.amount)
		if isLast := i+1 == len(b.movable) || compareChoices(s, b.movable[i+1]) != 0; isLast {
			b.usage.Add(s.choice, total)
			total = 0
		}
	}
}

// compareChoices orders amounts by their queues, their resources and the names of their flavors.
func compareChoices(a, b sum) int {
	x, y := a.choice.Queue.Object, b.choice.Queue.Object
	byName := func(f, g *Flavor) int { return strings.Compare(f.Name, g.Name) }
	return cmp.Or(
		cmp.Compare(x.Name, y.Name), cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Kind, y.Kind),
		cmp.Compare(a.choice.Resource, b.choice.Resource),
		slices.CompareFunc(a.choice.Flavors, b.choice.Flavors, byName),
	)
}
