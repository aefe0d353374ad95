package quotaguard

import (
	"unique"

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
	// clusterQuotas is by name. Two kinds may have a quota of the same name.
	clusterQuotas map[string][]*quota
	groups        []*group
	tenants       map[nodegroup.Tenant]*tenant
	owners        map[payer][]*quota
	nodes         map[string]*node
	// ungrouped holds the Nodes of no group, by name.
	ungrouped []node
	pods      *podIndex
	usage     *usage
	// admission and pendingPods are filled together, before the demand.
	admission *admission
	pendingPods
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
	// terminating is set while it is being deleted. Its quotas may be deleted first.
	terminating bool
	// unplaced is its part of demand.unplaced.
	unplaced []*placement.PendingPod
}

type quota struct {
	*parsedQuota
	// index is its place in cluster.quotas.
	index int
	owns  []*group

	// nodes and elsewhere are the two parts of the footprint.
	nodes, elsewhere resources.Amounts
	// unreadable is set if the nodes of one of its groups cannot all be counted.
	unreadable error
}

// tenant is whom nodes are charged to. That of a shared group has no namespaces and no owners.
type tenant struct {
	namespaces sets.Set[string]
	// quotas cover any of its namespaces. Of those, owners pay for its nodes.
	quotas, owners []*quota
}

type group struct {
	*Group
	*tenant
	index    int
	payer    payer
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
	c := &cluster{
		Snapshot:      s,
		namespaces:    make(map[string]*namespace, len(s.Namespaces)),
		clusterQuotas: map[string][]*quota{},
		tenants:       map[nodegroup.Tenant]*tenant{},
		owners:        map[payer][]*quota{},
	}
	for _, ns := range s.Namespaces {
		c.namespaces[ns.Name] = &namespace{terminating: ns.DeletionTimestamp != nil}
	}
	for i, parsed := range s.state.parseQuotas(s).quotas {
		q := &quota{parsedQuota: parsed, index: i}
		c.quotas = append(c.quotas, q)
		c.limitsPods = c.limitsPods || len(q.keys) > 0
		if q.Selects != nil {
			c.clusterQuotas[q.Object.Name] = append(c.clusterQuotas[q.Object.Name], q)
		}
		for name := range q.covers {
			c.namespaces[name].quotas = append(c.namespaces[name].quotas, q)
		}
	}
	for i := range s.Groups {
		g := &group{Group: &s.Groups[i], tenant: c.tenantNamed(s.Groups[i].Tenant), index: i}
		g.payer = unique.Make(g.Tenant)
		for _, q := range g.owners {
			q.owns = append(q.owns, g)
		}
		c.groups = append(c.groups, g)
	}
	return c
}

func (c *cluster) tenantNamed(name nodegroup.Tenant) *tenant {
	if known := c.tenants[name]; known != nil {
		return known
	}
	t := &tenant{namespaces: sets.New[string]()}
	if ns := c.namespaces[name.Namespace]; ns != nil && !ns.terminating {
		t.namespaces.Insert(name.Namespace)
	}
	for _, q := range c.clusterQuotas[name.ClusterQuota] {
		t.namespaces = t.namespaces.Union(q.covers)
	}
	t.quotas = c.covering(t.namespaces)
	for _, q := range t.quotas {
		if q.wouldOwn(name, t.namespaces) {
			t.owners = append(t.owners, q)
		}
	}
	c.tenants[name] = t
	return t
}

func (c *cluster) covering(namespaces sets.Set[string]) (quotas []*quota) {
	seen := sets.New[*quota]()
	for _, name := range sets.List(namespaces) {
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
	case len(q.scopes) > 0:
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
