package queues

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
)

// Usage holds what each queue uses of each FlavorResource. A parent's usage includes what its children use above their
// local quotas. The zero value can be read, and is empty.
type Usage struct {
	// cells holds the few FlavorResources that each queue has been charged for.
	cells map[*Queue][]cell
	// base is set in a fork. It has the queues that the fork has not charged.
	base *Usage
}

// cell is what a queue uses of one FlavorResource. It repeats the queue's Limit, which saves looking that up.
type cell struct {
	FlavorResource
	Limit
	used int64
}

// NewUsage returns a Usage in which nothing is used.
func NewUsage() Usage { return Usage{cells: map[*Queue][]cell{}} }

// fork returns a Usage that continues from u without changing it, whatever the number of queues. u must not change
// while the fork is in use.
func (u Usage) fork() Usage { return Usage{cells: map[*Queue][]cell{}, base: &u} }

// cellsOf returns a queue's cells, which the caller must not change.
func (u Usage) cellsOf(q *Queue) []cell {
	if cells := u.cells[q]; cells != nil || u.base == nil {
		return cells
	}
	return u.base.cellsOf(q)
}

// find returns the cell of a FlavorResource among a queue's cells, or nil.
func find(cells []cell, fr FlavorResource) *cell {
	for i := range cells {
		if c := &cells[i]; c.Resource == fr.Resource && c.Flavor == fr.Flavor {
			return c
		}
	}
	return nil
}

// Read returns a queue's Limit for a FlavorResource, and what it uses of that.
func (u Usage) Read(q *Queue, fr FlavorResource) (limit Limit, used int64) {
	if c := find(u.cellsOf(q), fr); c != nil {
		return c.Limit, c.used
	}
	return q.Limit(fr), 0
}

// ownCell returns a cell that may be changed. On first use, it copies the queue's cells from the base or adds the cell.
func (u Usage) ownCell(q *Queue, fr FlavorResource) *cell {
	cells := u.cells[q]
	if c := find(cells, fr); c != nil {
		return c
	}
	if cells == nil {
		cells = slices.Clone(u.cellsOf(q))
	}
	if find(cells, fr) == nil {
		cells = append(cells, cell{FlavorResource: fr, Limit: q.Limit(fr)})
	}
	u.cells[q] = cells
	return find(cells, fr)
}

// Used returns what a queue or a cohort has been charged for a FlavorResource.
func (u Usage) Used(q *Queue, fr FlavorResource) int64 {
	if c := find(u.cellsOf(q), fr); c != nil {
		return c.used
	}
	return 0
}

// Add charges a queue, and its ancestors for the part above its local quota. A negative amount releases what was
// charged.
func (u Usage) Add(q *Queue, fr FlavorResource, amount int64) {
	for ; q != nil && amount != 0; q = q.Parent {
		c := u.ownCell(q, fr)
		before := c.used
		c.used = resources.Sum(before, amount)
		// The parent sees only the change in the usage above the local quota.
		amount = max(c.used-c.LocalQuota, 0) - max(before-c.LocalQuota, 0)
	}
}

// Available returns how much more a queue may use, and the queue or ancestor whose limit decides that. The amount is
// negative if the queue is over its own cap. Its unused local quota stays available even if its cohort is over a limit.
func (u Usage) Available(q *Queue, fr FlavorResource) (available int64, limitedBy *Queue) {
	return u.available(q, fr, 0)
}

// Admissible returns how much more Kueue would admit to a queue. It differs from Available only while a cohort is
// over its limit: Kueue then subtracts the excess from the unused local quota of each member.
func (u Usage) Admissible(q *Queue, fr FlavorResource) int64 {
	available, _ := u.available(q, fr, -NoLimit)
	return available
}

// available returns a queue's unused local quota plus what its parent has available, but no more than is left below
// the queue's own cap. A parent counts as having at least minInParent.
func (u Usage) available(q *Queue, fr FlavorResource, minInParent int64) (_ int64, limitedBy *Queue) {
	limit, used := u.Read(q, fr)
	belowCap := limit.MaxUsage - used
	if q.Parent == nil {
		return belowCap, q
	}
	inParent, limitedBy := u.available(q.Parent, fr, minInParent)
	localAvailable := max(limit.LocalQuota-used, 0)
	if withParent := resources.Sum(max(inParent, minInParent), localAvailable); withParent < belowCap {
		return withParent, limitedBy
	}
	return belowCap, q
}

// PotentialAvailable returns the most that a queue can ever use, which is what it has available in an idle tree.
func (q *Queue) PotentialAvailable(fr FlavorResource) int64 {
	potentialAvailable, _ := Usage{}.Available(q, fr)
	return potentialAvailable
}

// PodUsage is what is needed to charge a queue for one admitted pod.
type PodUsage struct {
	// Requests holds the pod's requests, and 1 of the resource "pods".
	Requests resources.Amounts
	// NodeSelector is the pod's node selector, to which admission has added the labels of its flavors.
	NodeSelector labels.Set
	// NodeLabels holds the labels of the pod's node. It is nil if the pod has no node, or the node is not known.
	NodeLabels labels.Set
}

// Charge adds a pod that Kueue has already admitted, whether or not there is room for it. Of the flavors that the pod
// may have been assigned, it charges the first with room, or else the first. It calls charged with each amount.
func (u Usage) Charge(q *Queue, pod PodUsage, charged func(FlavorResource, int64)) {
	for _, group := range q.ResourceGroups {
		hasRoom := func(flavor *Flavor) bool {
			return !slices.ContainsFunc(group.Resources, func(name corev1.ResourceName) bool {
				available, _ := u.Available(q, FlavorResource{flavor.Name, name})
				return pod.Requests[name] > max(available, 0)
			})
		}
		flavors := group.flavorsOfPod(pod)
		flavor := flavors[max(slices.IndexFunc(flavors, hasRoom), 0)]
		for _, name := range group.Resources {
			u.Add(q, FlavorResource{flavor.Name, name}, pod.Requests[name])
			charged(FlavorResource{flavor.Name, name}, pod.Requests[name])
		}
	}
}

// flavorsOfPod lists the flavors that a pod may have been assigned, the likeliest first. A pod does not name its
// flavor, so this matches the flavors' labels against its node selector, or else against its node. If neither matches
// any, it returns all flavors.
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
