package queues

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
)

// FlavorChoice is one resource of a queue, with the flavors that a node or a pod may be charged to for it.
type FlavorChoice struct {
	Queue    *Queue
	Resource corev1.ResourceName
	// Flavors is not empty. Where several have room, the first is charged.
	Flavors []*Flavor
}

func (c FlavorChoice) flavorResource(flavor *Flavor) FlavorResource {
	return FlavorResource{flavor.Name, c.Resource}
}

// PotentialAvailable returns the most that the queue can ever use in these flavors together.
func (c FlavorChoice) PotentialAvailable() (total int64) {
	for _, flavor := range c.Flavors {
		total = resources.Sum(total, c.Queue.PotentialAvailable(c.flavorResource(flavor)))
	}
	return total
}

// FlexibleUsage is what queues use, divided among their flavors so that as much of it as possible is within the limits.
//
// Neither a node nor a pod says which flavor Kueue has charged, and several may suit it. So an amount is not
// tied to a flavor: it moves to another one when that makes room for a later amount. This is a maximum flow, for
// each resource, from the amounts through the cohort tree to the quotas.
type FlexibleUsage struct {
	// usage holds the current division among the flavors.
	usage Usage
	// movable holds the amounts that were added with more than one flavor, and so can move.
	movable map[treeResource][]portion
}

// treeResource is one resource within one tree. Amounts of different ones never compete.
type treeResource struct {
	root     *Queue
	resource corev1.ResourceName
}

func (c FlavorChoice) treeResource() treeResource { return treeResource{c.Queue.Root(), c.Resource} }

// portion is the total that has been added with one FlavorChoice.
type portion struct {
	FlavorChoice
	// amounts holds how much of it is now charged to each flavor. It is indexed like Flavors.
	amounts []int64
}

// NewFlexibleUsage returns a FlexibleUsage in which nothing is used.
func NewFlexibleUsage() FlexibleUsage { return FlexibleUsage{Usage{}, map[treeResource][]portion{}} }

// Clone returns an independent copy.
func (u FlexibleUsage) Clone() FlexibleUsage {
	clone := FlexibleUsage{maps.Clone(u.usage), make(map[treeResource][]portion, len(u.movable))}
	for key, portions := range u.movable {
		clone.movable[key] = clonePortions(portions)
	}
	return clone
}

func clonePortions(portions []portion) []portion {
	clones := slices.Clone(portions)
	for i := range clones {
		clones[i].amounts = slices.Clone(clones[i].amounts)
	}
	return clones
}

// Used returns what a queue or a cohort is charged in one flavor, in the current division.
func (u FlexibleUsage) Used(q *Queue, fr FlavorResource) int64 { return u.usage.Used(q, fr) }

// Total returns what a queue is charged for a resource, over all flavors that it has a Limit for.
func (u FlexibleUsage) Total(q *Queue, name corev1.ResourceName) (total int64) {
	for fr := range q.Limits {
		if fr.Resource == name {
			total = resources.Sum(total, u.usage.Used(q, fr))
		}
	}
	return total
}

// Add charges an amount, whether or not there is room, and moves earlier amounts to other flavors if that makes room.
// What still fits no flavor is charged to the first.
func (u FlexibleUsage) Add(c FlavorChoice, amount int64) {
	first := c.flavorResource(c.Flavors[0])
	if len(c.Flavors) == 1 && len(u.movable) == 0 {
		u.usage.Add(c.Queue, first, amount)
		return
	}
	excess := amount - u.addWithinLimits(c, amount)
	if excess == 0 {
		return
	}
	u.addTo(c, 0, excess)
	// The excess also counts against the cohorts above, which other queues' amounts may be able to leave.
	for cohort := range c.Queue.Parent.Path {
		u.moveExcess(cohort, first)
	}
}

// moveExcess moves amounts to other flavors until a cohort is within its limit, or no more can move.
func (u FlexibleUsage) moveExcess(cohort *Queue, fr FlavorResource) {
	for {
		excess := u.usage.Used(cohort, fr) - cohort.Limit(fr).MaxUsage
		if excess <= 0 {
			return
		}
		moved := u.makeRoom(queueResource{cohort, fr}, excess)
		if moved == 0 {
			return
		}
	}
}

// Available returns how much more could be added within every limit, up to wanted. It includes the room that moving
// other amounts would make, but changes nothing.
func (u FlexibleUsage) Available(c FlavorChoice, wanted int64) (available int64) {
	for _, flavor := range c.Flavors {
		inFlavor, _ := u.usage.Available(c.Queue, c.flavorResource(flavor))
		available = resources.Sum(available, max(inFlavor, 0))
	}
	if available >= wanted || len(u.movable) == 0 {
		return min(available, wanted)
	}
	return u.copyFor(c).addWithinLimits(c, wanted)
}

// copyFor copies only the part of the usage that adding with a FlavorChoice can read or change.
func (u FlexibleUsage) copyFor(c FlavorChoice) FlexibleUsage {
	key := c.treeResource()
	part := FlexibleUsage{Usage{}, map[treeResource][]portion{key: clonePortions(u.movable[key])}}
	copyPaths := func(c FlavorChoice) {
		for q := range c.Queue.Path {
			for _, flavor := range c.Flavors {
				part.usage[queueResource{q, c.flavorResource(flavor)}] = u.usage.Used(q, c.flavorResource(flavor))
			}
		}
	}
	copyPaths(c)
	for _, p := range u.movable[key] {
		copyPaths(p.FlavorChoice)
	}
	return part
}

// addWithinLimits adds as much of an amount as any division has room for, and returns how much that is.
func (u FlexibleUsage) addWithinLimits(c FlavorChoice, amount int64) (added int64) {
	// First use the room that there is without moving anything.
	for i, flavor := range c.Flavors {
		available, _ := u.usage.Available(c.Queue, c.flavorResource(flavor))
		part := min(max(available, 0), amount-added)
		u.addTo(c, i, part)
		added += part
	}
	// Then make room by moving earlier amounts to their other flavors.
	for i, flavor := range c.Flavors {
		for added < amount {
			part := u.makeRoom(queueResource{c.Queue, c.flavorResource(flavor)}, amount-added)
			if part == 0 {
				break
			}
			u.addTo(c, i, part)
			added += part
		}
	}
	return added
}

// addTo charges an amount to c.Flavors[flavor]. If the choice has other flavors, it records the amount as movable.
func (u FlexibleUsage) addTo(c FlavorChoice, flavor int, amount int64) {
	u.usage.Add(c.Queue, c.flavorResource(c.Flavors[flavor]), amount)
	if len(c.Flavors) == 1 || amount == 0 {
		return
	}
	key := c.treeResource()
	i := slices.IndexFunc(u.movable[key], func(p portion) bool {
		return p.Queue == c.Queue && slices.Equal(p.Flavors, c.Flavors)
	})
	if i < 0 {
		i = len(u.movable[key])
		u.movable[key] = append(u.movable[key], portion{c, make([]int64, len(c.Flavors))})
	}
	amounts := u.movable[key][i].amounts
	amounts[flavor] = resources.Sum(amounts[flavor], amount)
}

// Charge adds count identical pods, whether or not there is room for them.
func (u FlexibleUsage) Charge(q *Queue, pod PodUsage, count int) {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOfPod(pod)
		for _, name := range group.Resources {
			u.Add(FlavorChoice{q, name, flavors}, resources.Times(pod.Requests[name], count))
		}
	}
}
