package state

import (
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Partition is namespaces and groups that quotas, queues or budgets tie together. Nothing that happens in one
// partition can change what a limit allows another, so the components look only at those that have changed.
type Partition struct {
	// root is the tenant that stands for all of them.
	root nodegroup.Tenant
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

// ownerOf returns a tenant that limits a group. It is empty for a shared group with no budget.
func ownerOf(g *Group) nodegroup.Tenant {
	if len(g.Budgets) > 0 && !g.Dedicated() {
		return tenantOfBudget(g.Budgets[0])
	}
	return g.Tenant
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
		for _, b := range g.Budgets {
			tied.union(ownerOf(g), tenantOfBudget(b))
		}
	}
	return tied
}

// partitions finds the Partition of each tenant.
type partitions struct {
	tied   unionFind
	byRoot map[nodegroup.Tenant]*Partition
}

// of returns a tenant's Partition. A tenant that is tied to no other gets its own.
func (p partitions) of(tenant nodegroup.Tenant) *Partition {
	root := p.tied.root(tenant)
	if p.byRoot[root] == nil {
		p.byRoot[root] = &Partition{root}
	}
	return p.byRoot[root]
}

// partition points each namespace, and each group that has an owner, to its Partition.
func (s *State) partition(limits *quotaguard.Snapshot) {
	s.partitions = partitions{s.tiedTenants(limits), map[nodegroup.Tenant]*Partition{}}
	for _, object := range limits.Namespaces {
		s.namespaces[object.Name].Partition = s.partitions.of(nodegroup.Tenant{Namespace: object.Name})
	}
	for _, g := range s.Groups {
		if g.HasOwner() {
			g.Partition = s.partitions.of(ownerOf(g))
		}
	}
}
