package queues

import (
	"maps"
	"slices"
	"strings"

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

func (c FlavorChoice) slot(flavor *Flavor) FlavorResource {
	return FlavorResource{flavor.Name, c.Resource}
}

// PotentialAvailable is the most that the queue can ever use in these flavors together.
func (c FlavorChoice) PotentialAvailable() (most int64) {
	for _, flavor := range c.Flavors {
		most = resources.Sum(most, c.Queue.PotentialAvailable(c.slot(flavor)))
	}
	return most
}

// FlexibleUsage is what queues use, divided among their flavors so that as much of it as possible is within the limits.
//
// Neither a node nor a pod says which flavor Kueue has charged, and several may suit it. So an amount is not
// tied to a flavor: it moves to another one when that makes room for a later amount. This is a maximum flow, for
// each resource, from the amounts through the cohort tree to the quotas.
type FlexibleUsage struct {
	usage Usage
	// movable holds the amounts that have more than one flavor.
	movable map[treeResource][]portion
}

// treeResource is one resource within one tree. Amounts of different ones never compete.
type treeResource struct {
	root     *Queue
	resource corev1.ResourceName
}

func (c FlavorChoice) treeResource() treeResource { return treeResource{c.Queue.Root(), c.Resource} }

// portion is all that has been added with one Choice.
type portion struct {
	FlavorChoice
	// amounts is indexed like Flavors.
	amounts []int64
}

// NewFlexibleUsage returns one in which nothing is used.
func NewFlexibleUsage() FlexibleUsage { return FlexibleUsage{Usage{}, map[treeResource][]portion{}} }

// Clone returns an independent copy.
func (d FlexibleUsage) Clone() FlexibleUsage {
	clone := FlexibleUsage{maps.Clone(d.usage), make(map[treeResource][]portion, len(d.movable))}
	for key, portions := range d.movable {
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

// Used is what a queue or a cohort is charged in one flavor.
func (d FlexibleUsage) Used(q *Queue, slot FlavorResource) int64 { return d.usage.Used(q, slot) }

// Total is what a queue is charged for a resource, in all of its flavors.
func (d FlexibleUsage) Total(q *Queue, name corev1.ResourceName) (total int64) {
	for slot := range q.Limits {
		if slot.Resource == name {
			total = resources.Sum(total, d.usage.Used(q, slot))
		}
	}
	return total
}

// Add charges an amount, whether or not there is room. What fits no flavor goes to the first.
func (d FlexibleUsage) Add(c FlavorChoice, amount int64) {
	first := c.slot(c.Flavors[0])
	if len(c.Flavors) == 1 && len(d.movable) == 0 {
		d.usage.Add(c.Queue, first, amount)
		return
	}
	excess := amount - d.addWithinLimits(c, amount)
	if excess == 0 {
		return
	}
	d.addTo(c, 0, excess)
	// The excess also counts against the cohorts above, which other queues' amounts may be able to leave.
	for cohort := range c.Queue.Parent.Path {
		for over := true; over; {
			above := d.usage.Used(cohort, first) - cohort.Limit(first).PotentialAvailable
			over = above > 0 && d.makeRoom(account{cohort, first}, above) > 0
		}
	}
}

// Available is how much more could be added within every limit. It stops counting at enough.
func (d FlexibleUsage) Available(c FlavorChoice, enough int64) (free int64) {
	for _, flavor := range c.Flavors {
		inFlavor, _ := d.usage.Available(c.Queue, c.slot(flavor))
		free = resources.Sum(free, max(inFlavor, 0))
	}
	if free >= enough || len(d.movable) == 0 {
		return min(free, enough)
	}
	return d.copyFor(c).addWithinLimits(c, enough)
}

// copyFor copies only the part of the division that adding to a Choice can read or change.
func (d FlexibleUsage) copyFor(c FlavorChoice) FlexibleUsage {
	key := c.treeResource()
	part := FlexibleUsage{Usage{}, map[treeResource][]portion{key: clonePortions(d.movable[key])}}
	copyPaths := func(c FlavorChoice) {
		for q := range c.Queue.Path {
			for _, flavor := range c.Flavors {
				part.usage[account{q, c.slot(flavor)}] = d.usage.Used(q, c.slot(flavor))
			}
		}
	}
	copyPaths(c)
	for _, p := range d.movable[key] {
		copyPaths(p.FlavorChoice)
	}
	return part
}

// addWithinLimits adds as much of an amount as any division has room for, and returns how much that is.
func (d FlexibleUsage) addWithinLimits(c FlavorChoice, amount int64) (added int64) {
	for i, flavor := range c.Flavors {
		free, _ := d.usage.Available(c.Queue, c.slot(flavor))
		part := min(max(free, 0), amount-added)
		d.addTo(c, i, part)
		added += part
	}
	for i, flavor := range c.Flavors {
		for added < amount {
			part := d.makeRoom(account{c.Queue, c.slot(flavor)}, amount-added)
			if part == 0 {
				break
			}
			d.addTo(c, i, part)
			added += part
		}
	}
	return added
}

// addTo charges the flavor at an index of a Choice.
func (d FlexibleUsage) addTo(c FlavorChoice, flavor int, amount int64) {
	d.usage.Add(c.Queue, c.slot(c.Flavors[flavor]), amount)
	if len(c.Flavors) == 1 || amount == 0 {
		return
	}
	key := c.treeResource()
	i := slices.IndexFunc(d.movable[key], func(p portion) bool {
		return p.Queue == c.Queue && slices.Equal(p.Flavors, c.Flavors)
	})
	if i < 0 {
		i = len(d.movable[key])
		d.movable[key] = append(d.movable[key], portion{c, make([]int64, len(c.Flavors))})
	}
	amounts := d.movable[key][i].amounts
	amounts[flavor] = resources.Sum(amounts[flavor], amount)
}

// Shortage is a limit that has no room for what was asked.
type Shortage struct {
	// Queue is the queue or the cohort that has the limit.
	Queue *Queue
	// The Flavor of Slot may name several, as in "reserved + spot". The figures are then their sums.
	FlavorResource
	Used, Limit int64
}

// Shortage describes the limit that is nearest to stopping a queue: its own, or else a cohort's.
func (d FlexibleUsage) Shortage(c FlavorChoice) Shortage {
	hasNoQuota := func(flavor *Flavor) bool { return c.Queue.PotentialAvailable(c.slot(flavor)) == 0 }
	flavors := slices.DeleteFunc(slices.Clone(c.Flavors), hasNoQuota)
	if len(flavors) == 0 {
		flavors = c.Flavors
	}
	short, limitedBy := Shortage{Queue: c.Queue}, make([]*Queue, len(flavors))
	for i, flavor := range flavors {
		_, limitedBy[i] = d.usage.Available(c.Queue, c.slot(flavor))
		if slices.Contains(slices.Collect(short.Queue.Path), limitedBy[i]) {
			short.Queue = limitedBy[i]
		}
	}
	var names []string
	for i, flavor := range flavors {
		if limitedBy[i] == short.Queue {
			names = append(names, flavor.Name)
			short.Used = resources.Sum(short.Used, d.usage.Used(short.Queue, c.slot(flavor)))
			short.Limit = resources.Sum(short.Limit, short.Queue.Limit(c.slot(flavor)).PotentialAvailable)
		}
	}
	short.FlavorResource = FlavorResource{strings.Join(names, " + "), c.Resource}
	return short
}

// Charge adds some pods that are alike, whether or not there is room for them.
func (d FlexibleUsage) Charge(q *Queue, pod PodUsage, count int) {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOfPod(pod)
		for _, name := range group.Resources {
			d.Add(FlavorChoice{q, name, flavors}, resources.Times(pod.Requests[name], count))
		}
	}
}

// Check returns nil if charging one more pod would stay within every limit.
func (d FlexibleUsage) Check(q *Queue, pod PodUsage) *Shortage {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOfPod(pod)
		for _, name := range group.Resources {
			choice, wanted := FlavorChoice{q, name, flavors}, pod.Requests[name]
			if wanted > 0 && d.Available(choice, wanted) < wanted {
				return new(d.Shortage(choice))
			}
		}
	}
	return nil
}

// Batch charges many pods to a Division, and walks up a tree once for all those whose queue has no choice of flavor.
type Batch struct {
	division FlexibleUsage
	sums     map[*Queue]resources.Amounts
	// order lists the keys of sums, so that the same pods always give the same division.
	order []*Queue
}

// Batch starts one, which must be flushed.
func (d FlexibleUsage) Batch() *Batch {
	return &Batch{division: d, sums: map[*Queue]resources.Amounts{}}
}

// Charge is that of Division, but may take effect only at Flush.
func (b *Batch) Charge(q *Queue, pod PodUsage, count int) {
	if slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool { return len(g.Flavors) > 1 }) {
		b.division.Charge(q, pod, count)
		return
	}
	if b.sums[q] == nil {
		b.sums[q] = resources.Amounts{}
		b.order = append(b.order, q)
	}
	b.sums[q].Add(pod.Requests, count)
}

// Flush brings the Division up to date, and ends the batch.
func (b *Batch) Flush() {
	for _, q := range b.order {
		b.division.Charge(q, PodUsage{Requests: b.sums[q]}, 1)
	}
}
