package queues

import (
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
func NewFlexibleUsage() FlexibleUsage { return FlexibleUsage{NewUsage(), map[treeResource][]portion{}} }

// Fork returns a FlexibleUsage that continues from u without changing it. The fork reads u lazily, so u must not change
// while the fork is in use.
func (u FlexibleUsage) Fork() FlexibleUsage {
	fork := FlexibleUsage{u.usage.fork(), make(map[treeResource][]portion, len(u.movable))}
	for key, portions := range u.movable {
		fork.movable[key] = clonePortions(portions)
	}
	return fork
}

// Clone returns a copy that is independent of u. The copy of a fork still reads what u was forked from.
func (u FlexibleUsage) Clone() FlexibleUsage {
	clone := u.Fork()
	clone.usage.base = u.usage.base
	for q, cells := range u.usage.cells {
		clone.usage.cells[q] = slices.Clone(cells)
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

// Total returns what a queue is charged for a resource, over all flavors.
func (u FlexibleUsage) Total(q *Queue, name corev1.ResourceName) (total int64) {
	for _, c := range u.usage.cellsOf(q) {
		if c.Resource == name {
			total = resources.Sum(total, c.used)
		}
	}
	return total
}

// Add charges an amount, whether or not there is room, and moves earlier amounts to other flavors if that makes room.
// What still fits no flavor is charged to the first.
//
// A negative amount takes back one that was added with the same choice. The caller must then call Redivide before it
// reads the usage.
func (u FlexibleUsage) Add(c FlavorChoice, amount int64) {
	if amount < 0 || (len(c.Flavors) == 1 && len(u.movable) == 0) {
		u.addTo(c, 0, amount)
		return
	}
	excess := amount - u.addWithinLimits(c, amount)
	if excess == 0 {
		return
	}
	u.addTo(c, 0, excess)
	// The excess also counts against the cohorts above, which other queues' amounts may be able to leave.
	for cohort := range c.Queue.Parent.Path {
		u.moveExcess(cohort, c.flavorResource(c.Flavors[0]))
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
	key := c.treeResource()
	trial := FlexibleUsage{u.usage.fork(), map[treeResource][]portion{key: clonePortions(u.movable[key])}}
	return trial.addWithinLimits(c, wanted)
}

// HasChoices reports whether any amount may be charged to more than one flavor.
func (u FlexibleUsage) HasChoices() bool { return len(u.movable) > 0 }

// Redivide divides a tree's movable amounts among their flavors anew, as a Batch would, so that the division does not
// depend on the order in which amounts have come and gone. It reports whether the tree had any such amount.
func (u FlexibleUsage) Redivide(root *Queue) (hadMovable bool) {
	b := u.Batch()
	for key, portions := range u.movable {
		if key.root != root {
			continue
		}
		hadMovable = true
		delete(u.movable, key)
		for _, p := range portions {
			var total int64
			for flavor, amount := range p.amounts {
				u.usage.Add(p.Queue, p.flavorResource(p.Flavors[flavor]), -amount)
				total += amount
			}
			b.Add(p.FlavorChoice, total)
		}
	}
	b.Flush()
	return hadMovable
}

// indexOf returns the index of the portion that has a choice, or -1.
func indexOf(portions []portion, c FlavorChoice) int {
	return slices.IndexFunc(portions, func(p portion) bool {
		return p.Queue == c.Queue && p.Resource == c.Resource && slices.Equal(p.Flavors, c.Flavors)
	})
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
	i := indexOf(u.movable[key], c)
	if i < 0 {
		i = len(u.movable[key])
		u.movable[key] = append(u.movable[key], portion{c, make([]int64, len(c.Flavors))})
	}
	amounts := u.movable[key][i].amounts
	amounts[flavor] = resources.Sum(amounts[flavor], amount)
}

// Charge adds count identical pods, whether or not there is room for them.
func (u FlexibleUsage) Charge(q *Queue, pod PodUsage, count int) { charge(q, pod, count, u.Add) }

// charge calls add with what count identical pods request of each of a queue's resources.
func charge(q *Queue, pod PodUsage, count int, add func(FlavorChoice, int64)) {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOfPod(pod)
		for _, name := range group.Resources {
			add(FlavorChoice{q, name, flavors}, resources.Times(pod.Requests[name], count))
		}
	}
}
