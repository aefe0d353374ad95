package queues

import (
	"slices"

	"github.com/quotamark/quotamark/internal/resources"
)

// Batch charges many pods to a FlexibleUsage. It sums the pods of each queue that has no choice of flavor, so that the
// tree is walked once for the queue and not once for each pod.
type Batch struct {
	usage FlexibleUsage
	// sums holds what Flush will charge, in the order of the queues' first pods, so that the same pods always give the
	// same division. byQueue holds the bounds of each queue's part of it.
	sums    []sum
	byQueue map[*Queue][2]int
}

// sum is the total request of a queue's pods for one of its resources.
type sum struct {
	choice FlavorChoice
	amount int64
}

// Batch starts a batch of charges. The caller must call Flush before it reads the usage.
func (u FlexibleUsage) Batch() *Batch {
	return &Batch{usage: u, byQueue: map[*Queue][2]int{}}
}

// Charge adds count identical pods, as FlexibleUsage.Charge does, but may take effect only at Flush.
func (b *Batch) Charge(q *Queue, pod PodUsage, count int) {
	if slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool { return len(g.Flavors) > 1 }) {
		b.usage.Charge(q, pod, count)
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

// Flush charges the summed pods. The batch must not be used afterwards.
func (b *Batch) Flush() {
	for _, s := range b.sums {
		if s.amount != 0 {
			b.usage.Add(s.choice, s.amount)
		}
	}
}
