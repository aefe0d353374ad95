package quotaguard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// cluster is a Snapshot with its relations worked out: which quotas cover which
// namespaces, and which own which groups.
type cluster struct {
	*Snapshot
	namespaces map[string]*namespace
	quotas     []*quota
	groups     []*group
	nodes      map[string]*node
	// limitsPods is set if any quota limits pods or their resources.
	limitsPods bool
}

type namespace struct {
	quotas []*quota
	// bound has the shape of each of its pods that has a node.
	bound []*shape
	// ending is set while it is being deleted, which its quotas may be first.
	ending bool
}

type quota struct {
	*Quota
	bounds map[corev1.ResourceName]bound
	// keys are those that pods count against.
	keys   []corev1.ResourceName
	covers sets.Set[string]
	owns   []*group

	// nodes and elsewhere are the two parts of the footprint.
	nodes, elsewhere amounts
	// unreadable is set if the nodes of one of its groups cannot all be counted.
	unreadable error
}

type group struct {
	*Group
	index    int
	template *corev1.Node
	size     int
	// tenant holds a dedicated group's namespaces, and is empty if there are none.
	tenant sets.Set[string]
	owners []*quota

	ceiling allowance
	// byDemand is set if the demand rule applies.
	byDemand bool
}

// node is one instance of a group, with the pods that are bound to it.
type node struct {
	group *group
	pods  []*Pod
}

func relate(s *Snapshot) *cluster {
	c := &cluster{Snapshot: s, namespaces: make(map[string]*namespace, len(s.Namespaces))}
	for _, ns := range s.Namespaces {
		c.namespaces[ns.Name] = &namespace{ending: ns.DeletionTimestamp != nil}
	}
	for i := range s.Quotas {
		q := &quota{Quota: &s.Quotas[i], bounds: s.Quotas[i].bounds(), keys: s.Quotas[i].podKeys(), covers: sets.New[string]()}
		c.quotas, c.limitsPods = append(c.quotas, q), c.limitsPods || len(q.keys) > 0
	}
	// A fixed order, so that of two equal limits the same one is always named.
	slices.SortFunc(c.quotas, func(a, b *quota) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name), cmp.Compare(a.Object.Kind, b.Object.Kind))
	})
	named := map[string][]*quota{}
	for _, q := range c.quotas {
		if q.Selects == nil {
			c.cover(q, q.Object.Namespace)
			continue
		}
		named[q.Object.Name] = append(named[q.Object.Name], q)
		for _, ns := range s.Namespaces {
			if q.Selects(ns) {
				c.cover(q, ns.Name)
			}
		}
	}
	for i := range s.Groups {
		g := &group{Group: &s.Groups[i], index: i, tenant: sets.New[string]()}
		if ns := c.namespaces[g.Tenant.Namespace]; ns != nil && !ns.ending {
			g.tenant.Insert(g.Tenant.Namespace)
		}
		for _, q := range named[g.Tenant.ClusterQuota] {
			g.tenant = g.tenant.Union(q.covers)
		}
		for _, q := range c.covering(g) {
			if q.wouldOwn(g) {
				g.owners, q.owns = append(g.owners, q), append(q.owns, g)
			}
		}
		c.groups = append(c.groups, g)
	}
	return c
}

func (c *cluster) cover(q *quota, name string) {
	if ns := c.namespaces[name]; ns != nil {
		q.covers.Insert(name)
		ns.quotas = append(ns.quotas, q)
	}
}

// covering lists the quotas that cover any of a group's tenant's namespaces.
func (c *cluster) covering(g *group) (quotas []*quota) {
	seen := sets.New[*quota]()
	for _, name := range sets.List(g.tenant) {
		for _, q := range c.namespaces[name].quotas {
			if !seen.Has(q) {
				seen.Insert(q)
				quotas = append(quotas, q)
			}
		}
	}
	return quotas
}

// wouldOwn decides for a quota that covers some of the group's namespaces.
func (q *quota) wouldOwn(g *group) bool {
	switch {
	case len(q.scopes()) > 0:
		return false
	case g.Tenant.Namespace != "":
		return true
	default:
		return q.Selects != nil && (q.Object.Name == g.Tenant.ClusterQuota || q.covers.IsSuperset(g.tenant))
	}
}

func (c *cluster) group(name string) *group {
	for _, g := range c.groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// SharingBudget returns the given group and every other that one of its quotas
// owns. Only the snapshot's namespaces, quotas and group specs are read.
func SharingBudget(s *Snapshot, name string) []string {
	names := sets.New(name)
	if g := relate(s).group(name); g != nil {
		for _, q := range g.owners {
			for _, other := range q.owns {
				names.Insert(other.Name)
			}
		}
	}
	return sets.List(names)
}
