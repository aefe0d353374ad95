package quotaguard

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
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

// ceilings holds the result of the ceiling rule for every group.
type ceilings struct {
	// groups is indexed like tenancy.groups.
	groups []*groupCeiling
	// balance is what is left of the limits before any group grows. Fork it before spending.
	balance  balance
	siblings *siblingIndex
}

// groupCeiling is the result of the ceiling rule for one group.
type groupCeiling struct {
	group    *group
	size     int
	template *corev1.Node
	// nodeCost is what one more node is charged, and charges lists the limits that this counts against.
	nodeCost resources.Amounts
	charges  []nodeCharge
	// stopped is set if it gets no node whatever is left of those. unreadable is the error that hides any of them.
	stopped    *Limit
	unreadable error
	// allowed is how many more nodes its limits allow.
	allowed allowance
	// byDemand is set if the demand rule applies to the group too.
	byDemand bool
	// isLimited is set if anything but maxSize could limit the group.
	isLimited bool
}

func applyCeilings(in *input, t *tenancy, nodes *inventory, charged *footprints) *ceilings {
	all := &ceilings{
		groups:   make([]*groupCeiling, len(t.groups)),
		balance:  balance{queued: charged.queues.charged},
		siblings: charged.queues.siblings,
	}
	for i := range t.groups {
		c := newGroupCeiling(in, t, &nodes.groups[i], charged)
		if !in.Unguarded {
			c.allowed = all.nodesAllowed(c)
			c.byDemand = c.needsDemandRule(t, charged.queues.members) && (c.unreadable == nil || !in.IgnoreFailures)
		}
		all.groups[i] = c
	}
	return all
}

// newGroupCeiling works out what a new node of a group is charged, and to which limits. A Tracker has done so already.
func newGroupCeiling(in *input, t *tenancy, nodes *groupNodes, charged *footprints) *groupCeiling {
	g := nodes.group
	c := &groupCeiling{group: g, size: nodes.size, template: nodes.template, allowed: unlimited}
	c.isLimited = !in.Unguarded && (g.Dedicated() || len(g.budgets) > 0 || t.limitsPods || in.unreadable != nil)
	if tracked := g.tracked; tracked != nil {
		c.nodeCost, c.charges = tracked.nodeCost, tracked.charges
		c.stopped, c.unreadable = tracked.stopped, tracked.unreadable
		return c
	}
	c.nodeCost = costOfNewNode(g, c.template, in.devices)
	c.charges = slices.Concat(c.chargesOfQuotas(charged), c.chargesOfQueue(), c.chargesOfBudgets(charged))
	c.unreadable = c.whyUnreadable(in)
	c.stopped = c.whatStops(in, t)
	return c
}

// costOfNewNode returns what one more node is charged. It has only the resources that the group's configuration
// names, since a resource that is left at its default size does not cap the group. A group of real nodes names
// them all.
func costOfNewNode(g *group, template *corev1.Node, devices *dra.Index) resources.Amounts {
	cost := resources.From(template.Status.Allocatable)
	maps.DeleteFunc(cost, func(name corev1.ResourceName, _ int64) bool {
		_, named := g.Resources[name]
		return !named
	})
	if g.Upstream != nil {
		cost = resources.From(g.Resources)
	}
	cost[corev1.ResourcePods] = 1
	if expected := expectedSlices(g, dra.SliceOf(template, g.Devices.Product)); len(expected) > 0 {
		for name, count := range devices.Classes.Capacity(expected...) {
			cost[name] = max(cost[name], count)
		}
	}
	return cost
}

// chargesOfQuotas lists what a new node costs the quotas that own the group.
func (c *groupCeiling) chargesOfQuotas(charged *footprints) (charges []nodeCharge) {
	for _, name := range slices.Sorted(maps.Keys(c.nodeCost)) {
		for _, q := range c.group.tenant.owners {
			if _, limited := q.bounds[name]; limited {
				limit := quotaLimit{&charged.quotas[q.index], name}
				charges = append(charges, nodeCharge{limit, name, c.nodeCost[name], c.group.RoundUp})
			}
		}
	}
	return charges
}

// chargesOfQueue lists what a new node costs the ClusterQueue that owns the group, if one does.
func (c *groupCeiling) chargesOfQueue() (charges []nodeCharge) {
	q := c.group.tenant.queue
	if q == nil {
		return nil
	}
	cost := q.ResourceRules.Apply(c.nodeCost)
	for _, resourceGroup := range q.ResourceGroups {
		flavors := resourceGroup.FlavorsOf(labels.Set(c.template.Labels))
		for _, name := range slices.Sorted(slices.Values(resourceGroup.Resources)) {
			if len(flavors) > 0 && cost[name] > 0 {
				limit := &queueLimit{q, queues.FlavorChoice{Queue: q.Queue, Resource: name, Flavors: flavors}}
				charges = append(charges, nodeCharge{limit, name, cost[name], c.group.RoundUp})
			}
		}
	}
	return charges
}

// whyUnreadable returns the error that hides any of a group's limits, or any of the nodes that count against them.
func (c *groupCeiling) whyUnreadable(in *input) error {
	err := cmp.Or(in.unreadable, c.group.Unreadable, whyLimitsAreUnknown(in.Snapshot, c.group))
	for _, charge := range c.charges {
		err = cmp.Or(err, charge.limit.unreadable())
	}
	return err
}

// whatStops returns why a group whose limits, tenant or node are unknown gets no node, or nil. If failures are ignored,
// only the limits that are known apply, since a missing tenant may just be unreadable.
func (c *groupCeiling) whatStops(in *input, t *tenancy) *Limit {
	if c.unreadable != nil && !in.IgnoreFailures {
		return &Limit{Rule: Unreadable, Detail: c.unreadable.Error()}
	}
	if why := t.whyNoTenant(c.group); why != "" && c.unreadable == nil {
		return &Limit{Rule: NoTenant, Detail: why}
	}
	if why := c.whyNodeIsUnknown(); why != "" {
		return &Limit{Rule: Unreadable, Detail: why}
	}
	if why := c.whyNoFlavor(); why != "" && c.unreadable == nil {
		return &Limit{Rule: Ceiling, Detail: why}
	}
	if why := c.group.whyPriceIsNeeded(); why != "" {
		return &Limit{Rule: Budget, Detail: why}
	}
	return nil
}

// whyNodeIsUnknown says why a new node of a group that is under a limit cannot be charged, or returns "".
func (c *groupCeiling) whyNodeIsUnknown() string {
	if upstream := c.group.Upstream; upstream != nil && upstream.Node == nil && c.isLimited {
		return "the size of its node is not known, since the provider has no template and the group no Ready node"
	}
	return ""
}

// nodesAllowed applies the ceiling rule to a group.
func (all *ceilings) nodesAllowed(c *groupCeiling) allowance {
	nodes, tightest := all.countAllowed(c)
	switch {
	case c.stopped != nil:
		return allowance{limit: *c.stopped}
	case tightest == nil:
		return allowance{nodes: nodes}
	case nodes > 0 && c.group.tracked != nil:
		return allowance{nodes, all.balance.describe(*tightest)}
	}
	return allowance{nodes, all.describe(all.balance, *tightest)}
}

// countAllowed returns how many more nodes the ceiling rule allows a group, and the charge that allows no more, if any.
func (all *ceilings) countAllowed(c *groupCeiling) (allowed int, tightest *nodeCharge) {
	if c.stopped != nil {
		return 0, nil
	}
	allowed = unlimited.nodes
	for i, charge := range c.charges {
		if nodes := charge.nodesIn(all.balance.free(charge)); nodes < allowed {
			allowed, tightest = nodes, &c.charges[i]
		}
	}
	if allowed < c.smallestScaleUp() {
		allowed = 0
	}
	return allowed, tightest
}

// smallestScaleUp returns the fewest nodes that cluster-autoscaler would add to the group.
func (c *groupCeiling) smallestScaleUp() int {
	if upstream := c.group.Upstream; upstream != nil && upstream.ZeroOrMax {
		return c.group.MaxSize - c.size
	}
	return 1
}

// describe returns the Limit for a charge that stops a group. If the limit is a cohort's, the Limit also names the
// other queues whose nodes fill the cohort: Kueue counts only their pods, so it shows that quota as free.
func (all *ceilings) describe(left balance, charge nodeCharge) Limit {
	limit := left.describe(charge)
	if ofQueue, isQueue := charge.limit.(*queueLimit); isQueue && limit.Quota != ofQueue.queue.quota {
		limit.Detail = all.siblings.describe(ofQueue, limit.Quota)
	}
	return limit
}

// whyLimitsAreUnknown returns the error that hides the limits of a group's tenant, or nil if they are known.
func whyLimitsAreUnknown(s *Snapshot, g *group) (err error) {
	switch {
	case g.tenant.queue != nil:
		err = g.tenant.queue.Err
	case g.Tenant.ClusterQueue != "" && s.Queues != nil:
		err = s.Queues.Unreadable
	}
	for _, q := range g.tenant.quotas {
		err = cmp.Or(err, q.Unreadable)
	}
	if (g.Dedicated() || len(g.budgets) > 0) && g.HasDevices() {
		err = cmp.Or(err, s.Devices.Unreadable)
	}
	return err
}

// whyNoFlavor names a resource group of the group's ClusterQueue in which the node matches no flavor, although it
// has some of those resources. It returns "" if there is none.
func (c *groupCeiling) whyNoFlavor() string {
	q := c.group.tenant.queue
	if q == nil {
		return ""
	}
	cost := q.ResourceRules.Apply(c.nodeCost)
	for i, resourceGroup := range q.ResourceGroups {
		if resourceGroup.IsUsedBy(cost) && len(resourceGroup.FlavorsOf(labels.Set(c.template.Labels))) == 0 {
			return fmt.Sprintf("its node has the nodeLabels of no flavor in spec.resourceGroups[%d] of %s", i, q.quota)
		}
	}
	return ""
}

// needsDemandRule reports whether the group's pods are under a limit that its ceiling does not enforce. That is any
// limit for a shared group, and for a dedicated one a quota or a queue that does not pay for its nodes.
func (c *groupCeiling) needsDemandRule(t *tenancy, members queueMembers) bool {
	if !c.group.Dedicated() {
		return t.limitsPods
	}
	tenant := c.group.tenant
	for namespace := range members.namespacesOf(tenant) {
		if slices.ContainsFunc(t.namespaces[namespace].allQuotas(), c.isLimitedByForeignQuota) {
			return true
		}
		for q := range members.links[namespace] {
			// A pod is in at most one ClusterQueue, so no other can limit the pods of a ClusterQueue.
			if (tenant.queue == nil || q.Object.Kind != queues.ClusterQueue) && c.isLimitedByQueue(q) {
				return true
			}
		}
	}
	return false
}

// isLimitedByForeignQuota reports whether a quota limits a resource of the group's nodes, and does not pay for them.
func (c *groupCeiling) isLimitedByForeignQuota(q *quota) bool {
	if q.refusesAll() {
		return true
	}
	if slices.Contains(c.group.tenant.owners, q) {
		return false
	}
	for name := range q.bounds {
		if size := c.template.Status.Allocatable[name]; !size.IsZero() || c.nodeCost[name] > 0 {
			return true
		}
	}
	return false
}

// isLimitedByQueue reports whether a queue limits a resource of the group's nodes, or admits no pods at all.
func (c *groupCeiling) isLimitedByQueue(q *queues.Queue) bool {
	for name := range q.ResourceRules.Apply(c.nodeCost) {
		if q.Covers(name) {
			return true
		}
	}
	return q.Err != nil || q.Closed != ""
}

// room returns what the ceiling and maxSize allow together.
func (c *groupCeiling) room() allowance {
	return c.allowed.least(allowance{max(c.group.MaxSize-c.size, 0), c.group.maxSizeLimit()})
}

func (g *group) maxSizeLimit() Limit {
	return Limit{Rule: MaxSize, Detail: fmt.Sprintf("maxSize %d", g.MaxSize)}
}

// stranded returns what will be left of the limits that stop a group, once it has all the nodes that they allow.
// That is too little for another node. A budget strands no quota. It is nil if something else stops the group
// first.
func (all *ceilings) stranded(c *groupCeiling) corev1.ResourceList {
	if c.allowed.limit.Quota == nil || c.size+c.allowed.nodes > c.group.MaxSize {
		return nil
	}
	left := resources.Amounts{}
	for _, charge := range c.charges {
		free := all.balance.free(charge)
		if charge.isOfBudget() || charge.nodesIn(free) != c.allowed.nodes {
			continue
		}
		rest := free - int64(c.allowed.nodes)*charge.cost
		if old, ok := left[charge.resource]; !ok || rest < old {
			left[charge.resource] = rest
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
