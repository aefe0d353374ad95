package quotaguard

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
)

// tenancy relates a snapshot's namespaces, quotas, queues and groups: which quotas cover which namespaces, and which
// quotas and queues own which groups. It knows nothing of nodes or pods.
type tenancy struct {
	namespaces map[string]*namespace
	quotas     []*quota
	// clusterQuotas holds the quotas over several namespaces, by name. Two kinds may have a quota of the same name.
	clusterQuotas map[string][]*quota
	// queueSet is the snapshot's queues, and queues relates each of them to the groups.
	queueSet *queues.Set
	queues   map[*queues.Queue]*queue
	// groups is in the snapshot's order, and tenants holds their tenants.
	groups  []*group
	tenants map[nodegroup.Tenant]*tenant
	// budgets holds those that cover any of the groups.
	budgets []*budget
	// limitsPods is set if any quota or queue limits pods, their resources or their devices.
	limitsPods bool
}

// namespace is a Namespace with the quotas that cover it.
type namespace struct {
	object *corev1.Namespace
	quotas []*quota
}

// allQuotas returns the quotas that cover the namespace. A nil namespace, which does not exist, has none.
func (ns *namespace) allQuotas() []*quota {
	if ns == nil {
		return nil
	}
	return ns.quotas
}

// quota is a parsed Quota with the groups whose nodes it pays for.
type quota struct {
	*parsedQuota
	// index is its position in tenancy.quotas.
	index int
	owns  []*group
	// uncountable is the error of one of those groups whose nodes cannot all be listed.
	uncountable error
}

// tenant is the namespaces, or the ClusterQueue, that a group is dedicated to. The tenant of a shared group is empty.
type tenant struct {
	namespaces sets.Set[string]
	// quotas holds the quotas that cover any of its namespaces, and owners those of them that pay for its nodes.
	quotas, owners []*quota
	// queue is set if the tenant is a ClusterQueue. The fields above are then empty.
	queue *queue
}

// group is a node group with its tenant.
type group struct {
	*Group
	tenant *tenant
	// index is its position in the snapshot. Later phases keep their results for it at that index.
	index   int
	payer   payer
	budgets []*budget
	// tracked is what the snapshot's Tracker knows of it, or nil if there is none.
	tracked *trackedGroup
}

func newTenancy(s *Snapshot) *tenancy {
	if s.tracker != nil {
		return s.tracker.tenancyOf(s.Groups)
	}
	t := &tenancy{
		namespaces:    make(map[string]*namespace, len(s.Namespaces)),
		clusterQuotas: map[string][]*quota{},
		queueSet:      s.Queues,
		queues:        linkQueues(s.Queues),
		tenants:       map[nodegroup.Tenant]*tenant{},
		limitsPods:    slices.ContainsFunc(s.Queues.All(), (*queues.Queue).LimitsPods),
	}
	for _, ns := range s.Namespaces {
		t.namespaces[ns.Name] = &namespace{object: ns}
	}
	for _, parsed := range s.state.parseQuotas(s).quotas {
		t.addQuota(parsed)
	}
	for i := range s.Groups {
		t.addGroup(&s.Groups[i])
	}
	return t
}

func (t *tenancy) addQuota(parsed *parsedQuota) {
	q := &quota{parsedQuota: parsed, index: len(t.quotas)}
	t.quotas = append(t.quotas, q)
	if len(q.keys) > 0 || q.refusesAll() {
		t.limitsPods = true
	}
	if q.Selects != nil {
		t.clusterQuotas[q.Object.Name] = append(t.clusterQuotas[q.Object.Name], q)
	}
	for name := range q.covers {
		t.namespaces[name].quotas = append(t.namespaces[name].quotas, q)
	}
}

func (t *tenancy) addGroup(from *Group) {
	g := &group{Group: from, tenant: t.tenantNamed(from.Tenant), index: len(t.groups), payer: unique.Make(from.Tenant)}
	t.groups = append(t.groups, g)
	t.tenants[from.Tenant] = g.tenant
	t.linkBudgets(g)
	for _, q := range g.tenant.owners {
		q.owns = append(q.owns, g)
		q.uncountable = cmp.Or(q.uncountable, g.Unreadable)
	}
	if q := g.tenant.queue; q != nil {
		q.root.ownedInTree = append(q.root.ownedInTree, g)
		q.root.uncountable = cmp.Or(q.root.uncountable, g.Unreadable)
	}
}

// tenantNamed resolves a tenant's name to its namespaces and quotas. A namespace that is being deleted is not a
// tenant, because its quotas may be deleted before it is.
func (t *tenancy) tenantNamed(name nodegroup.Tenant) *tenant {
	if known := t.tenants[name]; known != nil {
		return known
	}
	found := &tenant{namespaces: sets.New[string](), queue: t.clusterQueue(name.ClusterQueue)}
	if ns := t.namespaces[name.Namespace]; ns != nil && ns.object.DeletionTimestamp == nil {
		found.namespaces.Insert(name.Namespace)
	}
	for _, q := range t.clusterQuotas[name.ClusterQuota] {
		found.namespaces = found.namespaces.Union(q.covers)
	}
	found.quotas = t.quotasCovering(found.namespaces)
	for _, q := range found.quotas {
		if q.paysForNodesOf(name, found.namespaces) {
			found.owners = append(found.owners, q)
		}
	}
	return found
}

// quotasCovering lists, once each, the quotas that cover any of the namespaces.
func (t *tenancy) quotasCovering(namespaces sets.Set[string]) (quotas []*quota) {
	seen := sets.New[*quota]()
	for _, name := range sets.List(namespaces) {
		for _, q := range t.namespaces[name].allQuotas() {
			if !seen.Has(q) {
				seen.Insert(q)
				quotas = append(quotas, q)
			}
		}
	}
	return quotas
}

// paysForNodesOf reports whether a quota that covers some of a tenant's namespaces is charged for the tenant's whole
// nodes. It is if it covers every pod that can run there, so a quota with scopes never is.
func (q *quota) paysForNodesOf(name nodegroup.Tenant, namespaces sets.Set[string]) bool {
	switch {
	case len(q.scopes) > 0:
		return false
	case name.Namespace != "":
		return true
	default:
		return q.Selects != nil && (q.Object.Name == name.ClusterQuota || q.covers.IsSuperset(namespaces))
	}
}

// group returns the group of that name, or nil.
func (t *tenancy) group(name string) *group {
	for _, g := range t.groups {
		if g.Name == name {
			return g
		}
	}
	return nil
}

// whyNoTenant says why a dedicated group's tenant cannot have pods. It returns "" if it can, and for a shared group.
func (t *tenancy) whyNoTenant(g *group) string {
	switch {
	case !g.Dedicated() || len(g.tenant.namespaces) > 0:
		return ""
	case g.Tenant.ClusterQueue != "":
		return t.whyQueueTakesNoPods(g)
	case t.namespaces[g.Tenant.Namespace] != nil:
		return fmt.Sprintf("namespace %s is being deleted", g.Tenant.Namespace)
	case g.Tenant.Namespace != "":
		return fmt.Sprintf("namespace %s does not exist", g.Tenant.Namespace)
	case len(t.clusterQuotas[g.Tenant.ClusterQuota]) > 0:
		return fmt.Sprintf("cluster quota %s selects no namespace", g.Tenant.ClusterQuota)
	}
	return fmt.Sprintf("cluster quota %s does not exist", g.Tenant.ClusterQuota)
}

// GroupsSharingLimits returns the names of the given group and of every other whose nodes count against the same
// quota, cohort or budget. It reads only the snapshot's namespaces, quotas, queues and group specs.
func GroupsSharingLimits(s *Snapshot, name string) []string {
	names := sets.New(name)
	g := newTenancy(s).group(name)
	if g == nil {
		return sets.List(names)
	}
	var others []*group
	for _, q := range g.tenant.owners {
		others = append(others, q.owns...)
	}
	if q := g.tenant.queue; q != nil {
		others = append(others, q.root.ownedInTree...)
	}
	for _, b := range g.budgets {
		others = append(others, b.groups...)
	}
	for _, other := range others {
		names.Insert(other.Name)
	}
	return sets.List(names)
}
