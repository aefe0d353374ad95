package queues

import (
	"slices"

	"github.com/quotamark/quotamark/internal/resources"
)

// Batch charges many pods to a FlexibleUsage. It sums the pods of each queue that has no choice of flavor, so that the
// tree is walked once for the queue and not once for each pod.
type Batch struct {
	usage FlexibleUsage
	// sums holds the requests that Flush will charge to each queue.
	sums map[*Queue]resources.Amounts
	// order lists the keys of sums, so that the same pods always give the same division.
	order []*Queue
}

// Batch starts a batch of charges. The caller must call Flush before it reads the usage.
func (u FlexibleUsage) Batch() *Batch {
	return &Batch{usage: u, sums: map[*Queue]resources.Amounts{}}
}

// Charge adds count identical pods, as FlexibleUsage.Charge does, but may take effect only at Flush.
func (b *Batch) Charge(q *Queue, pod PodUsage, count int) {
	if slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool { return len(g.Flavors) > 1 }) {
		b.usage.Charge(q, pod, count)
		return
	}
	if b.sums[q] == nil {
		b.sums[q] = resources.Amounts{}
		b.order = append(b.order, q)
	}
	b.sums[q].Add(pod.Requests, count)
}

// Flush charges the summed pods. The batch must not be used afterwards.
func (b *Batch) Flush() {
	for _, q := range b.order {
		b.usage.Charge(q, PodUsage{Requests: b.sums[q]}, 1)
	}
}
