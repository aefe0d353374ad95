package quotaguard

import (
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
)

// allowance is how many more nodes a rule lets a group have, and why no more.
type allowance struct {
	nodes int
	limit Limit
}

var unlimited = allowance{nodes: math.MaxInt32}

// least returns the smaller allowance, or a if they are equal.
func (a allowance) least(b allowance) allowance {
	if b.nodes < a.nodes {
		return b
	}
	return a
}

// cost is what one more node is charged, for the resources that can limit the group.
func (g *group) cost() resources.Amounts {
	cost := resources.From(g.template.Status.Allocatable)
	maps.DeleteFunc(cost, func(name corev1.ResourceName, _ int64) bool {
		_, named := g.Resources[name]
		return !named
	})
	cost[corev1.ResourcePods] = 1
	return cost
}

// nodesIn is how many nodes of the given cost the free part of a limit pays for.
func (g *group) nodesIn(free, cost int64) int {
	if free <= 0 {
		return 0
	}
	if g.RoundUp {
		free += cost - 1
	}
	return int(min(free/cost, math.MaxInt32))
}

// budget is the limit that one of a group's owning quotas sets on one resource, with what a node costs of it.
type budget struct {
	quota    *quota
	resource corev1.ResourceName
	cost     int64
}

func (b budget) hard() int64 { return b.quota.bounds[b.resource].hard }

func (b budget) free() int64 {
	return b.hard() - b.quota.nodes[b.resource] - b.quota.elsewhere[b.resource]
}

func (g *group) findBudgets() (budgets []budget) {
	cost := g.cost()
	for _, name := range slices.Sorted(maps.Keys(cost)) {
		for _, q := range g.owners {
			if _, limited := q.bounds[name]; limited {
				budgets = append(budgets, budget{q, name, cost[name]})
			}
		}
	}
	return budgets
}

// applyCeiling works out the ceiling rule for a group.
func (c *cluster) applyCeiling(g *group) allowance {
	switch {
	case c.Unguarded:
		return unlimited
	case c.unreadable != nil:
		return allowance{limit: Limit{Rule: Unreadable, Detail: c.unreadable.Error()}}
	case g.Unreadable != nil:
		return allowance{limit: Limit{Rule: Unreadable, Detail: g.Unreadable.Error()}}
	case !g.Dedicated():
		return unlimited
	case len(g.namespaces) == 0:
		return allowance{limit: Limit{Rule: NoTenant, Detail: c.whyNoTenant(g)}}
	}
	allowed := unlimited
	for _, b := range g.budgets {
		if err := b.quota.unreadable; err != nil {
			return allowance{limit: Limit{Rule: Unreadable, Detail: err.Error()}}
		}
		if nodes := g.nodesIn(b.free(), b.cost); nodes < allowed.nodes {
			allowed = allowance{nodes, Limit{Rule: Ceiling, Footprint: b.quota.footprint(b.resource)}}
		}
	}
	return allowed
}

func (c *cluster) whyNoTenant(g *group) string {
	if c.namespaces[g.Tenant.Namespace] != nil {
		return fmt.Sprintf("namespace %s is being deleted", g.Tenant.Namespace)
	}
	if g.Tenant.Namespace != "" {
		return fmt.Sprintf("namespace %s does not exist", g.Tenant.Namespace)
	}
	if len(c.clusterQuotas[g.Tenant.ClusterQuota]) > 0 {
		return fmt.Sprintf("cluster quota %s selects no namespace", g.Tenant.ClusterQuota)
	}
	return fmt.Sprintf("cluster quota %s does not exist", g.Tenant.ClusterQuota)
}

// room is what the ceiling and maxSize allow together.
func (g *group) room() allowance {
	return g.ceiling.least(allowance{max(g.MaxSize-g.size, 0), g.maxSizeLimit()})
}

func (g *group) maxSizeLimit() Limit {
	return Limit{Rule: MaxSize, Detail: fmt.Sprintf("maxSize %d", g.MaxSize)}
}

// stranded is what will be left of the limits that stop a group, too little
// for one more node.
func (g *group) stranded() corev1.ResourceList {
	if g.ceiling.limit.Rule != Ceiling || g.size+g.ceiling.nodes > g.MaxSize {
		return nil
	}
	left := resources.Amounts{}
	for _, b := range g.budgets {
		if g.nodesIn(b.free(), b.cost) == g.ceiling.nodes {
			rest := b.free() - int64(g.ceiling.nodes)*b.cost
			if old, ok := left[b.resource]; !ok || rest < old {
				left[b.resource] = rest
			}
		}
	}
	stranded := corev1.ResourceList{}
	for name, rest := range left {
		if rest > 0 {
			stranded[name] = resources.Quantity(name, rest)
		}
	}
	return stranded
}
