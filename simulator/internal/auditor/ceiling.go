package auditor

import (
	"fmt"
	"iter"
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
	namespaces := e.namespacesOf(group.Tenant)
	if len(namespaces) == 0 {
		message := fmt.Sprintf("node %s was granted to tenant %s, which has no namespace",
			g.Names[0], group.Tenant.Name())
		return &Violation{Rule: ruleCeiling, Node: g.Names[0], Message: message}
	}
	for _, l := range e.limitsOver(maps.Keys(namespaces)) {
		if !e.owns(l, group.Tenant) {
			continue
		}
		footprint := a.footprint(l, g, e)
		names := slices.Sorted(maps.Keys(size))
		for _, node := range g.Names {
			for _, name := range names {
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
	for _, tenant := range e.tenantsOwnedBy(l) {
		owned[tenant] = true
		for nodes := range e.nodesBefore(g, tenant) {
			footprint.add(nodes.cost, nodes.count)
		}
	}
	// Only nodes count against a limit on pods, so this count is restored after the pods are added.
	nodes := footprint[corev1.ResourcePods]
	claims := sets.New[string]()
	for namespace := range l.alwaysCovered {
		for t := range a.externalPods[nodegroup.Tenant{Namespace: namespace}] {
			if count := e.countBound(t); count > 0 && !owned[e.tenantOfNodes(t)] {
				footprint.add(l.requestsOf(t.pod), count)
				own, named := t.pod.claimsOf()
				claims.Insert(own...).Insert(named...)
			}
		}
	}
	footprint.add(e.claimedDevices(claims.UnsortedList()...), 1)
	footprint[corev1.ResourcePods] = nodes
	return footprint
}

// tenantsOwnedBy lists the tenants whose nodes a quota surely owned. It may leave out those that have never had any.
func (e *evidence) tenantsOwnedBy(l *limit) []nodegroup.Tenant {
	tenants := []nodegroup.Tenant{{Namespace: l.namespace}}
	if l.namespace == "" {
		tenants = slices.Collect(maps.Keys(e.nodesOf))
	}
	return slices.DeleteFunc(tenants, func(tenant nodegroup.Tenant) bool { return !e.owns(l, tenant) })
}

// countedNodes is a number of a group's nodes, with what each is charged.
type countedNodes struct {
	// spec is nil if the group is not known.
	spec  *nodegroup.Spec
	cost  amounts
	count int64
	// isLikeTemplate is set if cost is that of costOfTemplate.
	isLikeTemplate bool
}

// nodesBefore yields a tenant's nodes that surely counted before a grant.
func (e *evidence) nodesBefore(g *grant, tenant nodegroup.Tenant) iter.Seq[countedNodes] {
	return func(yield func(countedNodes) bool) {
		for spec, count := range e.steadyNodes[tenant] {
			if count > 0 && !yield(countedNodes{spec, e.costOfTemplate(spec), count, true}) {
				return
			}
		}
		for n := range e.nodesOf[tenant] {
			if e.countedBefore(n, g) && !yield(e.count(n)) {
				return
			}
		}
	}
}

func (e *evidence) count(n *node) countedNodes {
	if n.spec != nil && (n.hasTemplateSize || len(n.size) == 0) {
		return countedNodes{n.spec, e.costOfTemplate(n.spec), 1, true}
	}
	return countedNodes{n.spec, e.costOf(n), 1, false}
}

// costOfTemplate returns what a node that has the size of its group's template is charged. It must not be changed.
func (e *evidence) costOfTemplate(group *nodegroup.Spec) amounts {
	if e.nodeCosts[group] == nil {
		e.nodeCosts[group] = e.costOf(&node{spec: group})
	}
	return e.nodeCosts[group]
}

// costOf returns what a node is charged: its reported size, plus the devices of its group that it does not report yet.
// A node that has reported no size is charged as its group's template.
func (e *evidence) costOf(n *node) amounts {
	cost := amounts{}
	cost.add(n.size, 1)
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
