package auditor

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// checkCeiling adds a grant's nodes, one at a time, to each owner's footprint.
func (a *Auditor) checkCeiling(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !group.Dedicated() {
		return nil
	}
	size := templateOf(group)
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
		return &Violation{Rule: "ceiling", Node: g.Names[0], Message: message}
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
				if key != "" && footprint[name] > hard && (!group.RoundUp || was >= hard) {
					return &Violation{
						Rule: "ceiling", Node: node, Quota: l.String(), Resource: string(key),
						Message: fmt.Sprintf("node %s takes %s to %s of %s, past its limit of %s",
							node, l, quantityOf(name, footprint[name]), key, quantityOf(name, hard)),
					}
				}
			}
		}
	}
	return nil
}

// footprint is what a quota was surely charged before a grant.
func (a *Auditor) footprint(l *limit, g *grant, e *evidence) amounts {
	footprint, owned := amounts{}, map[nodegroup.Tenant]bool{}
	for _, n := range a.nodes {
		if _, known := owned[n.tenant]; !known {
			owned[n.tenant] = e.owns(l, n.tenant)
		}
		if owned[n.tenant] && e.before(n, g) {
			footprint.add(e.costOf(n))
		}
	}
	nodes, claims := footprint[corev1.ResourcePods], sets.New[string]()
	for _, p := range a.pods {
		if n := a.nodes[p.Spec.NodeName]; l.sure.Has(p.Namespace) && e.held(p) && (n == nil || !owned[n.tenant]) {
			footprint.add(l.requestsOf(p))
			own, named := p.claimsOf()
			claims.Insert(own...).Insert(named...)
		}
	}
	footprint.add(e.claimed(claims.UnsortedList()...))
	footprint[corev1.ResourcePods] = nodes
	return footprint
}

// costOf is a node's size, with the devices of its group that it does not show.
func (e *evidence) costOf(n *node) amounts {
	if _, known := e.templates[n.spec]; !known && n.spec != nil {
		e.templates[n.spec] = templateOf(n.spec)
		e.templates[n.spec].raiseTo(e.devicesOf(n.spec))
	}
	cost := amounts{}
	cost.add(n.size)
	for name, amount := range e.templates[n.spec] {
		if n.size[name] == 0 && (len(n.size) == 0 || isDevice(name)) {
			cost[name] = amount
		}
	}
	cost[corev1.ResourcePods] = 1
	return cost
}
