package quotaguard

import (
	"slices"
	"unique"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
)

// payer is the tenant that a node is charged to. Both Namespace and ClusterQuota are set for a node that has no
// tenant-kind label, since its tenant may be of either kind.
type payer = unique.Handle[nodegroup.Tenant]

// nobody is the payer of a shared node.
var nobody = unique.Make(nodegroup.Tenant{})

// payers says who is charged for each node.
type payers struct {
	inventory *inventory
	// byNode is indexed like inventory.all.
	byNode []payer
	// owners lists, for each payer, the quotas that pay for its nodes.
	owners map[payer][]*quota
	// reassigned counts the nodes whose label names another tenant than their group has now.
	reassigned map[reassignment]int
}

// reassignment is a group, and a tenant that the configuration no longer gives it to.
type reassignment struct{ group, tenant string }

func findPayers(t *tenancy, nodes *inventory) *payers {
	p := &payers{
		inventory:  nodes,
		byNode:     make([]payer, len(nodes.all)),
		owners:     map[payer][]*quota{},
		reassigned: map[reassignment]int{},
	}
	for i := range nodes.all {
		p.byNode[i] = p.findPayerOf(t, &nodes.all[i])
	}
	findOwners := func(of payer) {
		if _, known := p.owners[of]; !known {
			p.owners[of] = t.ownersOf(of)
		}
	}
	for _, each := range p.byNode {
		findOwners(each)
	}
	for _, g := range t.groups {
		findOwners(g.payer)
	}
	return p
}

// findPayerOf returns the tenant on a node's label, or else that of its group. The label comes first because it
// outlasts any change of the configuration. On a real node it is not Quotamark's own, and is ignored.
func (p *payers) findPayerOf(t *tenancy, n *node) payer {
	name, kind := n.tenant, n.tenantKind
	matches := func(tenant nodegroup.Tenant) bool {
		return tenant.Name() == name && (kind == "" || kind == tenant.Kind())
	}
	switch {
	case n.owner != nil && (name == "" || n.owner.group.Upstream != nil || matches(n.owner.group.Tenant)):
		return n.owner.group.payer
	case name == "":
		return nobody
	}
	// A Node that has its group's tenant but no instance is not reassigned: a cache is just late to drop it.
	g := t.group(n.groupLabel)
	if n.owner != nil {
		g = n.owner.group
	}
	if n.groupLabel != "" && (g == nil || !matches(g.Tenant)) {
		p.reassigned[reassignment{n.groupLabel, name}]++
	}
	if i := slices.IndexFunc(t.groups, func(g *group) bool { return matches(g.Tenant) }); i >= 0 {
		return t.groups[i].payer
	}
	var either nodegroup.Tenant
	if matches(nodegroup.Tenant{Namespace: name}) {
		either.Namespace = name
	}
	if matches(nodegroup.Tenant{ClusterQuota: name}) {
		either.ClusterQuota = name
	}
	if queue := (nodegroup.Tenant{ClusterQueue: name}); kind == queue.Kind() {
		either = queue
	}
	return unique.Make(either)
}

// ownersOf lists the quotas that pay for a payer's nodes.
func (t *tenancy) ownersOf(p payer) (owners []*quota) {
	for _, name := range []nodegroup.Tenant{{Namespace: p.Value().Namespace}, {ClusterQuota: p.Value().ClusterQuota}} {
		for _, q := range t.tenantNamed(name).owners {
			if !slices.Contains(owners, q) {
				owners = append(owners, q)
			}
		}
	}
	return owners
}

// chargedNode is a number of identical nodes with their payer.
type chargedNode struct {
	*node
	payer payer
	count int
}

// chargedNodes yields every node, and then each group's unlisted nodes.
func (p *payers) chargedNodes(yield func(chargedNode) bool) {
	for i := range p.inventory.all {
		if !yield(chargedNode{&p.inventory.all[i], p.byNode[i], 1}) {
			return
		}
	}
	for i := range p.inventory.groups {
		nodes := &p.inventory.groups[i]
		if g := nodes.group; g.Unlisted > 0 && !yield(chargedNode{&nodes.unlisted, g.payer, g.Unlisted}) {
			return
		}
	}
}

// ofNode returns the payer of the node of that name, or nobody if there is no such node.
func (p *payers) ofNode(name string) payer {
	if n := p.inventory.byName[name]; n != nil {
		return p.byNode[n.index]
	}
	return nobody
}

// quotaPaysFor reports whether a quota is charged for a payer's whole nodes, and so not for the pods on them.
func (p *payers) quotaPaysFor(q *quota, nodesOf payer) bool {
	return slices.Contains(p.owners[nodesOf], q)
}

// queuePaysFor reports whether a queue is charged for a payer's whole nodes, and so not for the pods on them.
func queuePaysFor(q *queues.Queue, nodesOf payer) bool {
	return q.Object.Kind == queues.ClusterQueue && q.Object.Name == nodesOf.Value().ClusterQueue
}
