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
	FlavorResource
}

// Used is 0 for a slot that has not been charged.
func (u Usage) Used(q *Queue, slot FlavorResource) int64 { return u[account{q, slot}] }

// Add charges a queue and its ancestors. A negative amount gives back what was charged.
func (u Usage) Add(q *Queue, slot FlavorResource, amount int64) {
	for ; q != nil && amount != 0; q = q.Parent {
		before, kept := u.Used(q, slot), q.Limit(slot).LocalQuota
		after := resources.Sum(before, amount)
		u[account{q, slot}] = after
		amount = max(after-kept, 0) - max(before-kept, 0)
	}
}

// Available is how much more a queue may use. by is the queue or the ancestor whose limit sets that.
// What a queue keeps for itself stays free even if its cohort is over a limit.
func (u Usage) Available(q *Queue, slot FlavorResource) (free int64, by *Queue) {
	return u.free(q, slot, 0)
}

// Admissible is Free as Kueue's admission has it: a cohort's excess comes out of what its members keep.
func (u Usage) Admissible(q *Queue, slot FlavorResource) int64 {
	free, _ := u.free(q, slot, -NoLimit)
	return free
}

// free takes a parent to have at least floor free.
func (u Usage) free(q *Queue, slot FlavorResource, floor int64) (free int64, by *Queue) {
	limit, used := q.Limit(slot), u.Used(q, slot)
	if q.Parent != nil {
		inParent, by := u.free(q.Parent, slot, floor)
		if free = resources.Sum(max(inParent, floor), max(limit.LocalQuota-used, 0)); free < limit.PotentialAvailable-used {
			return free, by
		}
	}
	return limit.PotentialAvailable - used, q
}

// PotentialAvailable is the most that a queue can ever use.
func (q *Queue) PotentialAvailable(slot FlavorResource) int64 {
	most, _ := Usage(nil).Available(q, slot)
	return most
}

// PodUsage is a pod that its queue has let in.
type PodUsage struct {
	// Requests includes one of the resource pods.
	Requests resources.Amounts
	// NodeSelector has the labels of the flavors that it was given.
	NodeSelector labels.Set
	// NodeLabels is nil unless it has a node that is known.
	NodeLabels labels.Set
}

// Charge adds a pod that Kueue has admitted before, whether or not there is room for it. Of the flavors that
// it may have been given, it takes the first with room.
func (u Usage) Charge(q *Queue, pod PodUsage) {
	for _, group := range q.ResourceGroups {
		hasRoom := func(flavor *Flavor) bool {
			return !slices.ContainsFunc(group.Resources, func(name corev1.ResourceName) bool {
				free, _ := u.Available(q, FlavorResource{flavor.Name, name})
				return pod.Requests[name] > max(free, 0)
			})
		}
		flavors := group.flavorsOfPod(pod)
		flavor := flavors[max(slices.IndexFunc(flavors, hasRoom), 0)]
		for _, name := range group.Resources {
			u.Add(q, FlavorResource{flavor.Name, name}, pod.Requests[name])
		}
	}
}

// flavorsOfPod lists the flavors that a pod may have been given, the likeliest first. A pod does
// not say, but admission has added that flavor's labels to its node selector.
func (g ResourceGroup) flavorsOfPod(pod PodUsage) []*Flavor {
	if len(g.Flavors) == 1 {
		return g.Flavors
	}
	for _, set := range []labels.Set{pod.NodeSelector, pod.NodeLabels} {
		if flavors := g.FlavorsOf(set); len(flavors) > 0 {
			return flavors
		}
	}
	return g.Flavors
}
