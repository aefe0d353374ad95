package state

import (
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Partition is namespaces and groups that quotas, queues or budgets tie together. Nothing that happens in one
// partition can change what a limit allows another, so the components look only at those that have changed.
type Partition struct {
	// Index is its place in Policy.Partitions.
	Index      int
	Namespaces []*Namespace
	Groups     []*Group
	// Limits has only its own namespaces, quotas and queues.
	Limits quotaguard.Snapshot
}

// unionFind holds disjoint sets of tenants, as a link from each member towards its set's root.
type unionFind map[nodegroup.Tenant]nodegroup.Tenant

func (u unionFind) root(member nodegroup.Tenant) nodegroup.Tenant {
	parent, found := u[member]
	if !found {
		return member
	}
	u[member] = u.root(parent)
	return u[member]
}

func (u unionFind) union(a, b nodegroup.Tenant) {
	if rootA, rootB := u.root(a), u.root(b); rootA != rootB {
		u[rootA] = rootB
	}
}

// tenantOfQueue names a queue as a tenant. A cohort and a queue of one name get the same, which only makes a
// partition larger.
func tenantOfQueue(q *queues.Queue) nodegroup.Tenant {
	return nodegroup.Tenant{ClusterQueue: q.Object.Name}
}

// tenantOfBudget names a budget as a tenant, with a name that no namespace can have.
func tenantOfBudget(b *nodegroup.Budget) nodegroup.Tenant {
	return nodegroup.Tenant{Namespace: "budget/" + b.Name}
}

// ownerOf returns a tenant that limits a group. ok is false for a shared group with no budget.
func ownerOf(g *Group) (_ nodegroup.Tenant, ok bool) {
	if len(g.Budgets) > 0 && !g.Dedicated() {
		return tenantOfBudget(g.Budgets[0]), true
	}
	return g.Tenant, g.Dedicated()
}

// tiedTenants joins each namespace with its quotas and queues, each queue with its cohort, and each group's owner with
// its budgets.
func (s *State) tiedTenants(limits *quotaguard.Snapshot) unionFind {
	tied := unionFind{}
	for _, ns := range limits.Namespaces {
		for _, q := range s.namespaces[ns.Name].Quotas {
			tied.union(nodegroup.Tenant{Namespace: ns.Name}, q.Tenant())
		}
	}
	for namespace, q := range limits.Queues.LocalQueues {
		tied.union(nodegroup.Tenant{Namespace: namespace}, tenantOfQueue(q))
	}
	for _, q := range limits.Queues.All() {
		tied.union(tenantOfQueue(q), tenantOfQueue(q.Root()))
		if !q.IsGangSchedulerQueue() {
			continue
		}
		// A pod of any namespace can name a queue of Volcano or KAI.
		for _, ns := range limits.Namespaces {
			tied.union(nodegroup.Tenant{Namespace: ns.Name}, tenantOfQueue(q))
		}
	}
	for _, g := range s.Groups {
		owner, _ := ownerOf(g)
		for _, b := range g.Budgets {
			tied.union(owner, tenantOfBudget(b))
		}
	}
	return tied
}

// partition divides the limits, and points each namespace and each group with an owner to its part.
func (s *State) partition(limits *quotaguard.Snapshot) (partitions []*Partition) {
	tied := s.tiedTenants(limits)
	byRoot := map[nodegroup.Tenant]*Partition{}
	partitionOf := func(tenant nodegroup.Tenant) *Partition {
		root := tied.root(tenant)
		if byRoot[root] == nil {
			byRoot[root] = &Partition{Index: len(partitions), Limits: quotaguard.Snapshot{Queues: &queues.Set{}}}
			partitions = append(partitions, byRoot[root])
		}
		return byRoot[root]
	}
	for _, object := range limits.Namespaces {
		ns := s.namespaces[object.Name]
		p := partitionOf(nodegroup.Tenant{Namespace: object.Name})
		ns.Partition = p
		p.Namespaces = append(p.Namespaces, ns)
		p.Limits.Namespaces = append(p.Limits.Namespaces, object)
	}
	for _, q := range limits.Quotas {
		p := partitionOf(q.Tenant())
		p.Limits.Quotas = append(p.Limits.Quotas, q)
	}
	limits.Queues.Split(func(q *queues.Queue) *queues.Set { return partitionOf(tenantOfQueue(q)).Limits.Queues })
	for _, g := range s.Groups {
		if owner, hasOwner := ownerOf(g); hasOwner {
			g.Partition = partitionOf(owner)
			g.Partition.Groups = append(g.Partition.Groups, g)
		}
	}
	return partitions
}
