package auditor

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// checkDemand returns a violation if a grant has more nodes than the pending pods that are within quota could need,
// and than the group's minimum size asks for. The bound is exact for pods of one size, and errs in the guard's favour
// for a mix.
func (a *Auditor) checkDemand(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !e.needsDemand(group) {
		return nil
	}
	waiting := e.waitingFor(group, g)
	if tenant := e.namespacesOf(group.Tenant); group.Dedicated() {
		waiting = slices.DeleteFunc(waiting, func(p *pod) bool { return !tenant.Has(p.Namespace) })
	}
	count, tightest := e.maxEligible(waiting)
	if inQueues, queue := e.maxInQueues(waiting); inQueues < count {
		count, tightest = inQueues, queue
	}
	// The published MaxSize holds for a round, so a node that has left since may be replaced.
	belowMinimum := group.MinSize - e.sizeUpToMinimum(group, g)
	replaceable := 0
	for _, n := range a.recent {
		if n.isIn(group.Name) && e.wasJustRemoved(n) {
			replaceable++
		}
	}
	needed := e.maxNodes(group, waiting, count, a.roomOnUpcomingNodes(group, g, waiting, e))
	allowed := max(needed+replaceable, belowMinimum)
	if len(g.Names) <= belowMinimum {
		return nil
	}
	if len(g.Names) <= allowed {
		return e.checkRunaway(g, waiting)
	}
	violation := &Violation{Rule: ruleDemand, Node: g.Names[allowed], Message: fmt.Sprintf(
		"node %s is one of %d granted to group %s, but the %d pending pods that are within quota justify %d",
		g.Names[allowed], len(g.Names), group.Name, count, allowed)}
	if tightest != nil {
		violation.Quota = tightest.String()
		violation.Message += " under " + tightest.String()
	}
	return violation
}

// wasJustRemoved reports whether a node left its group so recently that the guard may still have counted it.
func (e *evidence) wasJustRemoved(n *node) bool {
	return cmp.Or(n.removed, n.freed).After(e.podTime.from)
}

// sizeUpToMinimum counts the nodes that a group surely had before a grant, and stops at its minimum size.
func (e *evidence) sizeUpToMinimum(group *nodegroup.Spec, g *grant) (size int) {
	for _, n := range e.nodes {
		if size >= group.MinSize {
			break
		}
		if n.isIn(group.Name) && n.removed.IsZero() && !e.wasJustRemoved(n) && e.countedBefore(n, g) {
			size++
		}
	}
	return size
}

// needsDemand reports whether the demand rule surely applied to a group. It applies to a shared group if any quota or
// queue limits pods, and to a dedicated group if its tenant has a quota that the ceiling does not enforce.
func (e *evidence) needsDemand(group *nodegroup.Spec) bool {
	if !group.Dedicated() && (e.hasKueueLimit() || e.hasClosedQueue()) {
		return true
	}
	if !group.Dedicated() {
		return slices.ContainsFunc(e.limits, func(l *limit) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(l.hard)), limitsPods)
		})
	}
	return slices.ContainsFunc(e.limitsOver(maps.Keys(e.namespacesOf(group.Tenant))), func(l *limit) bool {
		// The ceiling does not enforce a quota that has scopes, or one on a single namespace of a larger tenant.
		outside := len(l.scopes) > 0 || (l.namespace != "" && group.Tenant.ClusterQuota != "")
		if !outside || !e.coversTenant(group, l) {
			return false
		}
		for name := range e.templateOf(group).size {
			if key, _ := l.tightest(name); key != "" {
				return true
			}
		}
		return false
	})
}

// coversTenant reports whether a quota covered one of the tenant's namespaces throughout.
func (e *evidence) coversTenant(group *nodegroup.Spec, l *limit) bool {
	return group.Tenant.Namespace != "" || slices.ContainsFunc(e.limits, func(own *limit) bool {
		return own.namespace == "" && own.name == group.Tenant.ClusterQuota &&
			own.alwaysCovered.HasAny(l.alwaysCovered.UnsortedList()...)
	})
}

// waitingFor lists the pods, of any tenant, that may have been pending at a grant and fit a node of the group. It
// includes injected pods.
func (e *evidence) waitingFor(group *nodegroup.Spec, g *grant) (waiting []*pod) {
	template := e.templateOf(group).Node
	size := e.maxOffered(group)
	late := func(t time.Time) bool { return t.IsZero() || !t.Before(e.podTime.from) }
	candidates := slices.DeleteFunc(slices.Clone(e.changing), e.isHiddenFromAutoscaler)
	for _, p := range append(e.schedulable(candidates), e.injected...) {
		pending := late(p.bound) && late(p.ended) && !p.CreationTimestamp.After(g.Time.Add(e.lag)) &&
			len(p.Spec.SchedulingGates) == 0
		if pending && p.requests.within(size) && nodeAccepts(template, p.Pod) {
			waiting = append(waiting, p)
		}
	}
	return waiting
}

// isHiddenFromAutoscaler reports whether --allowed-scheduler-names leaves a pod out.
func (e *evidence) isHiddenFromAutoscaler(p *pod) bool {
	allowed := e.config.AllowedSchedulers
	return len(allowed) > 0 && !slices.Contains(allowed, cmp.Or(p.Spec.SchedulerName, corev1.DefaultSchedulerName))
}

func groupByNamespace(all []*pod) map[string][]*pod {
	byNamespace := map[string][]*pod{}
	for _, p := range all {
		byNamespace[p.Namespace] = append(byNamespace[p.Namespace], p)
	}
	return byNamespace
}

// maxEligible returns an upper bound on how many of the pods the quotas could admit, in the most favourable order, and
// the quota that excludes the most pods.
func (e *evidence) maxEligible(waiting []*pod) (count int, tightest *limit) {
	byNamespace := groupByNamespace(waiting)
	// eligible holds the bound for each namespace, by its own quotas.
	eligible := map[string]int{}
	maxExcluded := -1
	for namespace, own := range byNamespace {
		eligible[namespace] = len(own)
	}
	capOf := func(l *limit) (fit int) {
		var covered []*pod
		for namespace := range l.alwaysCovered {
			covered = append(covered, byNamespace[namespace]...)
		}
		fit = e.maxAdmitted(l, covered)
		if len(covered) > 0 && len(covered)-fit > maxExcluded {
			tightest, maxExcluded = l, len(covered)-fit
		}
		return fit
	}
	limits := e.limitsOver(maps.Keys(byNamespace))
	for _, l := range limits {
		if eligible[l.namespace] > 0 {
			eligible[l.namespace] = min(eligible[l.namespace], capOf(l))
		}
	}
	for _, n := range eligible {
		count += n
	}
	// Cluster quotas may overlap. So that no pod is subtracted twice, skip one that shares a namespace with
	// a quota that has already reduced the count.
	cut := sets.New[string]()
	for _, l := range limits {
		if l.namespace != "" || l.queue != "" || cut.HasAny(l.alwaysCovered.UnsortedList()...) {
			continue
		}
		inside := 0
		for namespace := range l.alwaysCovered {
			inside += eligible[namespace]
		}
		if excess := inside - capOf(l); excess > 0 {
			count -= excess
			cut = cut.Union(l.alwaysCovered)
		}
	}
	return count, tightest
}

// maxAdmitted returns an upper bound on how many of the pods one quota could admit. For each key it admits the
// smallest pods first, and the key that admits the fewest decides.
func (e *evidence) maxAdmitted(l *limit, waiting []*pod) int {
	admitted := len(waiting)
	if admitted == 0 {
		return 0
	}
	for key, free := range e.freeIn(l) {
		costs := make([]int64, len(waiting))
		for i, p := range waiting {
			costs[i] = e.charge(l, p, key)
		}
		slices.Sort(costs)
		for i, cost := range costs {
			free = plus(free, -cost)
			if cost > 0 && free < 0 {
				admitted = min(admitted, i)
				break
			}
		}
	}
	return admitted
}

// freeIn returns, for each key that limits pods, the most quota that can be left after the bound pods. The result is
// cached, and must not be changed.
func (e *evidence) freeIn(l *limit) amounts {
	if known := e.free[l]; known != nil {
		return known
	}
	free := maps.Clone(l.hard)
	e.free[l] = free
	for key := range free {
		if !limitsPods(key) {
			delete(free, key)
		}
	}
	for key, left := range free {
		for namespace := range l.alwaysCovered {
			for t := range e.boundIn[namespace] {
				left = plus(left, -times(e.charge(l, t.pod, key), e.countBound(t)))
			}
		}
		free[key] = left
	}
	return free
}

// maxNodes returns an upper bound on the new nodes that count of the waiting pods need, if placed of them have room
// already. It holds for first-fit bin packing, which adds a node only when each earlier one has at least as many pods
// as would fit if all were the largest.
func (e *evidence) maxNodes(group *nodegroup.Spec, waiting []*pod, count, placed int) int {
	perNode := e.minPodsPerNode(group, waiting)
	return (max(count-placed, 0) + max(perNode, 1) - 1) / max(perNode, 1)
}

// roomOnUpcomingNodes returns how many of the waiting pods surely fit on the nodes of earlier grants that are still
// starting. It ignores a node that has failed, has had a pod, or was granted over a minute ago.
func (a *Auditor) roomOnUpcomingNodes(group *nodegroup.Spec, g *grant, waiting []*pod, e *evidence) (room int) {
	perNode := map[*nodegroup.Spec]int{}
	for _, n := range a.recent {
		starting := n.ready.IsZero() || n.ready.After(e.quotaTime.to)
		if n.spec == nil || !starting || n.controllerFailed || !n.removed.IsZero() || !e.countedBefore(n, g) ||
			g.Time.Sub(n.granted) > time.Minute || a.usedNodes.Has(n.name) {
			continue
		}
		// Within a round, another group's node may have been granted for only some of the pods.
		if n.spec != group && n.granted.After(g.AsOf) {
			continue
		}
		if _, known := perNode[n.spec]; !known {
			// Another group's nodes count only if these very pods, and no others, could take them.
			perNode[n.spec] = 0
			if n.spec == group ||
				(!e.anyConstrained(waiting) && sets.New(e.waitingFor(n.spec, g)...).Equal(sets.New(waiting...))) {
				perNode[n.spec] = e.minPodsPerNode(n.spec, waiting)
			}
		}
		room += perNode[n.spec]
	}
	return room
}
