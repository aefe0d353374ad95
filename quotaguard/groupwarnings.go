package quotaguard

import (
	"fmt"
	"maps"
	"slices"

	"github.com/agnivade/levenshtein"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/apis/core"
	corehelper "k8s.io/kubernetes/pkg/apis/core/helper"

	"github.com/quotamark/quotamark/internal/dra"
)

// groupFindings lists what an operator should know about one group. podsElsewhere returns podsOnUnpaidNodes.
func (m *measurement) groupFindings(c *groupCeiling, podsElsewhere func() map[string][]*Pod) []Finding {
	g, tenant := c.group, c.group.tenant
	switch {
	case g.Unreadable != nil:
		return findingsOf(ClusterState, g.Unreadable.Error())
	case c.whyNodeIsUnknown() != "":
		return findingsOf(ClusterState, c.whyNodeIsUnknown()+", so the group cannot grow")
	case g.whyPriceIsNeeded() != "":
		return findingsOf(BadInput, g.whyPriceIsNeeded()+", so the group cannot grow")
	case !g.Dedicated():
		return findingsOf(ClusterState, c.neverFits()...)
	}
	if err := whyLimitsAreUnknown(m.input.Snapshot, g); err != nil {
		return findingsOf(BadInput, "it cannot grow: "+err.Error())
	}
	if why := m.tenancy.whyNoTenant(g); why != "" {
		return findingsOf(MissingTenant, why+", so the group cannot grow")
	}
	if why := c.whyNoFlavor(); why != "" {
		return findingsOf(BadInput, why+", so the group cannot grow")
	}
	switch {
	case tenant.queue != nil && len(c.chargesOfQueue()) == 0:
		const format = "%s covers none of its node.resources, so it sets no ceiling"
		return findingsOf(BadInput, fmt.Sprintf(format, tenant.queue.quota))
	case tenant.queue != nil:
		return slices.Concat(
			findingsOf(ClusterState, g.unnamedResources()...),
			findingsOf(BadInput, c.unlimitedDevices()...),
			findingsOf(ClusterState, c.neverFits()...))
	case len(tenant.quotas) == 0:
		warning := fmt.Sprintf("namespace %s has no quota", g.Tenant.Name())
		if len(g.budgets) == 0 {
			warning += ", so only maxSize limits the group"
		}
		return findingsOf(ClusterState, append(c.neverFits(), warning)...)
	case len(tenant.owners) == 0:
		return findingsOf(ClusterState, g.onlyScopedQuotas())
	case !slices.ContainsFunc(tenant.owners, func(q *quota) bool { return len(q.Spec.Hard) > 0 }):
		return findingsOf(ClusterState, fmt.Sprintf("%s has no limits, so it sets no ceiling", tenant.owners[0]))
	}
	blocked := c.neverFits()
	if blocked == nil {
		blocked = m.blockingPods(c, podsElsewhere)
	}
	return slices.Concat(
		findingsOf(ClusterState, g.unnamedResources()...),
		findingsOf(BadInput, append(g.deviceTypos(), c.unlimitedDevices()...)...),
		findingsOf(ClusterState, blocked...))
}

// blockingPods warns if a group's next node would fit its quotas but for its tenant's pods on other nodes.
func (m *measurement) blockingPods(c *groupCeiling, podsElsewhere func() map[string][]*Pod) []string {
	var blocking []quotaLimit
	for _, charge := range c.charges {
		limit, isQuota := charge.limit.(quotaLimit)
		if !isQuota || m.ceilings.balance.allowsNode(charge) {
			continue
		}
		if charge.nodesIn(limit.hard()-limit.nodes[limit.resource]) == 0 {
			return nil // its own nodes fill the quota
		}
		blocking = append(blocking, limit)
	}
	if len(blocking) == 0 || c.size >= c.group.MaxSize {
		return nil
	}
	payers := m.footprints.payers
	pods := sets.New[*Pod]()
	for _, limit := range blocking {
		for namespace := range limit.quota.covers {
			for _, pod := range podsElsewhere()[namespace] {
				if pod.class.Requests[limit.resource] > 0 &&
					!payers.quotaPaysFor(limit.quota, payers.ofNode(pod.node)) {
					pods.Insert(pod)
				}
			}
		}
	}
	return []string{fmt.Sprintf("only pods on other nodes stand in the way of its next node under %s: %s",
		blocking[0].quota, someOf(pods.UnsortedList()))}
}

// podsOnUnpaidNodes finds, by namespace, the pods that are in some quota's footprint because they run on a node that
// the quota does not pay for.
func (m *measurement) podsOnUnpaidNodes() map[string][]*Pod {
	payers := m.footprints.payers
	byNamespace := map[string][]*Pod{}
	for name, onNode := range m.input.pods.byNode {
		payer := payers.ofNode(name)
		chargesPod := func(q *quota) bool { return len(q.owns) > 0 && !payers.quotaPaysFor(q, payer) }
		for _, pod := range onNode.pods {
			quotas := m.tenancy.namespaces[pod.Namespace].allQuotas()
			if pod.node != "" && pod.isCharged(m.input.Now) && slices.ContainsFunc(quotas, chargesPod) {
				byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
			}
		}
	}
	return byNamespace
}

// onlyScopedQuotas returns the warning for a dedicated group that only the demand rule limits.
func (g *group) onlyScopedQuotas() string {
	warning := g.Tenant.Name() + " has only scoped quotas, which set no ceiling on nodes"
	if g.MinSize > 0 {
		warning += fmt.Sprintf("; the group grows to its minSize of %d with no pod to justify it", g.MinSize)
	}
	return warning
}

// neverFits warns of the first limit that is less than one node.
func (c *groupCeiling) neverFits() []string {
	for _, charge := range c.charges {
		if charge.nodesIn(charge.limit.hard()) == 0 {
			limit := charge.limit.describe(balance{})
			cost := limit.Format(budgetQuantity(charge.resource, charge.cost))
			return []string{fmt.Sprintf("no node can ever fit: one takes %s %s, and %s sets %s to %s",
				cost, charge.resource, limit.Quota, limit.limited(), limit.Format(limit.Hard))}
		}
	}
	return nil
}

// ownerLimiting returns the first quota that pays for the group's nodes and limits a resource, or nil.
func (g *group) ownerLimiting(name corev1.ResourceName) *quota {
	for _, q := range g.tenant.owners {
		if _, limited := q.bounds[name]; limited {
			return q
		}
	}
	return nil
}

// deviceTypos warns of a device that no quota limits while one limits a very similar name, such as nvidia.com/gpus.
func (g *group) deviceTypos() (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(g.Resources)) {
		if !isDevice(string(name)) || g.ownerLimiting(name) != nil {
			continue
		}
		for _, q := range g.tenant.owners {
			for _, other := range slices.Sorted(maps.Keys(q.bounds)) {
				if levenshtein.ComputeDistance(string(name), string(other)) <= 2 {
					warnings = append(warnings,
						fmt.Sprintf("no quota limits its %s; did %s mean that by %s?", name, q, q.bounds[other].key))
				}
			}
		}
	}
	return warnings
}

// unlimitedDevices warns if a group's GPUs are under no limit, although its queue or quota limits other devices.
func (c *groupCeiling) unlimitedDevices() []string {
	countsDevices := func(name corev1.ResourceName) bool { return isDevice(string(name)) || dra.IsResource(name) }
	hasDevices := slices.ContainsFunc(slices.Collect(maps.Keys(c.nodeCost)), countsDevices)
	areLimited := slices.ContainsFunc(c.charges, func(charge nodeCharge) bool {
		return countsDevices(charge.resource) && !charge.isOfBudget()
	})
	if !hasDevices || areLimited {
		return nil
	}
	const format = "nothing limits its devices: %s limits %s, which they do not count as"
	for _, q := range c.group.tenant.owners {
		for _, name := range slices.Sorted(maps.Keys(q.bounds)) {
			if dra.IsResource(name) {
				return []string{fmt.Sprintf(format, q, name)}
			}
		}
	}
	if q := c.group.tenant.queue; q != nil {
		for _, limited := range q.FlavorResources() {
			if !corehelper.IsStandardQuotaResourceName(core.ResourceName(limited.Resource)) {
				return []string{fmt.Sprintf(format, q.quota, limited.Resource)}
			}
		}
	}
	return nil
}

// unnamedResources warns of a quota on a resource that the group leaves at its default size, since such a resource
// does not cap the group.
func (g *group) unnamedResources() (warnings []string) {
	if g.Upstream != nil {
		return nil
	}
	defaulted := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}
	for _, name := range defaulted {
		if _, named := g.Resources[name]; named {
			continue
		}
		const format = "%s limits %s, but that does not cap the group, whose node.resources leaves it out"
		if q := g.ownerLimiting(name); q != nil {
			warnings = append(warnings, fmt.Sprintf(format, q, name))
		} else if q := g.tenant.queue; q != nil && q.Covers(name) {
			warnings = append(warnings, fmt.Sprintf(format, q.quota, name))
		}
	}
	return warnings
}
