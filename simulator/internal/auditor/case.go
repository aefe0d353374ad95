package auditor

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// maxBasisAge is how far back a grant may claim to have read its pods.
const maxBasisAge = 2 * time.Minute

// evidence is what was certainly true around the time of one grant.
type evidence struct {
	*Auditor
	// quotaTime and podTime are the periods that the guard may have read them in.
	quotaTime, podTime period
	limits             []*limit
	// imagined holds the pods of the requests that are not pods.
	imagined []*pod
	// free remembers what freeIn has worked out.
	free map[*limit]amounts
}

// limit is a quota that existed throughout, with the highest value that each key had.
type limit struct {
	quota
	// sure holds the namespaces that it covered throughout.
	sure sets.Set[string]
}

func (a *Auditor) evidenceFor(g *grant) *evidence {
	e := &evidence{Auditor: a, free: map[*limit]amounts{}}
	e.quotaTime = period{g.Time.Add(-a.config.ScanInterval), g.Time.Add(a.lag)}
	e.podTime = e.quotaTime
	if basis := g.AsOf.Add(-a.lag); basis.Before(e.podTime.from) && g.Time.Sub(basis) < maxBasisAge {
		e.podTime.from = basis
	}
	e.limits = e.findLimits()
	e.imagined = e.imaginePods()
	return e
}

// findLimits works them out again only if a quota or a namespace has changed.
func (e *evidence) findLimits() (limits []*limit) {
	changed := slices.MaxFunc([]time.Time{e.quotas.lastChange(), e.namespaces.lastChange()}, time.Time.Compare)
	isSteady := !changed.IsZero() && changed.Before(e.quotaTime.from)
	if isSteady && changed.Equal(e.steadySince) {
		return e.steady
	}
	for _, key := range slices.Sorted(maps.Keys(e.quotas)) {
		if l := e.loosest(e.quotas.during(key, e.quotaTime)); l != nil {
			limits = append(limits, l)
		}
	}
	if isSteady {
		e.steady, e.steadySince = limits, changed
	}
	return limits
}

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
		l.sure = sets.New(l.namespace)
	} else {
		l.sure, _ = e.covered(versions)
	}
	return l
}

// covered returns the namespaces that a cluster quota covered throughout, and those that it did at any time.
func (e *evidence) covered(versions []*quota) (sure, maybe sets.Set[string]) {
	sure, maybe = sets.New[string](), sets.New[string]()
	for name := range e.namespaces {
		always := true
		for _, ns := range e.namespaces.during(name, e.quotaTime) {
			for _, q := range versions {
				if q != nil && ns != nil && q.covers(name, ns) {
					maybe.Insert(name)
				} else {
					always = false
				}
			}
		}
		if always && maybe.Has(name) {
			sure.Insert(name)
		}
	}
	return sure, maybe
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
	isNamed := func(q *quota) bool { return q != nil && q.namespace == "" && q.name == of.ClusterQuota }
	for key := range e.quotas {
		versions := e.quotas.during(key, e.quotaTime)
		if of.ClusterQuota != "" && slices.ContainsFunc(versions, isNamed) {
			_, maybe := e.covered(versions)
			tenant = tenant.Union(maybe)
		}
	}
	return tenant
}

// owns reports whether a quota surely owned a tenant's nodes.
func (e *evidence) owns(l *limit, tenant nodegroup.Tenant) bool {
	switch {
	case len(l.scopes) > 0 || l.queue != "" || tenant.Namespace+tenant.ClusterQuota == "":
		return false
	case tenant.Namespace != "":
		return l.sure.Has(tenant.Namespace)
	case l.namespace != "" || len(l.sure) == 0:
		return false
	case l.name == tenant.ClusterQuota:
		return true
	}
	namespaces := e.namespacesOf(tenant)
	return len(namespaces) > 0 && l.sure.IsSuperset(namespaces)
}

// tightest returns a quota's least limit on a resource of a node.
func (l *limit) tightest(name corev1.ResourceName) (key corev1.ResourceName, hard int64) {
	for _, candidate := range keysFor(name) {
		if value, limited := l.hard[candidate]; limited && (key == "" || value < hard) {
			key, hard = candidate, value
		}
	}
	return key, hard
}

// before reports whether a node surely counted when a grant was made.
func (e *evidence) before(n *node, g *grant) bool {
	start := n.granted
	// No one can know of a node with no grant, or of one that was cancelled first, until it registers.
	if start.IsZero() || (!n.left.IsZero() && n.registered.After(n.left)) {
		start = n.registered.Add(e.lag)
	}
	return start.Before(g.Time) && (n.freed.IsZero() || n.freed.After(e.quotaTime.to))
}

// held reports whether a pod was bound and charged throughout.
func (e *evidence) held(p *pod) bool {
	if p.DeletionTimestamp != nil && p.DeletionGracePeriodSeconds != nil {
		// Kubernetes adds the grace period to a timestamp that includes it already.
		if p.DeletionTimestamp.Add(time.Duration(*p.DeletionGracePeriodSeconds) * time.Second).Before(e.podTime.to) {
			return false
		}
	}
	return !p.bound.IsZero() && p.bound.Before(e.podTime.from) && (p.ended.IsZero() || p.ended.After(e.podTime.to))
}

// template is a group's node once it has started, and its size. It must not be changed.
type template struct {
	*corev1.Node
	size amounts
}

func (a *Auditor) templateOf(group *nodegroup.Spec) *template {
	if a.templates[group] == nil {
		node := a.startedNode(group)
		a.templates[group] = &template{node, amountsOf(node.Status.Allocatable)}
	}
	return a.templates[group]
}
