package quotaguard

import (
	"cmp"
	"fmt"
	"math"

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

// applyCeiling works out the ceiling rule for a group.
func (c *cluster) applyCeiling(g *group) allowance {
	if c.Unguarded {
		return unlimited
	}
	if err := c.whyUnreadable(g); err != nil {
		return allowance{limit: Limit{Rule: Unreadable, Detail: err.Error()}}
	}
	if why := c.whyNoTenant(g); why != "" {
		return allowance{limit: Limit{Rule: NoTenant, Detail: why}}
	}
	if why := g.whyNoFlavor(); why != "" {
		return allowance{limit: Limit{Rule: Ceiling, Detail: why}}
	}
	allowed := unlimited
	for _, b := range g.budgets {
		if nodes := g.nodesIn(c.balance.free(b), b.cost); nodes < allowed.nodes {
			allowed = allowance{nodes, c.ceilingLimit(c.balance, b)}
		}
	}
	return allowed
}

// whyUnreadable returns nil if all that a group's ceiling rests on is known.
func (c *cluster) whyUnreadable(g *group) error {
	err := cmp.Or(c.unreadable, g.Unreadable, c.whyNoLimits(g))
	for _, b := range g.budgets {
		err = cmp.Or(err, b.unreadable())
	}
	return err
}

// whyNoLimits returns nil if the limits of a group's tenant are known.
func (c *cluster) whyNoLimits(g *group) (err error) {
	switch {
	case g.queue != nil:
		err = g.queue.Err
	case g.Tenant.ClusterQueue != "" && c.Queues != nil:
		err = c.Queues.Unreadable
	}
	for _, q := range g.quotas {
		err = cmp.Or(err, q.Unreadable)
	}
	if g.Dedicated() && g.Devices.Count > 0 {
		err = cmp.Or(err, c.Devices.Unreadable)
	}
	return err
}

// whyNoTenant is empty for a shared group, and for one whose tenant exists.
func (c *cluster) whyNoTenant(g *group) string {
	switch {
	case !g.Dedicated() || len(g.namespaces) > 0:
		return ""
	case g.Tenant.ClusterQueue != "":
		return c.whyNoQueue(g)
	case c.namespaces[g.Tenant.Namespace] != nil:
		return fmt.Sprintf("namespace %s is being deleted", g.Tenant.Namespace)
	case g.Tenant.Namespace != "":
		return fmt.Sprintf("namespace %s does not exist", g.Tenant.Namespace)
	case len(c.clusterQuotas[g.Tenant.ClusterQuota]) > 0:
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
func (c *cluster) stranded(g *group) corev1.ResourceList {
	if g.ceiling.limit.Quota == nil || g.size+g.ceiling.nodes > g.MaxSize {
		return nil
	}
	left := resources.Amounts{}
	for _, b := range g.budgets {
		if free := c.balance.free(b); g.nodesIn(free, b.cost) == g.ceiling.nodes {
			rest := free - int64(g.ceiling.nodes)*b.cost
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
