package auditor

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// checkCeiling adds a grant's nodes, one at a time, to each owner's footprint.
func (a *Auditor) checkCeiling(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !group.Dedicated() {
		return nil
	}
	if len(e.tenantOf(group)) == 0 {
		return &Violation{Rule: "ceiling", Node: g.Names[0], Message: fmt.Sprintf("node %s was granted to tenant %s, which has no namespace", g.Names[0], group.Tenant.Name())}
	}
	size := templateOf(group)
	maps.DeleteFunc(size, func(name corev1.ResourceName, _ int64) bool {
		_, named := group.Resources[name]
		return !named
	})
	size[corev1.ResourcePods] = 1

	for _, l := range e.limits {
		if !e.owns(l, group) {
			continue
		}
		footprint := a.footprint(l, g, e)
		for _, node := range g.Names {
			for _, name := range slices.Sorted(maps.Keys(size)) {
				key, hard := l.tightest(name)
				was := footprint[name]
				footprint[name] += size[name]
				if key != "" && footprint[name] > hard && (!group.RoundUp || was >= hard) {
					return &Violation{Rule: "ceiling", Node: node, Quota: l.String(), Resource: string(key), Message: fmt.Sprintf(
						"node %s takes %s to %s of %s, past its limit of %s", node, l, pods.Quantity(name, footprint[name]), key, pods.Quantity(name, hard))}
				}
			}
		}
	}
	return nil
}

// footprint is what a quota was surely charged before a grant.
func (a *Auditor) footprint(l *limit, g *grant, e *evidence) pods.Amounts {
	templates := map[string]pods.Amounts{}
	for name, group := range a.groups {
		if e.owns(l, group) {
			templates[name] = templateOf(group)
		}
	}
	footprint := pods.Amounts{}
	add := func(amounts pods.Amounts) {
		for name, amount := range amounts {
			if name != corev1.ResourcePods {
				footprint[name] += amount
			}
		}
	}
	for _, n := range a.nodes {
		if template, owned := templates[n.group]; owned && e.before(n, g) {
			footprint[corev1.ResourcePods]++
			if len(n.allocatable) > 0 {
				template = n.allocatable
			}
			add(template)
		}
	}
	for _, p := range a.pods {
		if l.sure.Has(p.Namespace) && e.held(p) {
			if n := a.nodes[p.Spec.NodeName]; n == nil || templates[n.group] == nil {
				add(p.requests)
			}
		}
	}
	return footprint
}
