package kueue

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// maxExactBuckets is the number of buckets in a tree up to which each shape of workload is tried by itself, as in
// Kueue. Beyond it, workloads that lack the same quota share a bucket, which keeps a long backlog cheap. The same
// workloads are refused, but in fewer cycles, so that another queue of the cohort may be first to reach contested
// quota.
const maxExactBuckets = 24

// pendingQueue holds the workloads that wait for one ClusterQueue.
type pendingQueue struct {
	buckets []*bucket
	// preemptor is the last workload that has preempted others, while it waits. Under BestEffortFIFO it stays the head,
	// so that no other takes the quota that it has freed.
	preemptor *Workload
}

// bucket is pending workloads that get the same answer: if the first is refused, all are.
type bucket struct {
	key bucketKey
	// workloads is in queue order, and is not empty.
	workloads []*Workload
	// isInadmissible is set from a refusal until some quota of the cohort is freed.
	isInadmissible bool
}

// bucketKey has either a shape, or the quota that is missing. A StrictFIFO queue has one bucket, with the zero key.
type bucketKey struct {
	shape   string
	missing missingQuota
}

// missingQuota is an amount of a resource that none of some flavors can give a workload.
type missingQuota struct {
	resource corev1.ResourceName
	amount   int64
	// flavors has a bit for each flavor of the resource's group that suits the workload.
	flavors uint64
	// priority is set only if the queue preempts, since it then decides what can be freed.
	priority int32
}

// compareQueueOrder puts the higher priority first, and then the older workload.
func compareQueueOrder(a, b *Workload) int {
	if a.Priority != b.Priority {
		return cmp.Compare(b.Priority, a.Priority)
	}
	return cmp.Or(a.timestamp.Compare(b.timestamp), cmp.Compare(a.Serial, b.Serial))
}

// enqueue makes a workload pending. If one of its shape has been refused, it is inadmissible at once.
func (n *node) enqueue(w *Workload) {
	key := bucketKey{}
	if !n.isStrictFIFO {
		key.shape = w.shape()
	}
	n.addTo(key, w)
}

func (n *node) addTo(key bucketKey, w *Workload) {
	i := slices.IndexFunc(n.pending.buckets, func(b *bucket) bool { return b.key == key })
	if i < 0 {
		i = len(n.pending.buckets)
		n.pending.buckets = append(n.pending.buckets, &bucket{key: key})
		n.tree.buckets++
	}
	w.bucket = n.pending.buckets[i]
	w.bucket.workloads = insertSorted(w.bucket.workloads, w, compareQueueOrder)
}

// dequeue takes a workload out of its bucket, if it is in one.
func (n *node) dequeue(w *Workload) {
	b := w.bucket
	if b == nil {
		return
	}
	w.bucket = nil
	b.workloads = deleteSorted(b.workloads, w, compareQueueOrder)
	if len(b.workloads) == 0 {
		n.pending.buckets = slices.DeleteFunc(n.pending.buckets, func(each *bucket) bool { return each == b })
		n.tree.buckets--
	}
}

// head returns the workload that the next cycle tries, or nil if there is none.
func (n *node) head() (head *Workload) {
	if w := n.pending.preemptor; w != nil && !n.isStrictFIFO && !w.bucket.isInadmissible {
		return w
	}
	for _, b := range n.pending.buckets {
		if !b.isInadmissible && (head == nil || compareQueueOrder(b.workloads[0], head) < 0) {
			head = b.workloads[0]
		}
	}
	return head
}

// refuseHopeless makes each bucket inadmissible whose quota is still missing, without a cycle for each. It does so only
// in a tree whose workloads share buckets, and for a queue that cannot free that quota by preemption.
func (n *node) refuseHopeless(usage queues.Usage) {
	if n.tree.buckets <= n.tree.maxExactBuckets || n.mayPreempt() {
		return
	}
	// Most buckets lack the same resource in the same flavors, so the last answer is kept.
	var room missingQuota
	for _, b := range n.pending.buckets {
		missing := &b.key.missing
		if b.isInadmissible || missing.amount == 0 {
			continue
		}
		if missing.flavors != room.flavors || missing.resource != room.resource {
			room = missingQuota{resource: missing.resource, flavors: missing.flavors}
			room.amount = n.mostAdmissible(usage, missing.resource, missing.flavors)
		}
		b.isInadmissible = missing.amount > room.amount
	}
}

// mostAdmissible returns the most of a resource that the queue could be given in any one of some flavors.
func (n *node) mostAdmissible(usage queues.Usage, name corev1.ResourceName, flavors uint64) (most int64) {
	for _, group := range n.ResourceGroups {
		if !slices.Contains(group.Resources, name) {
			continue
		}
		for i, flavor := range group.Flavors {
			if flavors&(1<<i) != 0 {
				most = max(most, usage.Admissible(n.Queue, queues.FlavorResource{Flavor: flavor.Name, Resource: name}))
			}
		}
	}
	return most
}

// refuse makes the head inadmissible, with the workloads that would be refused for the same reason. missing lists
// quota that it lacks.
func (n *node) refuse(head *Workload, missing []missingQuota) {
	from := head.bucket
	isShape := from.key.shape != ""
	switch {
	case slices.Contains(missing, from.key.missing), isShape &&
		(len(missing) == 0 || n.tree.buckets <= n.tree.maxExactBuckets):
		from.isInadmissible = true
	case len(missing) == 0:
		// The others of its bucket lack something else, so only the head leaves.
		n.dequeue(head)
		n.enqueue(head)
		head.bucket.isInadmissible = true
	default:
		key := bucketKey{missing: slices.MinFunc(missing, func(a, b missingQuota) int {
			return resources.VarietyRank(a.resource) - resources.VarietyRank(b.resource)
		})}
		moved := []*Workload{head}
		if isShape {
			moved = slices.Clone(from.workloads)
		}
		for _, w := range moved {
			n.dequeue(w)
			n.addTo(key, w)
		}
		head.bucket.isInadmissible = true
	}
}

// retryInadmissible gives all of a queue's pending workloads another try.
func (n *node) retryInadmissible() {
	for _, b := range n.pending.buckets {
		b.isInadmissible = false
	}
}

func insertSorted(list []*Workload, w *Workload, compare func(a, b *Workload) int) []*Workload {
	i, _ := slices.BinarySearchFunc(list, w, compare)
	return slices.Insert(list, i, w)
}

// deleteSorted removes a workload that the list has. Removing the first does not cost the length of the list.
func deleteSorted(list []*Workload, w *Workload, compare func(a, b *Workload) int) []*Workload {
	if list[0] == w {
		list[0] = nil
		return list[1:]
	}
	i, _ := slices.BinarySearchFunc(list, w, compare)
	return slices.Delete(list, i, i+1)
}
