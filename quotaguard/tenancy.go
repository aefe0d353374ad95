package quotaguard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// cluster is a Snapshot with its relations worked out: which quotas cover which
// namespaces, and which own which groups.
type cluster struct {
	*Snapshot
	namespaces map[string]*namespace
	quotas     []*quota
	groups     []*group
	tenants    map[nodegroup.Tenant]*tenant
	nodes      map[string]*node
	// strays counts the nodes that are charged to another tenant than their group's.
	strays map[stray]int

	options    *caoptions.Options
	daemonSets *placement.DaemonSets
	// unreadable is the snapshot's, or else why its flags do not parse.
	unreadable error
	// limitsPods is set if any quota limits pods or their resources.
	limitsPods bool
}

type namespace struct {
	quotas []*quota
	// bound has the shape of each of its pods that has a node, or is nominated for one, and is charged.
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
	nodes, elsewhere resources.Amounts
	// unreadable is set if the nodes of one of its groups cannot all be counted.
	unreadable error
}

// tenant is whom nodes are charged to. That of a shared group has no namespaces and no owners.
type tenant struct {
	namespaces sets.Set[string]
	owners     []*quota
}

type group struct {
	*Group
	*tenant
	index    int
	template *corev1.Node
	size     int
	// nodes follows Instances.
	nodes []node

	budgets []budget
	ceiling allowance
	// byDemand is set if the demand rule applies.
	byDemand bool
	// headroom is set by Evaluate.
	headroom int

	// example is nil unless a node shows, or has shown, what a new one will run.
	example *placement.Example
	// newNode is the template as placement sees it. It and the lists below are filled with the demand.
	newNode *placement.Node
	// fresh and settled hold its nodes that offer room, and stuck those that fail to start.
	fresh, settled, stuck []*node
}

func relate(s *Snapshot) *cluster {
	c := &cluster{Snapshot: s, namespaces: make(map[string]*namespace, len(s.Namespaces))}
	c.tenants = map[nodegroup.Tenant]*tenant{}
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
	for _, q := range c.quotas {
		if q.Selects == nil {
			c.cover(q, q.Object.Namespace)
			continue
		}
		for _, ns := range s.Namespaces {
			if q.Selects(ns) {
				c.cover(q, ns.Name)
			}
		}
	}
	for i := range s.Groups {
		g := &group{Group: &s.Groups[i], tenant: c.tenantNamed(s.Groups[i].Tenant), index: i}
		for _, q := range g.owners {
			q.owns = append(q.owns, g)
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

func (c *cluster) tenantNamed(name nodegroup.Tenant) *tenant {
	if known := c.tenants[name]; known != nil {
		return known
	}
	t := &tenant{namespaces: sets.New[string]()}
	if ns := c.namespaces[name.Namespace]; ns != nil && !ns.ending {
		t.namespaces.Insert(name.Namespace)
	}
	for _, q := range c.quotas {
		if q.Selects != nil && q.Object.Name == name.ClusterQuota {
			t.namespaces = t.namespaces.Union(q.covers)
		}
	}
	for _, q := range c.covering(t) {
		if q.wouldOwn(name, t.namespaces) {
			t.owners = append(t.owners, q)
		}
	}
	c.tenants[name] = t
	return t
}

// covering lists the quotas that cover any of a tenant's namespaces.
func (c *cluster) covering(t *tenant) (quotas []*quota) {
	seen := sets.New[*quota]()
	for _, name := range sets.List(t.namespaces) {
		for _, q := range c.namespaces[name].quotas {
			if !seen.Has(q) {
				seen.Insert(q)
				quotas = append(quotas, q)
			}
		}
	}
	return quotas
}

// wouldOwn decides for a quota that covers some of a tenant's namespaces.
func (q *quota) wouldOwn(name nodegroup.Tenant, namespaces sets.Set[string]) bool {
	switch {
	case len(q.scopes()) > 0:
		return false
	case name.Namespace != "":
		return true
	default:
		return q.Selects != nil && (q.Object.Name == name.ClusterQuota || q.covers.IsSuperset(namespaces))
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
