package quotaguard

import (
	"fmt"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
)

// demand sorts the pending pods into those that justify nodes and those that do not. It caches answers as it is
// used, so it is not safe for concurrent use.
//
// The demand rule has four steps:
//  1. Select the pods that a new or fresh node would help.
//  2. Admit them to their quotas and queues, in queue order.
//  3. Place the admitted pods on the fresh nodes, and then on the group's settled nodes.
//  4. Bin-pack the rest onto new nodes of the group.
//
// newDemand takes the steps up to the fresh nodes, which are the same for all groups. nodesNeeded takes the rest.
type demand struct {
	input    *input
	ceilings *ceilings
	capacity *capacity
	pods     *pendingPods
	// groups is indexed like tenancy.groups.
	groups   []*scalingGroup
	feasible *feasibilityIndex

	// overQuota holds the pods that would pass a limit. Of a namespace's identical replicas it holds only the first.
	overQuota []*candidate
	// afterFresh is the simulation with the eligible pods on the fresh nodes.
	afterFresh *placement.Simulation
	// unplaced holds the eligible pods that no fresh node has room for, and unplacedIn the same by namespace.
	unplaced   []*placement.PendingPod
	unplacedIn map[*namespace][]*placement.PendingPod
	namespaces map[string]*namespace
}

// scalingGroup is a group with the results of the earlier phases for it.
type scalingGroup struct {
	*group
	ceiling  *groupCeiling
	capacity *groupCapacity
	// namespaces holds those that its tenant's pods can be in.
	namespaces sets.Set[string]
}

// isTenantOf reports whether a pod belongs to the group's tenant.
func (g *scalingGroup) isTenantOf(pod *candidate) bool {
	// Kueue does not say which queue a ProvisioningRequest of its own is for, so its namespace decides.
	isQueueUnknown := len(pod.queues) == 0 && pod.isInjected()
	if q := g.tenant.queue; q != nil && !isQueueUnknown {
		return slices.Contains(pod.queues, q.Queue)
	}
	return g.namespaces.Has(pod.Namespace)
}

// growsFor reports whether the group may add a node for a pod. A dedicated group under the demand rule grows only
// for its tenant's pods.
func (g *scalingGroup) growsFor(pod *candidate) bool {
	return !g.ceiling.byDemand || !g.Dedicated() || g.isTenantOf(pod)
}

// newDemand applies the steps of the demand rule that all groups share. It takes over pods, in which it records its
// decisions, and a, which it charges for the admitted pods.
func newDemand(m *measurement, room *capacity, pods *pendingPods, a *admission) *demand {
	d := &demand{
		input:      m.input,
		ceilings:   m.ceilings,
		capacity:   room,
		pods:       pods,
		unplacedIn: map[*namespace][]*placement.PendingPod{},
		namespaces: m.tenancy.namespaces,
	}
	for i, g := range m.tenancy.groups {
		d.groups = append(d.groups, &scalingGroup{
			group:      g,
			ceiling:    m.ceilings.groups[i],
			capacity:   &room.groups[i],
			namespaces: m.footprints.queues.members.namespacesOf(g.tenant),
		})
	}
	d.feasible = newFeasibilityIndex(pods, d.groups)

	rejectProposed(m, pods)
	d.resolveClaims()
	d.findGangs(m.tenancy, m.footprints.queues.placedMembers)
	selected, dropped := d.selectPods()
	eligible := d.admitPods(a, selected, dropped)
	for _, r := range pods.requests {
		d.admitRequest(a, r)
	}

	// The room of a provisioned request is taken before any real pod's, and other requests come last.
	d.afterFresh = pods.initial.Fork()
	d.placeInjectedPods(true)
	d.unplaced = d.placeOnFreshNodes(eligible)
	d.placeInjectedPods(false)
	for _, pod := range d.unplaced {
		ns := pods.of(pod).namespace
		d.unplacedIn[ns] = append(d.unplacedIn[ns], pod)
	}
	return d
}

// selectPods is step 1. It drops the pods that no new or fresh node would help.
func (d *demand) selectPods() (selected, dropped []*candidate) {
	anyGroupHelps := func(pod *candidate, fits func(*placement.PendingPod, *placement.Node) bool) bool {
		return slices.ContainsFunc(d.feasibleGroups(pod), func(g *scalingGroup) bool {
			canGrow := g.ceiling.allowed.nodes > 0 && g.ceiling.size < g.MaxSize && g.growsFor(pod)
			offersRoom := canGrow || len(g.capacity.fresh) > 0
			return offersRoom && (pod.pending.IsPlain() || fits(pod.pending, g.capacity.newNode))
		})
	}
	// A pod that has an affinity to another pending pod may still prove unschedulable, so it is admitted later.
	var dependent []*candidate
	selected = make([]*candidate, 0, len(d.pods.active))
	for _, pod := range d.pods.real() {
		switch {
		case pod.obstacle != "":
			dropped = append(dropped, pod)
		case anyGroupHelps(pod, d.pods.initial.Fits):
			selected = append(selected, pod)
		case pod.pending.AwaitsPods() && anyGroupHelps(pod, d.pods.initial.CouldFit):
			dependent = append(dependent, pod)
		default:
			dropped = append(dropped, pod)
		}
	}
	return append(selected, dependent...), dropped
}

// feasibleGroups lists the groups whose new node suits a pod's size, selectors and tolerations.
func (d *demand) feasibleGroups(pod *candidate) []*scalingGroup { return d.feasible.groupsFor(pod) }

// couldFit reports whether a pod would fit a group's new node, if the pods that it has an affinity to were placed.
func (d *demand) couldFit(pod *candidate, g *scalingGroup) bool {
	return d.pods.initial.CouldFit(pod.pending, g.capacity.newNode)
}

// admitPods is step 2. It returns, in queue order, the selected pods that are within every limit.
func (d *demand) admitPods(a *admission, selected, dropped []*candidate) (eligible []*placement.PendingPod) {
	type replicas struct {
		namespace *namespace
		class     *podClass
	}
	listed := sets.New[replicas]()
	admit := func(pod *candidate) bool {
		a.admitWithGang(pod)
		if pod.over == nil {
			return true
		}
		// Replicas that are not plain may differ in their volumes, so each is listed.
		if key := (replicas{pod.namespace, pod.class}); !listed.Has(key) || !pod.pending.IsPlain() {
			d.overQuota = append(d.overQuota, pod)
			listed.Insert(key)
		}
		return false
	}
	for _, pod := range selected {
		pod.eligible = admit(pod) && pod.rejection == ""
	}
	// A deferred pod justifies no node, but the scheduler may give it one.
	for _, pod := range d.pods.deferred {
		if pod.obstacle == "" && len(d.feasibleGroups(pod)) > 0 {
			admit(pod)
		}
	}
	// The dropped pods are admitted only to say why they wait. They come last, so as not to use up any quota.
	for _, pod := range dropped {
		a.admitWithGang(pod)
	}
	eligible = make([]*placement.PendingPod, 0, len(selected))
	for _, pod := range d.pods.active {
		if pod.eligible {
			eligible = append(eligible, pod.pending)
		}
	}
	return eligible
}

// placeOnFreshNodes is the part of step 3 that all groups share. It returns the pods that got no node.
func (d *demand) placeOnFreshNodes(pods []*placement.PendingPod) []*placement.PendingPod {
	place := func(pods []*placement.PendingPod, nodes []*nodeCapacity) []*placement.PendingPod {
		placed := func(pod *placement.PendingPod, i int) { d.pods.of(pod).freshNode = nodes[i] }
		return d.afterFresh.NewPacker(placementsOf(nodes)...).PlaceAll(pods, nil, placed)
	}
	var fresh []*nodeCapacity
	for _, g := range d.groups {
		fresh = append(fresh, g.capacity.fresh...)
		// A tenant's pods come first on the nodes that were added for them.
		if g.Dedicated() && g.ceiling.byDemand && len(g.capacity.fresh) > 0 {
			place(d.pods.filter(pods, g.growsFor), g.capacity.fresh)
			pods = d.pods.filter(pods, func(pod *candidate) bool { return pod.freshNode == nil })
		}
	}
	return slices.Clip(place(pods, fresh))
}

// unplacedFor lists, in queue order, the pods that can justify a node of a group.
func (d *demand) unplacedFor(g *scalingGroup) []*placement.PendingPod {
	pods := d.unplaced
	if g.tenant.queue != nil {
		pods = d.pods.filter(pods, g.isTenantOf)
	} else if g.Dedicated() {
		pods = nil
		for name := range g.namespaces {
			pods = append(pods, d.unplacedIn[d.namespaces[name]]...)
		}
		slices.SortFunc(pods, func(a, b *placement.PendingPod) int { return a.Index - b.Index })
	}
	if len(d.input.History.attempts) > 0 && len(d.rivalsFor(g)) > 0 {
		pods = d.pods.filter(pods, func(pod *candidate) bool { return !d.hasUsedItsAttempts(pod.Pod) })
	}
	return pods
}

// placeOnSettledNodes is the rest of step 3. It returns the pods that the group's settled nodes have no room for,
// and the simulation in which the others have been placed.
func (d *demand) placeOnSettledNodes(
	g *scalingGroup, pods []*placement.PendingPod,
) (*placement.Simulation, []*placement.PendingPod) {
	s := d.afterFresh.Fork()
	settled := g.capacity.settled
	return s, s.NewPacker(placementsOf(settled)...).PlaceAll(pods, d.allowedSettledNodes(settled), nil)
}

// allowedSettledNodes says which settled nodes count as room for a pod that is not plain. The scheduler may have
// rejected such a pod for a cause that the guard cannot see, so a busy node that it has tried does not count.
func (d *demand) allowedSettledNodes(settled []*nodeCapacity) placement.AllowedNodes {
	var all, empty []int
	var lastOrdered time.Time
	for i, n := range settled {
		all = append(all, i)
		if n.empty {
			empty = append(empty, i)
		}
		if n.instance.Ordered.After(lastOrdered) {
			lastOrdered = n.instance.Ordered
		}
	}
	return func(pending *placement.PendingPod) []int {
		pod := d.pods.of(pending)
		switch {
		case !pod.exists() || !pod.status.Unschedulable:
			return all
		case !lastOrdered.After(pod.status.since):
			return empty
		}
		// A node that was ordered after the pod became unschedulable counts as room for it, so that the pod cannot
		// cause scale-ups without end. The exception is a node on which a similar pod runs: that kind of node works,
		// and this one is just full.
		return slices.DeleteFunc(slices.Clone(all), func(i int) bool {
			n := settled[i]
			orderedLater := n.instance.Ordered.After(pod.status.since)
			wasItsExtraNode := orderedLater && !slices.ContainsFunc(n.pods.All(), pending.CompetesWith)
			return !n.empty && !wasItsExtraNode
		})
	}
}

// nodesNeeded takes steps 3 and 4 for a group, and returns how many new nodes its pods need, up to maxNodes.
func (d *demand) nodesNeeded(g *scalingGroup, maxNodes int) int {
	pods := d.unplacedFor(g)
	if len(pods) == 0 {
		return 0
	}
	s, left := d.placeOnSettledNodes(g, pods)
	return s.NodesNeeded(g.capacity.newNode, left, maxNodes)
}

// assignNewNodes is like nodesNeeded, but has no limit, takes only the pods that keep accepts, and calls placed with
// the number of each pod's new node.
func (d *demand) assignNewNodes(g *scalingGroup, keep func(*candidate) bool, placed func(pod *Pod, node int)) int {
	pods := d.pods.filter(d.unplacedFor(g), keep)
	if len(pods) == 0 {
		return 0
	}
	s, left := d.placeOnSettledNodes(g, pods)
	return s.Estimate(g.capacity.newNode, left, math.MaxInt, func(pod *placement.PendingPod, node int) {
		placed(d.pods.of(pod).Pod, node)
	}).Len()
}

// allowance returns what the demand rule allows a group whose pods need so many new nodes. A group may always grow to
// its minSize.
func (d *demand) allowance(g *scalingGroup, needed int) allowance {
	if needed > 0 {
		needed = max(needed, g.ceiling.smallestScaleUp())
	}
	if short := g.MinSize - g.ceiling.size; short > needed {
		detail := fmt.Sprintf("demand: only growth to minSize %d", g.MinSize)
		return allowance{short, Limit{Rule: Demand, Detail: detail}}
	}
	allowed := allowance{needed, Limit{Rule: Demand, Detail: "demand: no pending pod needs another node"}}
	if needed > 0 {
		allowed.limit.Detail = "demand: pending pods need no more"
	}
	for _, pod := range d.overQuota {
		if g.growsFor(pod) && d.couldFit(pod, g) {
			allowed.limit = Limit{Rule: Demand, Footprint: *pod.over, Detail: "demand: further pods are over quota"}
			break
		}
	}
	return allowed
}

// justifiesNodeOf returns a function that reports whether a pod is among those that nodesNeeded packs for a group.
// A group that is not under the demand rule may grow for any pod.
func (d *demand) justifiesNodeOf(g *scalingGroup) func(*candidate) bool {
	if !g.ceiling.byDemand {
		return func(*candidate) bool { return true }
	}
	justifies := make([]bool, len(d.pods.active))
	_, left := d.placeOnSettledNodes(g, d.unplacedFor(g))
	for _, pod := range left {
		justifies[pod.Index] = true
	}
	return func(pod *candidate) bool { return justifies[pod.pending.Index] }
}
