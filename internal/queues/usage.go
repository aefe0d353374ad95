package queues

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
)

// Usage is what queues have used. A parent has used what its children have, above what they keep.
type Usage map[account]int64

type account struct {
	queue *Queue
	Slot
}

// Used is 0 for a slot that has not been charged.
func (u Usage) Used(q *Queue, slot Slot) int64 { return u[account{q, slot}] }

// Add charges a queue and its ancestors. A negative amount gives back what was charged.
func (u Usage) Add(q *Queue, slot Slot, amount int64) {
	for ; q != nil && amount != 0; q = q.Parent {
		before, kept := u.Used(q, slot), q.Limit(slot).Kept
		after := resources.Sum(before, amount)
		u[account{q, slot}] = after
		amount = max(after-kept, 0) - max(before-kept, 0)
	}
}

// Free is how much more a queue may use. by is the queue or the ancestor whose limit sets that.
// What a queue keeps for itself stays free even if its cohort is over a limit.
func (u Usage) Free(q *Queue, slot Slot) (free int64, by *Queue) { return u.free(q, slot, 0) }

// Admissible is Free as Kueue's admission has it: a cohort's excess comes out of what its members keep.
func (u Usage) Admissible(q *Queue, slot Slot) int64 {
	free, _ := u.free(q, slot, -NoLimit)
	return free
}

// free takes a parent to have at least floor free.
func (u Usage) free(q *Queue, slot Slot, floor int64) (free int64, by *Queue) {
	limit, used := q.Limit(slot), u.Used(q, slot)
	if q.Parent != nil {
		inParent, by := u.free(q.Parent, slot, floor)
		if free = resources.Sum(max(inParent, floor), max(limit.Kept-used, 0)); free < limit.Most-used {
			return free, by
		}
	}
	return limit.Most - used, q
}

// Most is the most that a queue can ever use.
func (q *Queue) Most(slot Slot) int64 {
	most, _ := Usage(nil).Free(q, slot)
	return most
}

// Shortage is a limit that has no room for what was asked.
type Shortage struct {
	Queue *Queue
	Slot
	Used, Most int64
}

// Shortage describes the limit that is nearest to stopping a queue.
func (u Usage) Shortage(q *Queue, slot Slot) Shortage {
	_, by := u.Free(q, slot)
	return Shortage{Queue: by, Slot: slot, Used: u.Used(by, slot), Most: by.Limit(slot).Most}
}

// Admitted is a pod that its queue has let in.
type Admitted struct {
	// Requests includes one of the resource pods.
	Requests resources.Amounts
	// NodeSelector has the labels of the flavors that it was given.
	NodeSelector labels.Set
	// NodeLabels is nil unless it has a node that is known.
	NodeLabels labels.Set
}

// Charge adds a pod, whether or not there is room for it.
func (u Usage) Charge(q *Queue, pod Admitted, times int) {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOf(pod)
		if len(flavors) == 1 {
			u.addTo(q, group, flavors[0], pod.Requests, times)
			continue
		}
		for range times {
			flavor, _ := u.firstWithRoom(q, group, flavors, pod.Requests)
			u.addTo(q, group, flavor, pod.Requests, 1)
		}
	}
}

// Batch charges many pods to a Usage, and walks up a tree once for all those whose queue has no choice of flavor.
type Batch struct {
	usage Usage
	sums  map[*Queue]resources.Amounts
}

// Batch starts one, which must be flushed.
func (u Usage) Batch() Batch { return Batch{u, map[*Queue]resources.Amounts{}} }

// Charge is that of Usage.
func (b Batch) Charge(q *Queue, pod Admitted, times int) {
	if slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool { return len(g.Flavors) > 1 }) {
		// The choice depends on what has been charged before.
		b.Flush()
		b.usage.Charge(q, pod, times)
		return
	}
	if b.sums[q] == nil {
		b.sums[q] = resources.Amounts{}
	}
	b.sums[q].Add(pod.Requests, times)
}

// Flush brings the Usage up to date.
func (b Batch) Flush() {
	for q, sum := range b.sums {
		b.usage.Charge(q, Admitted{Requests: sum}, 1)
	}
	clear(b.sums)
}

// Check returns nil if Charge would stay within every limit.
func (u Usage) Check(q *Queue, pod Admitted) *Shortage {
	for _, group := range q.ResourceGroups {
		if _, short := u.firstWithRoom(q, group, group.flavorsOf(pod), pod.Requests); short != nil {
			return short
		}
	}
	return nil
}

func (u Usage) addTo(q *Queue, group ResourceGroup, flavor *Flavor, requests resources.Amounts, times int) {
	for _, name := range group.Resources {
		u.Add(q, Slot{flavor.Name, name}, resources.Times(requests[name], times))
	}
}

// firstWithRoom returns the first flavor, with its shortage, if none has room.
func (u Usage) firstWithRoom(
	q *Queue, group ResourceGroup, flavors []*Flavor, requests resources.Amounts,
) (*Flavor, *Shortage) {
	var first *Shortage
	for _, flavor := range flavors {
		i := slices.IndexFunc(group.Resources, func(name corev1.ResourceName) bool {
			free, _ := u.Free(q, Slot{flavor.Name, name})
			return requests[name] > max(free, 0)
		})
		if i < 0 {
			return flavor, nil
		}
		if first == nil {
			first = new(u.Shortage(q, Slot{flavor.Name, group.Resources[i]}))
		}
	}
	return flavors[0], first
}

// flavorsOf lists the flavors that a pod may have been given, the likeliest first. A pod does
// not say, but admission has added that flavor's labels to its node selector.
func (g ResourceGroup) flavorsOf(pod Admitted) []*Flavor {
	if len(g.Flavors) == 1 {
		return g.Flavors
	}
	selected := slices.DeleteFunc(slices.Clone(g.Flavors), func(f *Flavor) bool { return !f.isIn(pod.NodeSelector) })
	slices.SortStableFunc(selected, func(a, b *Flavor) int { return len(b.NodeLabels) - len(a.NodeLabels) })
	if len(selected) > 0 {
		return selected
	}
	if flavor := g.FlavorOf(pod.NodeLabels); flavor != nil {
		return []*Flavor{flavor}
	}
	return g.Flavors
}
