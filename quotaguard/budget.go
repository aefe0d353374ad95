package quotaguard

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// budget is one limit that a group's nodes draw on, with what a node costs of it.
type budget struct {
	// Either quota is set, or queue and flavors are.
	quota    *quota
	queue    *queue
	flavors  []*queues.Flavor
	resource corev1.ResourceName
	cost     int64
}

func (b budget) choice() queues.FlavorChoice {
	return queues.FlavorChoice{Queue: b.queue.Queue, Resource: b.resource, Flavors: b.flavors}
}

// hard is the most that the limit can ever allow.
func (b budget) hard() int64 {
	if b.queue != nil {
		return b.choice().PotentialAvailable()
	}
	return b.quota.bounds[b.resource].hard
}

// unreadable is set if some of the nodes that draw on it cannot be counted.
func (b budget) unreadable() error {
	if b.queue != nil {
		return b.queue.root.unreadable
	}
	return b.quota.unreadable
}

// isJointWith reports whether spending one budget can leave less of another.
func (b budget) isJointWith(other budget) bool {
	if b.queue != nil && other.queue != nil {
		return b.queue.root == other.queue.root && b.resource == other.resource
	}
	return b.quota == other.quota && b.resource == other.resource
}

// cost is what one more node is charged, for the resources that can limit the group.
func (c *cluster) cost(g *group) resources.Amounts {
	cost := resources.From(g.template.Status.Allocatable)
	maps.DeleteFunc(cost, func(name corev1.ResourceName, _ int64) bool {
		_, named := g.Resources[name]
		return !named
	})
	cost[corev1.ResourcePods] = 1
	if slice := dra.SliceOf(g.template, g.Devices.Product); slice != nil {
		for name, count := range c.devices.Classes.Capacity(slice) {
			cost[name] = max(cost[name], count)
		}
	}
	return cost
}

func (g *group) findBudgets() (budgets []budget) {
	for _, name := range slices.Sorted(maps.Keys(g.cost)) {
		for _, q := range g.owners {
			if _, limited := q.bounds[name]; limited {
				budgets = append(budgets, budget{quota: q, resource: name, cost: g.cost[name]})
			}
		}
	}
	if g.queue == nil {
		return budgets
	}
	for _, group := range g.queue.ResourceGroups {
		flavors := group.FlavorsOf(labels.Set(g.template.Labels))
		for _, name := range slices.Sorted(slices.Values(group.Resources)) {
			if len(flavors) > 0 && g.cost[name] > 0 {
				b := budget{queue: g.queue, flavors: flavors, resource: name, cost: g.cost[name]}
				budgets = append(budgets, b)
			}
		}
	}
	return budgets
}

// balance is what is left of the budgets, perhaps after some more nodes.
type balance struct {
	// spent is what those nodes cost the quotas, beside their footprints.
	spent map[*quota]resources.Amounts
	// queued is the queues' footprints, with those nodes.
	queued queues.FlexibleUsage
}

// fork returns a balance that can be spent from. b must have spent nothing.
func (b balance) fork() balance {
	return balance{spent: map[*quota]resources.Amounts{}, queued: b.queued.Clone()}
}

// free is what is left of a budget. It may be negative if the limit has been passed.
func (b balance) free(of budget) int64 { return b.freeUpTo(of, resources.Max) }

// freeUpTo is free, but at most enough. For a queue that can save a search through its flavors.
func (b balance) freeUpTo(of budget, enough int64) int64 {
	if of.queue != nil {
		return b.queued.Available(of.choice(), enough)
	}
	return min(of.hard()-of.quota.used(of.resource)-b.spent[of.quota][of.resource], enough)
}

// allowsNode reports whether one of a group's budgets has room for another node.
func (b balance) allowsNode(g *group, of budget) bool {
	return g.nodesIn(b.freeUpTo(of, of.cost), of.cost) > 0
}

// spend takes the cost of some nodes.
func (b balance) spend(of budget, nodes int) {
	cost := resources.Times(of.cost, nodes)
	if of.queue != nil {
		b.queued.Add(of.choice(), cost)
		return
	}
	if b.spent[of.quota] == nil {
		b.spent[of.quota] = resources.Amounts{}
	}
	b.spent[of.quota][of.resource] = resources.Sum(b.spent[of.quota][of.resource], cost)
}

// footprint describes the limit. For a queue, that is its own or a cohort's, whichever is nearer.
func (b balance) footprint(of budget) Footprint {
	if of.queue != nil {
		return of.queue.footprint(b.queued.Shortage(of.choice()))
	}
	footprint := of.quota.footprint(of.resource)
	if spent := b.spent[of.quota][of.resource]; spent > 0 {
		footprint.Used.Add(resources.Quantity(of.resource, spent))
	}
	return footprint
}
