package virtual

import (
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// family is namespaces and dedicated groups that limits tie together. What happens
// in one family cannot change what a quota or a queue allows another.
type family struct {
	index      int
	namespaces []*namespace
	groups     []*group
	// limits has its namespaces, quotas and queues, and state what the guard has made of them.
	limits quotaguard.Snapshot
	state  quotaguard.State

	// short holds the pod sets that lack pods, and queued what Kueue has yet to admit.
	short  backlog[quotaLine, *podSet]
	queued backlog[queueLine, *submission]
	usage  queues.Usage
	// footprintsChanged is set until the recorder has been told.
	footprintsChanged bool
}

// ties is a union-find structure over tenants.
type ties map[nodegroup.Tenant]nodegroup.Tenant

func (t ties) root(of nodegroup.Tenant) nodegroup.Tenant {
	parent, found := t[of]
	if !found {
		return of
	}
	t[of] = t.root(parent)
	return t[of]
}

func (t ties) join(a, b nodegroup.Tenant) {
	if a, b = t.root(a), t.root(b); a != b {
		t[a] = b
	}
}

func ownerOfQuota(q *quotaguard.Quota) nodegroup.Tenant {
	if q.Selects != nil {
		return nodegroup.Tenant{ClusterQuota: q.Object.Name}
	}
	return nodegroup.Tenant{Namespace: q.Object.Namespace}
}

// ownerOfQueue may give a cohort and a queue of one name the same tenant, which only makes a family larger.
func ownerOfQueue(q *queues.Queue) nodegroup.Tenant {
	return nodegroup.Tenant{ClusterQueue: q.Object.Name}
}

func (c *Cluster) findTies() ties {
	tied := ties{}
	for _, a := range c.accounts {
		for _, name := range a.namespaces {
			tied.join(nodegroup.Tenant{Namespace: name}, ownerOfQuota(a.Quota))
		}
	}
	for name, q := range c.limits.Queues.LocalQueues {
		tied.join(nodegroup.Tenant{Namespace: name}, ownerOfQueue(q))
	}
	for _, q := range c.limits.Queues.All() {
		tied.join(ownerOfQueue(q), ownerOfQueue(q.Root()))
		// A pod of any namespace can name one of a gang scheduler's.
		for i := 0; q.IsGangSchedulerQueue() && i < len(c.limits.Namespaces); i++ {
			tied.join(nodegroup.Tenant{Namespace: c.limits.Namespaces[i].Name}, ownerOfQueue(q))
		}
	}
	return tied
}

func (c *Cluster) findFamilies() {
	tied, families := c.findTies(), map[nodegroup.Tenant]*family{}
	familyOf := func(tenant nodegroup.Tenant) *family {
		root := tied.root(tenant)
		if families[root] == nil {
			families[root] = &family{
				index: len(families), limits: quotaguard.Snapshot{Queues: &queues.Set{}}, usage: queues.Usage{},
				short: backlog[quotaLine, *podSet]{}, queued: backlog[queueLine, *submission]{},
			}
		}
		return families[root]
	}
	for _, object := range c.limits.Namespaces {
		ns, f := c.namespaces[object.Name], familyOf(nodegroup.Tenant{Namespace: object.Name})
		ns.family, f.namespaces, f.limits.Namespaces = f, append(f.namespaces, ns), append(f.limits.Namespaces, object)
	}
	for _, a := range c.accounts {
		f := familyOf(ownerOfQuota(a.Quota))
		f.limits.Quotas = append(f.limits.Quotas, *a.Quota)
	}
	c.limits.Queues.Split(func(q *queues.Queue) *queues.Set { return familyOf(ownerOfQueue(q)).limits.Queues })
	for _, g := range c.groups {
		if g.Dedicated() {
			g.family = familyOf(g.Tenant)
			g.family.groups, g.family.footprintsChanged = append(g.family.groups, g), true
		}
	}
	// The earlier families are void.
	c.toAdmit.take()
	c.toFill.take()
}
