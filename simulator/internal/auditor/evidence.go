package auditor

import (
	"cmp"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// maxBasisAge is the most by which a grant's AsOf may precede it and still be believed.
const maxBasisAge = 2 * time.Minute

// evidence is what was certainly true around the time of one grant.
type evidence struct {
	*Auditor
	// quotaTime and podTime are the periods in which the guard may have read the quotas and the pods.
	quotaTime, podTime period
	*rules
	// injected holds the pods that the autoscaler injects for ProvisioningRequests and CapacityBuffers.
	injected []*pod
	// free caches the results of freeIn.
	free map[*limit]amounts
	// uncertain counts the pods of each tally that were not bound throughout. It is nil until countBound needs it.
	uncertain map[*podTally]int64
}

// rules is what the objects in the timelines come to around the time of a grant. It holds for later grants too, until
// one of those objects changes.
type rules struct {
	// asOf is the history's lastChange.
	asOf time.Time
	// limits holds the quotas that existed throughout, each at its loosest, and limitsIn the same by the namespaces
	// that they covered throughout.
	limits   []*limit
	limitsIn map[string][]*limit
	// forests holds every state that Kueue's objects were in.
	forests []*forest
	// nodeCosts caches what a node of each group is charged if it has the size of the template.
	nodeCosts map[*nodegroup.Spec]amounts
}

// limit is a quota that existed throughout, with the highest value that each key had.
type limit struct {
	quota
	// alwaysCovered holds the namespaces that it covered throughout.
	alwaysCovered sets.Set[string]
	// position is its index in rules.limits.
	position int
}

// evidenceFor gathers the limits and the injected pods by which a grant is judged.
func (a *Auditor) evidenceFor(g *grant) *evidence {
	e := &evidence{Auditor: a, free: map[*limit]amounts{}}
	e.quotaTime = period{g.Time.Add(-a.config.ScanInterval), g.Time.Add(a.lag)}
	e.podTime = e.quotaTime
	if basis := g.AsOf.Add(-a.lag); basis.Before(e.podTime.from) && g.Time.Sub(basis) < maxBasisAge {
		e.podTime.from = basis
	}
	e.rules = e.findRules()
	e.injected = e.injectedPods()
	return e
}

// findRules returns the rules of the last grant if those still hold, and otherwise works them out.
func (e *evidence) findRules() *rules {
	isUnchanged := e.lastChange.Before(e.quotaTime.from)
	if cached := e.cachedRules; isUnchanged && cached != nil && cached.asOf.Equal(e.lastChange) {
		return cached
	}
	r := &rules{
		asOf: e.lastChange, limitsIn: map[string][]*limit{}, forests: e.findForests(),
		nodeCosts: map[*nodegroup.Spec]amounts{},
	}
	for _, key := range slices.Sorted(maps.Keys(e.quotas)) {
		l := e.loosest(e.quotas.during(key, e.quotaTime))
		if l == nil {
			continue
		}
		l.position = len(r.limits)
		r.limits = append(r.limits, l)
		for namespace := range l.alwaysCovered {
			r.limitsIn[namespace] = append(r.limitsIn[namespace], l)
		}
	}
	if isUnchanged {
		e.cachedRules = r
	}
	return r
}

// limitsOver returns, in their order, the limits that covered any of some namespaces throughout.
func (r *rules) limitsOver(namespaces iter.Seq[string]) (limits []*limit) {
	for namespace := range namespaces {
		limits = append(limits, r.limitsIn[namespace]...)
	}
	slices.SortFunc(limits, func(a, b *limit) int { return a.position - b.position })
	return slices.Compact(limits)
}

// loosest merges the versions of a quota into the limit that all of them imply. It returns nil if the quota was absent
// at some time, or its scopes changed.
func (e *evidence) loosest(versions []*quota) *limit {
	absentOrOtherScopes := func(q *quota) bool { return q == nil || !reflect.DeepEqual(q.scopes, versions[0].scopes) }
	if len(versions) == 0 || slices.ContainsFunc(versions, absentOrOtherScopes) {
		return nil
	}
	l := &limit{quota: *versions[0]}
	l.hard = maps.Clone(l.hard)
	for _, q := range versions[1:] {
		for key, hard := range l.hard {
			if other, limited := q.hard[key]; limited {
				l.hard[key] = max(hard, other)
			} else {
				delete(l.hard, key)
			}
		}
	}
	if l.namespace != "" {
		l.alwaysCovered = sets.New(l.namespace)
	} else {
		l.alwaysCovered, _ = e.covered(versions)
	}
	return l
}

// covered returns the namespaces that a cluster quota covered throughout, and those that it did at any time.
func (e *evidence) covered(versions []*quota) (alwaysCovered, everCovered sets.Set[string]) {
	alwaysCovered, everCovered = sets.New[string](), sets.New[string]()
	for name := range e.namespaces {
		always := true
		for _, ns := range e.namespaces.during(name, e.quotaTime) {
			for _, q := range versions {
				if q != nil && ns != nil && q.covers(name, ns) {
					everCovered.Insert(name)
				} else {
					always = false
				}
			}
		}
		if always && everCovered.Has(name) {
			alwaysCovered.Insert(name)
		}
	}
	return alwaysCovered, everCovered
}

// namespacesOf returns the namespaces that may have been a tenant's.
func (e *evidence) namespacesOf(of nodegroup.Tenant) sets.Set[string] {
	tenant := sets.New[string]()
	if name := of.Namespace; name != "" {
		if slices.ContainsFunc(e.namespaces.during(name, e.quotaTime), func(ns *namespace) bool { return ns != nil }) {
			tenant.Insert(name)
		}
		return tenant
	}
	if of.ClusterQuota == "" {
		return tenant
	}
	isNamed := func(q *quota) bool { return q != nil && q.namespace == "" && q.name == of.ClusterQuota }
	for key := range e.quotas {
		versions := e.quotas.during(key, e.quotaTime)
		if slices.ContainsFunc(versions, isNamed) {
			_, everCovered := e.covered(versions)
			tenant = tenant.Union(everCovered)
		}
	}
	return tenant
}

// owns reports whether a quota surely owned a tenant's nodes.
func (e *evidence) owns(l *limit, tenant nodegroup.Tenant) bool {
	switch {
	case len(l.scopes) > 0 || l.queue != "" || (tenant.Namespace == "" && tenant.ClusterQuota == ""):
		return false
	case tenant.Namespace != "":
		return l.alwaysCovered.Has(tenant.Namespace)
	case l.namespace != "" || len(l.alwaysCovered) == 0:
		return false
	case l.name == tenant.ClusterQuota:
		return true
	}
	namespaces := e.namespacesOf(tenant)
	return len(namespaces) > 0 && l.alwaysCovered.IsSuperset(namespaces)
}

// tightest returns the key and the value of a quota's lowest limit on a resource of a node. The key is empty if there
// is none.
func (l *limit) tightest(name corev1.ResourceName) (key corev1.ResourceName, hard int64) {
	for _, candidate := range keysFor(name) {
		if value, limited := l.hard[candidate]; limited && (key == "" || value < hard) {
			key, hard = candidate, value
		}
	}
	return key, hard
}

// countedBefore reports whether a node was surely charged already when a grant was made.
func (e *evidence) countedBefore(n *node, g *grant) bool {
	start := n.granted
	// No one can know of a node with no grant, or of one that was cancelled first, until it registers.
	if start.IsZero() || (!n.removed.IsZero() && n.registered.After(n.removed)) {
		start = n.registered.Add(e.lag)
	}
	return start.Before(g.Time) && (n.freed.IsZero() || n.freed.After(e.quotaTime.to))
}

// boundThroughout reports whether a pod was bound, and charged to its quotas, throughout podTime.
func (e *evidence) boundThroughout(p *pod) bool {
	if p.DeletionTimestamp != nil && p.DeletionGracePeriodSeconds != nil {
		// Kubernetes adds the grace period to a timestamp that includes it already.
		if p.DeletionTimestamp.Add(time.Duration(*p.DeletionGracePeriodSeconds) * time.Second).Before(e.podTime.to) {
			return false
		}
	}
	return !p.bound.IsZero() && p.bound.Before(e.podTime.from) && (p.ended.IsZero() || p.ended.After(e.podTime.to))
}

// countBound returns how many of a tally's pods were bound throughout.
func (e *evidence) countBound(t *podTally) int64 {
	if e.uncertain == nil {
		e.uncertain = map[*podTally]int64{}
		for _, p := range e.changing {
			if p.tally != nil && !e.boundThroughout(p) {
				e.uncertain[p.tally]++
			}
		}
	}
	return t.count - e.uncertain[t]
}

// tenantOfNodes returns the tenant of the nodes that a tally's pods are on. It is empty if that is not known.
func (e *evidence) tenantOfNodes(t *podTally) nodegroup.Tenant {
	return tenantOf(cmp.Or(t.node, e.nodes[t.pod.Spec.NodeName]))
}

// template is a group's node once it has started, and its size. It must not be changed.
type template struct {
	*corev1.Node
	size amounts
}

// templateOf returns a group's template, which is cached until the groups are reconfigured.
func (a *Auditor) templateOf(group *nodegroup.Spec) *template {
	if a.templates[group] == nil {
		node := a.startedNode(group)
		a.templates[group] = &template{node, amountsOf(node.Status.Allocatable)}
	}
	return a.templates[group]
}
