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

// checkDemand bounds the nodes that pods within their quotas could need. The bound
// is exact for pods of one size, and errs in the guard's favour for a mix.
func (a *Auditor) checkDemand(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	if !e.needsDemand(group) {
		return nil
	}
	waiting := e.waitingFor(group, g)
	if tenant := e.namespacesOf(group.Tenant); group.Dedicated() {
		waiting = slices.DeleteFunc(waiting, func(p *pod) bool { return !tenant.Has(p.Namespace) })
	}
	count, tightest := e.mostEligible(waiting)
	if inQueues, queue := e.mostInQueues(waiting); inQueues < count {
		count, tightest = inQueues, queue
	}
	// The published MaxSize holds for a round, so a node that has left since may be replaced.
	size, left := e.sizeUpToMinimum(group, g), 0
	for _, n := range a.recent {
		if n.isIn(group.Name) && e.hasJustLeft(n) {
			left++
		}
	}
	allowed := max(e.mostNodes(group, waiting, count, a.roomOnTheWay(group, g, waiting, e))+left, group.MinSize-size)
	if len(g.Names) <= group.MinSize-size {
		return nil
	}
	if len(g.Names) <= allowed {
		return e.checkRunaway(g, waiting)
	}
	violation := &Violation{Rule: "demand", Node: g.Names[allowed], Message: fmt.Sprintf(
		"node %s is one of %d granted to group %s, but the %d pending pods that are within quota justify %d",
		g.Names[allowed], len(g.Names), group.Name, count, allowed)}
	if tightest != nil {
		violation.Quota = tightest.String()
		violation.Message += " under " + tightest.String()
	}
	return violation
}

func (e *evidence) hasJustLeft(n *node) bool { return cmp.Or(n.left, n.freed).After(e.podTime.from) }

// sizeUpToMinimum counts the nodes that a group surely had, as far as they bear on its minimum.
func (e *evidence) sizeUpToMinimum(group *nodegroup.Spec, g *grant) (size int) {
	for _, n := range e.nodes {
		if size >= group.MinSize {
			break
		}
		if n.isIn(group.Name) && n.left.IsZero() && !e.hasJustLeft(n) && e.before(n, g) {
			size++
		}
	}
	return size
}

func (e *evidence) needsDemand(group *nodegroup.Spec) bool {
	if !group.Dedicated() && (e.hasKueueLimit() || e.hasClosedQueue()) {
		return true
	}
	tenant := e.namespacesOf(group.Tenant)
	return slices.ContainsFunc(e.limits, func(l *limit) bool {
		if !group.Dedicated() {
			return slices.ContainsFunc(slices.Collect(maps.Keys(l.hard)), limitsPods)
		}
		// Only these surely cover some of the tenant and surely do not own the group.
		outside := len(l.scopes) > 0 || (l.namespace != "" && group.Tenant.ClusterQuota != "")
		if !outside || !e.coversTenant(group, l) || !l.sure.HasAny(tenant.UnsortedList()...) {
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
		return own.namespace == "" && own.name == group.Tenant.ClusterQuota && own.sure.HasAny(l.sure.UnsortedList()...)
	})
}

// waitingFor lists the pods that may have been pending and fit a group's node, whosever it is.
func (e *evidence) waitingFor(group *nodegroup.Spec, g *grant) (waiting []*pod) {
	template, size := e.templateOf(group).Node, e.mayOffer(group)
	late := func(t time.Time) bool { return t.IsZero() || !t.Before(e.podTime.from) }
	candidates := slices.DeleteFunc(slices.Collect(maps.Keys(e.unbound)), e.isHiddenFromAutoscaler)
	for _, p := range append(e.schedulable(candidates), e.imagined...) {
		pending := late(p.bound) && late(p.ended) && !p.CreationTimestamp.After(g.Time.Add(e.lag)) &&
			len(p.Spec.SchedulingGates) == 0
		if pending && p.requests.within(size) && admits(template, p.Pod) {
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

// mostEligible is the most pods that admission could have taken, in the most favourable
// order, and the quota that excludes the most pods.
func (e *evidence) mostEligible(waiting []*pod) (count int, tightest *limit) {
	byNamespace := groupByNamespace(waiting)
	// most holds a bound for each namespace, and then for sets of them.
	most, mostExcluded := map[string]int{}, -1
	for namespace, own := range byNamespace {
		most[namespace] = len(own)
	}
	capOf := func(l *limit) (fit int) {
		var covered []*pod
		for namespace := range l.sure {
			covered = append(covered, byNamespace[namespace]...)
		}
		if fit = e.mostAdmitted(l, covered); len(covered) > 0 && len(covered)-fit > mostExcluded {
			tightest, mostExcluded = l, len(covered)-fit
		}
		return fit
	}
	for _, l := range e.limits {
		if most[l.namespace] > 0 {
			most[l.namespace] = min(most[l.namespace], capOf(l))
		}
	}
	for _, n := range most {
		count += n
	}
	// Cluster quotas may overlap, so each takes off only what no other has.
	cut := sets.New[string]()
	for _, l := range e.limits {
		if l.namespace != "" || l.queue != "" || cut.HasAny(l.sure.UnsortedList()...) {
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
	for key, free := range e.freeIn(l) {
		costs := make([]int64, len(waiting))
		for i, p := range waiting {
			costs[i] = e.charge(l, p, key)
		}
		slices.Sort(costs)
		for i, cost := range costs {
			if free = plus(free, -cost); cost > 0 && free < 0 {
				most = min(most, i)
				break
			}
		}
	}
	return most
}

// freeIn is, for each key that limits pods, the most quota that can be left after the bound pods.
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
		for namespace := range l.sure {
			for p := range e.podsIn[namespace] {
				if e.held(p) {
					left = plus(left, -e.charge(l, p, key))
				}
			}
		}
		free[key] = left
	}
	return free
}

// mostNodes is an upper bound for first-fit bin packing, which adds a node only when each
// earlier one holds at least as many pods as would fit if all were the largest.
func (e *evidence) mostNodes(group *nodegroup.Spec, waiting []*pod, count, placed int) int {
	perNode := e.leastPerNode(group, waiting)
	return (max(count-placed, 0) + max(perNode, 1) - 1) / max(perNode, 1)
}

// roomOnTheWay is how many of the pods the nodes of earlier grants surely hold.
func (a *Auditor) roomOnTheWay(group *nodegroup.Spec, g *grant, waiting []*pod, e *evidence) (room int) {
	perNode := map[*nodegroup.Spec]int{}
	for name, n := range a.recent {
		starting := n.ready.IsZero() || n.ready.After(e.quotaTime.to)
		if n.spec == nil || !starting || n.controllerFailed || !n.left.IsZero() || !e.before(n, g) ||
			g.Time.Sub(n.granted) > time.Minute || a.taken.Has(name) {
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
				perNode[n.spec] = e.leastPerNode(n.spec, waiting)
			}
		}
		room += perNode[n.spec]
	}
	return room
}
