package quotaguard

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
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
	queues        map[*queues.Queue]*queue
	groups        []*group
	tenants       map[nodegroup.Tenant]*tenant
	owners        map[payer][]*quota
	nodes         map[string]*node
	// ungrouped holds the Nodes of no group, by name.
	ungrouped []node
	pods      *podIndex
	usage     *usage
	// balance has spent nothing. queuedPods is what the queues' pods use, on any node.
	balance    balance
	queuedPods queues.FlexibleUsage
	// placedMembers counts each gang's pods that have a node, or are nominated for one.
	placedMembers map[*queues.Gang]int

	devices    *dra.Index
	heldClaims map[string][]heldClaim
	// admission and pendingPods are filled together, before the demand.
	admission *admission
	pendingPods
	// strays counts the nodes that are charged to another tenant than their group's.
	strays map[stray]int

	options    *caoptions.Options
	daemonSets *placement.DaemonSets
	// unreadable is the snapshot's, or else why its flags do not parse.
	unreadable error
	// limitsPods is set if any quota or queue limits pods, their resources or their devices.
	limitsPods bool
}

type namespace struct {
	quotas []*quota
	// terminating is set while it is being deleted. Its quotas may be deleted first.
	terminating bool
	// unplaced is its part of demand.unplaced.
	unplaced []*placement.PendingPod
}

// allQuotas is empty for a namespace that does not exist.
func (ns *namespace) allQuotas() []*quota {
	if ns == nil {
		return nil
	}
	return ns.quotas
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
	// queue is set for a ClusterQueue, which has none of the above: it is known by its pods.
	queue *queue
}

// podNamespaces holds the namespaces that the tenant's pods can be in.
func (t *tenant) podNamespaces() sets.Set[string] {
	if t.queue != nil {
		return t.queue.namespaces
	}
	return t.namespaces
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

	// unlisted stands for each of its Unlisted nodes.
	unlisted node
	// cost is what one more node is charged.
	cost    resources.Amounts
	budgets []budget
	ceiling allowance
	// byDemand is set if the demand rule applies.
	byDemand bool
	// headroom is set by Evaluate.
	headroom int

	// example is nil unless a node shows, or has shown, what a new one will run.
	example *placement.NodeSample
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
		c.limitsPods = c.limitsPods || len(q.keys) > 0 || q.refusesAll()
		if q.Selects != nil {
			c.clusterQuotas[q.Object.Name] = append(c.clusterQuotas[q.Object.Name], q)
		}
		for name := range q.covers {
			c.namespaces[name].quotas = append(c.namespaces[name].quotas, q)
		}
	}
	c.relateQueues()
	for i := range s.Groups {
		g := &group{Group: &s.Groups[i], tenant: c.tenantNamed(s.Groups[i].Tenant), index: i}
		g.payer = unique.Make(g.Tenant)
		for _, q := range g.owners {
			q.owns = append(q.owns, g)
		}
		if g.queue != nil {
			g.queue.own(g)
		}
		c.groups = append(c.groups, g)
	}
	return c
}

func (c *cluster) tenantNamed(name nodegroup.Tenant) *tenant {
	if known := c.tenants[name]; known != nil {
		return known
	}
	t := &tenant{namespaces: sets.New[string](), queue: c.clusterQueue(name.ClusterQueue)}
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
		for _, q := range c.namespaces[name].allQuotas() {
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

// SharingBudget returns the given group and every other that one of its quotas owns, or that
// has a queue in its cohort. Only the snapshot's namespaces, quotas, queues and group specs are read.
func SharingBudget(s *Snapshot, name string) []string {
	names := sets.New(name)
	g := relate(s).group(name)
	if g == nil {
		return sets.List(names)
	}
	var others []*group
	for _, q := range g.owners {
		others = append(others, q.owns...)
	}
	if g.queue != nil {
		others = append(others, g.queue.root.owns...)
	}
	for _, other := range others {
		names.Insert(other.Name)
	}
	return sets.List(names)
}
