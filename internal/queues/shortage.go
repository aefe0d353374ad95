package queues

import (
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/resources"
)

// Shortage is a limit that has no room for what was asked.
type Shortage struct {
	// Queue is the queue or the cohort that has the limit.
	Queue *Queue
	// FlavorResource may name several flavors, as in "reserved + spot". Used and Limit are then their sums.
	FlavorResource
	Used, Limit int64
}

// Shortage describes the limit that leaves a queue the least room: its own, or a cohort's. If that differs between the
// flavors, it takes the one highest in the tree. Flavors in which the queue can have no quota are ignored, unless all
// are such.
func (u FlexibleUsage) Shortage(c FlavorChoice) Shortage {
	hasNoQuota := func(flavor *Flavor) bool { return c.Queue.PotentialAvailable(c.flavorResource(flavor)) == 0 }
	flavors := slices.DeleteFunc(slices.Clone(c.Flavors), hasNoQuota)
	if len(flavors) == 0 {
		flavors = c.Flavors
	}
	// Find the highest queue in the tree that limits any of the flavors.
	shortage := Shortage{Queue: c.Queue}
	limitedBy := make([]*Queue, len(flavors))
	for i, flavor := range flavors {
		_, limitedBy[i] = u.usage.Available(c.Queue, c.flavorResource(flavor))
		if slices.Contains(slices.Collect(shortage.Queue.Path), limitedBy[i]) {
			shortage.Queue = limitedBy[i]
		}
	}
	var names []string
	for i, flavor := range flavors {
		if limitedBy[i] == shortage.Queue {
			fr := c.flavorResource(flavor)
			names = append(names, flavor.Name)
			shortage.Used = resources.Sum(shortage.Used, u.usage.Used(shortage.Queue, fr))
			shortage.Limit = resources.Sum(shortage.Limit, shortage.Queue.Limit(fr).MaxUsage)
		}
	}
	shortage.FlavorResource = FlavorResource{strings.Join(names, " + "), c.Resource}
	return shortage
}

// Check returns the first limit that one more such pod would exceed, or nil if the pod fits.
func (u FlexibleUsage) Check(q *Queue, pod PodUsage) *Shortage {
	for _, group := range q.ResourceGroups {
		flavors := group.flavorsOfPod(pod)
		for _, name := range group.Resources {
			choice := FlavorChoice{q, name, flavors}
			wanted := pod.Requests[name]
			if wanted > 0 && u.Available(choice, wanted) < wanted {
				return new(u.Shortage(choice))
			}
		}
	}
	return nil
}
