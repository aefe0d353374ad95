package auditor

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// checkCeiling adds a grant's nodes, one at a time, to the footprint of each quota that owns the group, and returns a
// violation for the first node that exceeds a limit. A shared group has no ceiling.
func (a *Auditor) checkCeiling(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !group.Dedicated() {
		return nil
	}
	// A node is charged for the resources that its group names, for its devices, and as one pod.
	size := maps.Clone(a.templateOf(group).size)
	maps.DeleteFunc(size, func(name corev1.ResourceName, _ int64) bool {
		_, named := group.Resources[name]
		return !named
	})
	size[corev1.ResourcePods] = 1
	size.raiseTo(e.devicesOf(group))
	if group.Tenant.ClusterQueue != "" {
		return e.checkQueue(g, size)
	}
	if len(e.namespacesOf(group.Tenant)) == 0 {
		message := fmt.Sprintf("node %s was granted to tenant %s, which has no namespace",
			g.Names[0], group.Tenant.Name())
		return &Violation{Rule: ruleCeiling, Node: g.Names[0], Message: message}
	}
	for _, l := range e.limits {
		if !e.owns(l, group.Tenant) {
			continue
		}
		footprint := a.footprint(l, g, e)
		for _, node := range g.Names {
			for _, name := range slices.Sorted(maps.Keys(size)) {
				key, hard := l.tightest(name)
				was := footprint[name]
				footprint[name] = plus(was, size[name])
				// A group that rounds up may exceed a limit with one node, if it was below the limit before.
				if key != "" && footprint[name] > hard && (!group.RoundUp || was >= hard) {
					return &Violation{
						Rule: ruleCeiling, Node: node, Quota: l.String(), Resource: string(key),
						Message: fmt.Sprintf("node %s takes %s to %s of %s, past its limit of %s",
							node, l, quantityOf(name, footprint[name]), key, quantityOf(name, hard)),
					}
				}
			}
		}
	}
	return nil
}

// footprint returns what a quota was surely charged before a grant: the whole of each node that it owns, plus the
// requests and claimed devices of its pods on other nodes.
func (a *Auditor) footprint(l *limit, g *grant, e *evidence) amounts {
	footprint := amounts{}
	owned := map[nodegroup.Tenant]bool{}
	for tenant := range a.nodesOf {
		if e.owns(l, tenant) {
			owned[tenant] = true
			for _, cost := range e.costsOfNodes(tenant, g, nil) {
				footprint.add(cost)
			}
		}
	}
	// Only nodes count against a limit on pods, so this count is restored after the pods are added.
	nodes := footprint[corev1.ResourcePods]
	claims := sets.New[string]()
	for namespace := range l.alwaysCovered {
		for p := range a.externalPods[nodegroup.Tenant{Namespace: namespace}] {
			if n := a.nodes[p.Spec.NodeName]; e.boundThroughout(p) && (n == nil || !owned[n.tenant]) {
				footprint.add(l.requestsOf(p))
				own, named := p.claimsOf()
				claims.Insert(own...).Insert(named...)
			}
		}
	}
	footprint.add(e.claimedDevices(claims.UnsortedList()...))
	footprint[corev1.ResourcePods] = nodes
	return footprint
}

// costsOfNodes adds up, by group, a tenant's nodes that surely counted before a grant. The rules, which may be
// nil, apply to each node.
func (e *evidence) costsOfNodes(tenant nodegroup.Tenant, g *grant, rules *kueueRules) map[*nodegroup.Spec]amounts {
	costs := map[*nodegroup.Spec]amounts{}
	// Nodes of their template's size are only counted here, so that their cost is computed once per group.
	alike := map[*nodegroup.Spec]int64{}
	add := func(n *node, times int64) {
		if costs[n.spec] == nil {
			costs[n.spec] = amounts{}
		}
		for name, amount := range rules.charge(e.costOf(n)) {
			costs[n.spec][name] = plus(costs[n.spec][name], min(amount, maxAmount/times)*times)
		}
	}
	for n := range e.nodesOf[tenant] {
		switch {
		case !e.countedBefore(n, g):
		case n.spec != nil && (n.hasTemplateSize || len(n.size) == 0):
			alike[n.spec]++
		default:
			add(n, 1)
		}
	}
	for spec, count := range alike {
		add(&node{spec: spec}, count)
	}
	return costs
}

// costOf returns what a node is charged: its reported size, plus the devices of its group that it does not report yet.
// A node that has reported no size is charged as its group's template.
func (e *evidence) costOf(n *node) amounts {
	cost := amounts{}
	cost.add(n.size)
	if n.spec != nil {
		expected := maps.Clone(e.templateOf(n.spec).size)
		expected.raiseTo(e.devicesOf(n.spec))
		for name, amount := range expected {
			if n.size[name] == 0 && (len(n.size) == 0 || isDevice(name)) {
				cost[name] = amount
			}
		}
	}
	cost[corev1.ResourcePods] = 1
	return cost
}
