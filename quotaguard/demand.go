package quotaguard

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
)

// demand is the cluster's pending pods, sorted into those that justify nodes and
// those that do not. It fills tables as it is asked, so it is not safe for concurrent use.
type demand struct {
	*cluster
	// eligible holds the pending pods that could get a node and are within every quota.
	eligible []*placement.PendingPod
	// overQuota holds the pods that are over one, but only one of a namespace's replicas.
	overQuota []*candidate
	// unplaced holds the eligible pods that no fresh node has room for.
	unplaced []*placement.PendingPod
	// afterFresh has the eligible pods on the fresh nodes.
	afterFresh *placement.Simulation
}

// needsDemand reports whether the demand rule applies to a group.
func (c *cluster) needsDemand(g *group) bool {
	switch {
	case c.Unguarded:
		return false
	case !g.Dedicated():
		return c.limitsPods
	}
	quotas := g.quotas
	if g.queue != nil {
		quotas = c.covering(g.podNamespaces())
	}
	for _, q := range quotas {
		if q.refusesAll() {
			return true
		}
		for name := range q.bounds {
			size := g.template.Status.Allocatable[name]
			if (!size.IsZero() || g.cost[name] > 0) && !slices.Contains(g.owners, q) {
				return true
			}
		}
	}
	return c.hasForeignQueue(g)
}

// has reports whether a pod is the tenant's.
func (t *tenant) has(pod *candidate) bool {
	// Kueue does not say which queue a ProvisioningRequest of its own is for.
	if t.queue != nil && len(pod.queues) == 0 && pod.isImagined() {
		return t.queue.namespaces.Has(pod.Namespace)
	}
	if t.queue != nil {
		return slices.Contains(pod.queues, t.queue.Queue)
	}
	return t.namespaces.Has(pod.Namespace)
}

// growsFor is false for a group that counts only another tenant's pods.
func (g *group) growsFor(pod *candidate) bool {
	return !g.byDemand || !g.Dedicated() || g.has(pod)
}

// newDemand takes the steps of the demand rule that are the same for all groups. newNodes takes the rest.
func newDemand(c *cluster) *demand {
	if c.initial == nil {
		c.collectPending()
	}
	if c.admission == nil {
		c.admission = newAdmission(c)
	}
	d := &demand{cluster: c}
	d.rejectProposed()
	d.findGangs()
	selected, dropped := d.selectPods()
	d.admitPods(selected, dropped)
	d.admitRequests()
	d.afterFresh = d.initial.Fork()
	d.useRoomForRequests(true)
	d.useFreshNodes()
	d.useRoomForRequests(false)
	for _, pod := range d.unplaced {
		if ns := d.pending[pod.Index].namespace; ns != nil {
			ns.unplaced = append(ns.unplaced, pod)
		}
	}
	return d
}

// selectPods is step 1. It drops the pods that no new or fresh node would help.
func (d *demand) selectPods() (selected, dropped []*candidate) {
	anyOpenGroup := func(pod *candidate, fits func(*placement.PendingPod, *placement.Node) bool) bool {
		return slices.ContainsFunc(d.groupsWithRoom(pod), func(g *group) bool {
			canGrow := g.ceiling.nodes > 0 && g.size < g.MaxSize && g.growsFor(pod)
			return (canGrow || len(g.fresh) > 0) && (pod.pending.IsPlain() || fits(pod.pending, g.newNode))
		})
	}
	// A pod that needs another pending pod may still prove hopeless, so its turn comes later.
	var dependent []*candidate
	selected = make([]*candidate, 0, len(d.pending))
	for _, pod := range d.real() {
		switch {
		case pod.obstacle != "":
			dropped = append(dropped, pod)
		case anyOpenGroup(pod, d.initial.Fits):
			selected = append(selected, pod)
		case pod.pending.AwaitsPods() && anyOpenGroup(pod, d.initial.CouldFit):
			dependent = append(dependent, pod)
		default:
			dropped = append(dropped, pod)
		}
	}
	return append(selected, dependent...), dropped
}

// groupsWithRoom lists the groups whose new node suits a pod's size, selectors and tolerations.
func (d *demand) groupsWithRoom(pod *candidate) []*group {
	return d.withRoom.groupsFor(pod)
}

func (d *demand) couldFit(pod *candidate, g *group) bool {
	return d.initial.CouldFit(pod.pending, g.newNode)
}

// admitPods is step 2. It replays quota admission on top of the bound pods.
func (d *demand) admitPods(selected, dropped []*candidate) {
	type replicas struct {
		namespace *namespace
		shape     *shape
	}
	seen := sets.New[replicas]()
	admit := func(pod *candidate) bool {
		d.admission.admitInTurn(pod)
		if pod.over == nil {
			return true
		}
		// Replicas that are not plain may differ in their volumes.
		if key := (replicas{pod.namespace, pod.shape}); !seen.Has(key) || !pod.pending.IsPlain() {
			d.overQuota = append(d.overQuota, pod)
			seen.Insert(key)
		}
		return false
	}
	for _, pod := range selected {
		pod.eligible = admit(pod) && pod.rejection == ""
	}
	// These earn no node, but may take one.
	for _, pod := range d.deferred {
		if pod.obstacle == "" && len(d.groupsWithRoom(pod)) > 0 {
			admit(pod)
		}
	}
	// These come last, so as not to use up their tenant's turn, and only to say why they wait.
	for _, pod := range dropped {
		d.admission.admitInTurn(pod)
	}
	d.eligible = make([]*placement.PendingPod, 0, len(selected))
	for _, pod := range d.pending {
		if pod.eligible {
			d.eligible = append(d.eligible, pod.pending)
		}
	}
}

// useFreshNodes is the part of step 3 that all groups share.
func (d *demand) useFreshNodes() {
	place := func(pods []*placement.PendingPod, nodes []*node) []*placement.PendingPod {
		packer := d.afterFresh.NewPacker(placementsOf(nodes)...)
		placed := func(pod *placement.PendingPod, i int) { d.pending[pod.Index].freshNode = nodes[i] }
		return packer.PlaceAll(pods, nil, placed)
	}
	d.unplaced = d.eligible
	var fresh []*node
	for _, g := range d.groups {
		fresh = append(fresh, g.fresh...)
		// A tenant's pods have the first claim on the nodes that were added for them.
		if g.Dedicated() && g.byDemand && len(g.fresh) > 0 {
			place(d.those(d.unplaced, g.growsFor), g.fresh)
			d.unplaced = d.those(d.unplaced, func(pod *candidate) bool { return pod.freshNode == nil })
		}
	}
	d.unplaced = slices.Clip(place(d.unplaced, fresh))
}

// those returns the pods that keep accepts, in a new slice.
func (d *demand) those(pods []*placement.PendingPod, keep func(*candidate) bool) (kept []*placement.PendingPod) {
	for _, pod := range pods {
		if keep(d.pending[pod.Index]) {
			kept = append(kept, pod)
		}
	}
	return kept
}

// unplacedFor lists, in their turn, the pods that can justify a node of a group.
func (d *demand) unplacedFor(g *group) []*placement.PendingPod {
	pods := d.unplaced
	if g.queue != nil {
		pods = d.those(pods, g.has)
	} else if g.Dedicated() {
		pods = nil
		for name := range g.namespaces {
			pods = append(pods, d.namespaces[name].unplaced...)
		}
		slices.SortFunc(pods, func(a, b *placement.PendingPod) int { return a.Index - b.Index })
	}
	if len(d.History.attempts) > 0 && d.isContested(g) {
		pods = d.those(pods, func(pod *candidate) bool { return !d.hasHadItsNodes(pod.Pod) })
	}
	return pods
}

// useSettledNodes is the rest of step 3. It returns the pods that the group's other nodes have no room for.
func (d *demand) useSettledNodes(
	s *placement.Simulation, g *group, pods []*placement.PendingPod,
) []*placement.PendingPod {
	return s.NewPacker(placementsOf(g.settled)...).PlaceAll(pods, d.byEvidence(g.settled), nil)
}

// byEvidence keeps a pod that is not plain off the settled nodes that the scheduler
// has turned it away from. The cause may be one that the guard cannot see.
func (d *demand) byEvidence(settled []*node) placement.AllowedNodes {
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
		pod := d.pending[pending.Index]
		switch {
		case !pod.exists() || !pod.status.Unschedulable:
			return all
		case !lastOrdered.After(pod.status.since):
			return empty
		}
		// A node that came too late for that was its one more try. But if a pod
		// that needs the same runs there, such a node does help, and this one is merely full.
		return slices.DeleteFunc(slices.Clone(all), func(i int) bool {
			n := settled[i]
			cameLater := n.instance.Ordered.After(pod.status.since)
			isLastTry := cameLater && !slices.ContainsFunc(n.pods.All(), pending.CompetesWith)
			return !n.empty && !isLastTry
		})
	}
}

// packNewNodes is step 4.
func (d *demand) packNewNodes(
	s *placement.Simulation, g *group, pods []*placement.PendingPod, most int, placed func(pod *Pod, node int),
) int {
	if placed == nil {
		return s.NodesNeeded(g.newNode, pods, most)
	}
	return s.Estimate(g.newNode, pods, most, func(pod *placement.PendingPod, node int) {
		placed(d.pending[pod.Index].Pod, node)
	}).Len()
}

// newNodes returns how many new nodes a group's pods need, less those that skip
// picks. It stops at most. placed, if set, hears which new node each pod gets.
func (d *demand) newNodes(g *group, most int, skip func(*Pod) bool, placed func(pod *Pod, node int)) int {
	pods := d.unplacedFor(g)
	if skip != nil {
		pods = d.those(pods, func(pod *candidate) bool { return !skip(pod.Pod) })
	}
	if len(pods) == 0 {
		return 0
	}
	s := d.afterFresh.Fork()
	return d.packNewNodes(s, g, d.useSettledNodes(s, g, pods), most, placed)
}

// allowance is what the demand rule allows a group whose pods need so many nodes.
func (d *demand) allowance(g *group, needed int) allowance {
	if short := g.MinSize - g.size; short > needed {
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

// wants says, for one group, whether a pod counts towards its new nodes.
type wants func(*candidate) bool

// wantsOf agrees with newNodes for a group under the demand rule. Any other group may grow for any pod.
func (d *demand) wantsOf(g *group) wants {
	if !g.byDemand {
		return func(*candidate) bool { return true }
	}
	wanted := make([]bool, len(d.pending))
	for _, pod := range d.useSettledNodes(d.afterFresh.Fork(), g, d.unplacedFor(g)) {
		wanted[pod.Index] = true
	}
	return func(pod *candidate) bool { return wanted[pod.pending.Index] }
}
