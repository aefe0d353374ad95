package auditor

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// checkDemand bounds the nodes that pods within their quotas could need. The bound
// is exact for pods of one size, and errs in the guard's favour for a mix.
func (a *Auditor) checkDemand(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !e.needsDemand(group) {
		return nil
	}
	waiting := e.waitingFor(group, g)
	count, tightest := e.mostEligible(waiting)
	// The published MaxSize holds for a round, so a node that has left since may be replaced.
	size, left := 0, 0
	for _, n := range a.nodes {
		switch {
		case n.group != group.Name:
		case n.left.After(e.podTime.from) || (n.left.IsZero() && n.freed.After(e.podTime.from)):
			left++
		case n.left.IsZero() && e.before(n, g):
			size++
		}
	}
	allowed := max(e.mostNodes(group, waiting, count, a.roomOnTheWay(group, g, waiting, e))+left, group.MinSize-size)
	if len(g.Names) <= allowed {
		return nil
	}
	violation := &Violation{Rule: "demand", Node: g.Names[allowed], Message: fmt.Sprintf(
		"node %s is one of %d granted to group %s, but the %d pending pods that are within quota justify %d", g.Names[allowed], len(g.Names), group.Name, count, allowed)}
	if tightest != nil {
		violation.Quota = tightest.String()
		violation.Message += " under " + tightest.String()
	}
	return violation
}

func (e *evidence) needsDemand(group *nodegroup.Spec) bool {
	tenant := e.tenantOf(group)
	return slices.ContainsFunc(e.limits, func(l *limit) bool {
		if !group.Dedicated() {
			return slices.ContainsFunc(slices.Collect(maps.Keys(l.hard)), limitsPods)
		}
		// Only these surely cover some of the tenant and surely do not own the group.
		outside := len(l.scopes) > 0 || (l.namespace != "" && group.Tenant.ClusterQuota != "")
		if !outside || !e.steady(group, l) || !l.sure.HasAny(tenant.UnsortedList()...) {
			return false
		}
		for name := range templateOf(group) {
			if key, _ := l.tightest(name); key != "" {
				return true
			}
		}
		return false
	})
}

// steady reports whether a quota covered one of the tenant's namespaces throughout.
func (e *evidence) steady(group *nodegroup.Spec, l *limit) bool {
	return group.Tenant.Namespace != "" || slices.ContainsFunc(e.limits, func(own *limit) bool {
		return own.namespace == "" && own.name == group.Tenant.ClusterQuota && own.sure.HasAny(l.sure.UnsortedList()...)
	})
}

// waitingFor lists the pods that may have been pending and fit a group's node.
func (e *evidence) waitingFor(group *nodegroup.Spec, g *grant) (waiting []*pod) {
	template, size, tenant := group.Template(group.Name), templateOf(group), e.tenantOf(group)
	late := func(t time.Time) bool { return t.IsZero() || !t.Before(e.podTime.from) }
	for _, p := range e.pods {
		if late(p.bound) && late(p.ended) && !p.CreationTimestamp.After(g.Time.Add(Lag)) && len(p.Spec.SchedulingGates) == 0 &&
			(!group.Dedicated() || tenant.Has(p.Namespace)) && p.requests.Within(size) && pods.Admits(template, p.Pod) {
			waiting = append(waiting, p)
		}
	}
	return waiting
}

// mostEligible is the most pods that admission could have taken, in the kindest
// order, and the quota that cuts the most.
func (e *evidence) mostEligible(waiting []*pod) (count int, tightest *limit) {
	byNamespace := map[string][]*pod{}
	for _, p := range waiting {
		byNamespace[p.Namespace] = append(byNamespace[p.Namespace], p)
	}
	// most holds a bound for each namespace, and then for sets of them.
	most, deepest := map[string]int{}, -1
	for namespace, own := range byNamespace {
		most[namespace] = len(own)
	}
	capOf := func(l *limit) (fit int) {
		var covered []*pod
		for namespace := range l.sure {
			covered = append(covered, byNamespace[namespace]...)
		}
		if fit = e.mostAdmitted(l, covered); len(covered) > 0 && len(covered)-fit > deepest {
			tightest, deepest = l, len(covered)-fit
		}
		return fit
	}
	for _, l := range e.limits {
		if l.namespace != "" {
			most[l.namespace] = min(most[l.namespace], capOf(l))
		}
	}
	for _, n := range most {
		count += n
	}
	// Cluster quotas may overlap, so each takes off only what no other has.
	cut := sets.New[string]()
	for _, l := range e.limits {
		if l.namespace != "" || cut.HasAny(l.sure.UnsortedList()...) {
			continue
		}
		inside := 0
		for namespace := range l.sure {
			inside += most[namespace]
		}
		if excess := inside - capOf(l); excess > 0 {
			count, cut = count-excess, cut.Union(l.sure)
		}
	}
	return count, tightest
}

// mostAdmitted is the most of some pods that one quota could take: the smallest first, key by key.
func (e *evidence) mostAdmitted(l *limit, waiting []*pod) int {
	most := len(waiting)
	if most == 0 {
		return 0
	}
	for key, free := range l.hard {
		if !limitsPods(key) {
			continue
		}
		for _, p := range e.pods {
			if l.sure.Has(p.Namespace) && e.held(p) {
				free -= l.charge(p, key)
			}
		}
		costs := make([]int64, len(waiting))
		for i, p := range waiting {
			costs[i] = l.charge(p, key)
		}
		slices.Sort(costs)
		for i, cost := range costs {
			if free -= cost; cost > 0 && free < 0 {
				most = min(most, i)
				break
			}
		}
	}
	return most
}

// mostNodes bounds first fit: it opens a node only when each earlier one holds at
// least as many pods as it would of the largest.
func (e *evidence) mostNodes(group *nodegroup.Spec, waiting []*pod, count, placed int) int {
	perNode := e.leastPerNode(group, waiting)
	return (max(count-placed, 0) + max(perNode, 1) - 1) / max(perNode, 1)
}

// leastPerNode is how many of the pods a new node surely holds.
func (e *evidence) leastPerNode(group *nodegroup.Spec, waiting []*pod) int {
	template, free := group.Template(group.Name), templateOf(group)
	for key := range e.daemonSets {
		largest := pods.Amounts{}
		for _, spec := range e.daemonSets.during(key, e.podTime) {
			if spec != nil && pods.Admits(template, &corev1.Pod{Spec: *spec}) {
				for name, amount := range pods.Requests(&corev1.Pod{Spec: *spec}) {
					largest[name] = max(largest[name], amount)
				}
			}
		}
		for name, amount := range largest {
			free[name] -= amount
		}
	}
	least := int64(math.MaxInt32)
	for _, p := range waiting {
		if p.isPicky() {
			least = min(least, 1)
		}
		for name, amount := range p.requests {
			least = min(least, max(free[name], 0)/amount)
		}
	}
	return int(least)
}

// roomOnTheWay is how many of the pods the nodes of earlier grants surely hold.
func (a *Auditor) roomOnTheWay(group *nodegroup.Spec, g *grant, waiting []*pod, e *evidence) (room int) {
	taken := sets.New[string]()
	for _, p := range e.pods {
		if !pods.IsDaemon(p.Pod) {
			taken.Insert(p.Spec.NodeName)
		}
	}
	perNode := map[string]int{}
	for name, n := range a.nodes {
		starting := n.ready.IsZero() || n.ready.After(e.quotaTime.to)
		if !starting || n.troubled || !n.left.IsZero() || !e.before(n, g) || g.Time.Sub(n.granted) > time.Minute || taken.Has(name) {
			continue
		}
		// Within a round, another group's node may have been granted for only some of the pods.
		if n.group != group.Name && n.granted.After(g.AsOf) {
			continue
		}
		if _, known := perNode[n.group]; !known {
			// Another group's nodes count only if they were ordered for these very pods.
			other := a.groups[n.group]
			perNode[n.group] = 0
			if other == group || (!slices.ContainsFunc(waiting, (*pod).isPicky) && sets.New(e.waitingFor(other, g)...).Equal(sets.New(waiting...))) {
				perNode[n.group] = e.leastPerNode(other, waiting)
			}
		}
		room += perNode[n.group]
	}
	return room
}

// isPicky reports whether a pod may be unable to share a node or a zone.
func (p *pod) isPicky() bool {
	return len(pods.HostPorts(&p.Spec)) > 0 || len(p.Spec.TopologySpreadConstraints) > 0 || (p.Spec.Affinity != nil && p.Spec.Affinity.PodAntiAffinity != nil)
}
