package quotaguard

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

// forecast simulates where the pending pods will go, across all groups at once, to say why each waits. It continues
// from the placement that gave the headrooms, so the two agree.
type forecast struct {
	demand  *demand
	scaleUp *scaleUp
	// headrooms is indexed like tenancy.groups.
	headrooms             []int
	fresh, settled, stuck nodeList
	// anyGrew is set once any group has added a node.
	anyGrew bool
}

// nodeList is some nodes of all groups, with the pods that the forecast has put on them.
type nodeList struct {
	nodes   []*nodeCapacity
	packer  *placement.Packer
	allowed placement.AllowedNodes
}

// place puts a pod on one of the nodes, and returns that node, or nil if none has room.
func (l nodeList) place(pod *candidate) *nodeCapacity {
	if i, ok := l.packer.Place(pod.pending, l.allowed); ok {
		return l.nodes[i]
	}
	return nil
}

func newForecast(d *demand, headrooms []int) *forecast {
	f := &forecast{demand: d, scaleUp: newScaleUp(d), headrooms: headrooms}
	for _, g := range d.capacity.groups {
		f.fresh.nodes = append(f.fresh.nodes, g.fresh...)
		f.settled.nodes = append(f.settled.nodes, g.settled...)
		f.stuck.nodes = append(f.stuck.nodes, g.stuck...)
	}
	for _, list := range []*nodeList{&f.fresh, &f.settled, &f.stuck} {
		list.packer = f.scaleUp.simulation.NewPacker(placementsOf(list.nodes)...)
	}
	f.settled.allowed = d.allowedSettledNodes(f.settled.nodes)
	return f
}

// waits says why each active pod waits. The pods within their limits get the room first.
func (f *forecast) waits() []Wait {
	var within, over []*candidate
	for _, pod := range f.demand.pods.active {
		if pod.over == nil {
			within = append(within, pod)
		} else {
			over = append(over, pod)
		}
	}
	waits := f.waitsOf(within)
	return append(waits, f.waitsOf(over)...)
}

// waitsOf places some pods, and says why each waits. It leaves out those that need not wait.
func (f *forecast) waitsOf(pods []*candidate) (waits []Wait) {
	found := make([]*Wait, len(f.demand.pods.active))
	var failed []*placement.PendingPod
	for _, pod := range pods {
		found[pod.pending.Index] = f.place(pod, false)
		if found[pod.pending.Index] == nil {
			failed = append(failed, pod.pending)
		}
	}
	placement.Retry(failed, func(pod *placement.PendingPod) bool {
		found[pod.Index] = f.place(f.demand.pods.of(pod), f.anyGrew)
		return found[pod.Index] != nil
	})
	for _, pod := range pods {
		wait := found[pod.pending.Index]
		if wait == nil {
			wait = new(f.whyNoNode(pod))
		}
		if wait.Reason != "" {
			wait.Pod = pod.Pod
			waits = append(waits, *wait)
		}
	}
	return waits
}

// place finds a node for a pod, or a cause that no node would mend, and returns the pod's Wait. That has no Reason if
// the pod need not wait, and is nil if no node can be had.
//
// If withoutHeadroom is set, a group with no headroom may take the pod too. The nodes that other groups add can give
// it some, as when the pod spreads over zones.
func (f *forecast) place(pod *candidate, withoutHeadroom bool) *Wait {
	switch {
	case pod.served:
		return &Wait{}
	case pod.rejection != "":
		return new(pod.rejectedWait())
	case pod.over != nil && (pod.heldBack || !pod.exists()):
		// Its claim, its queue or its request is refused, so no node would help.
		return new(pod.overQuotaWait())
	case pod.obstacle != "":
		return &Wait{Reason: FitsNoGroup, Detail: pod.obstacle}
	}
	n := pod.freshNode
	if n == nil {
		n = f.fresh.place(pod)
	}
	if n != nil && pod.Proposed && !n.starting {
		return &Wait{}
	}
	if n != nil {
		detail := "a new node of group " + n.owner.group.Name + " has room for it"
		return &Wait{Reason: NodeOnItsWay, Detail: detail, Granted: true}
	}
	if pod.Proposed && f.settled.place(pod) != nil {
		return &Wait{}
	}
	if n := f.stuck.place(pod); n != nil {
		detail := "a node of group " + n.owner.group.Name + " does not start: " + n.failure
		return &Wait{Reason: StuckStarting, Detail: detail}
	}
	// The demand rule has already considered the settled nodes of the groups that are under it.
	if wait := f.placeOnNewNode(pod, withoutHeadroom, true); wait != nil {
		return wait
	}
	if n := f.settled.place(pod); n != nil {
		return new(leftUnscheduled(n.owner.group))
	}
	return f.placeOnNewNode(pod, withoutHeadroom, false)
}

// leftUnscheduled is the Wait of a pod that the scheduler does not bind although a node seems to have room.
func leftUnscheduled(g *group) Wait {
	const rest = " has room, yet the scheduler has not put it there, so another would not help"
	return Wait{Reason: FitsNoGroup, Detail: "a node of group " + g.Name + rest}
}

// placeOnNewNode puts a pod on a node that a group adds, or returns nil. It tries the groups under the demand rule
// if byDemand is set, and otherwise the others.
func (f *forecast) placeOnNewNode(pod *candidate, withoutHeadroom, byDemand bool) *Wait {
	for _, g := range f.demand.feasibleGroups(pod) {
		hasHeadroom := f.headrooms[g.index] > 0
		if g.ceiling.byDemand != byDemand || (!hasHeadroom && !withoutHeadroom) {
			continue
		}
		if !g.growsFor(pod) || !f.scaleUp.of(g).isJustifiedBy(pod) {
			continue
		}
		if !f.scaleUp.placeOnAdded(pod, g) && !f.scaleUp.placeOnNew(pod, g) {
			continue
		}
		f.anyGrew = true
		detail := "group " + g.Name + " may add a node for it"
		if !hasHeadroom {
			detail += ", once other pods have theirs"
		}
		return &Wait{Reason: NodeOnItsWay, Detail: detail, Group: g.Name}
	}
	return nil
}

// whyNoNode says why no group adds a node for a pod. It gives the first feasible group's reason, unless a ceiling
// stops another.
func (f *forecast) whyNoNode(pod *candidate) Wait {
	var best Wait
	for _, g := range f.demand.feasibleGroups(pod) {
		if !pod.pending.IsPlain() && !f.scaleUp.simulation.Fits(pod.pending, g.capacity.newNode) {
			continue
		}
		if wait := f.whyNotIn(g, pod); best.Reason == "" || wait.Reason.IsCeiling() {
			best = wait
		}
		if best.Reason.IsCeiling() {
			break
		}
	}
	if best.Reason == "" {
		return Wait{Reason: FitsNoGroup, Detail: f.whyNoFit(pod)}
	}
	return best
}

// whyNotIn says why a group adds no node for a pod, although its new node would fit the pod.
func (f *forecast) whyNotIn(g *scalingGroup, pod *candidate) Wait {
	switch {
	case !g.growsFor(pod):
		return Wait{Reason: FitsNoGroup, Detail: "group " + g.Name + " grows only for the pods of " + g.Tenant.Name()}
	case g.ceiling.byDemand && pod.over != nil:
		return pod.overQuotaWait()
	case f.scaleUp.whatStops(g) != nil:
		return *f.scaleUp.whatStops(g)
	case f.demand.hasUsedItsAttempts(pod.Pod):
		detail := "pods over their quota fit group " + g.Name + ", and it has had its nodes for these 15 minutes"
		return Wait{Reason: NodeTaken, Detail: detail}
	case pod.eligible && !f.scaleUp.of(g).isJustifiedBy(pod):
		return leftUnscheduled(g.group)
	}
	return Wait{Reason: FitsNoGroup, Detail: "it fits group " + g.Name + " only once other pods have been placed"}
}

// How close a group comes to fitting a pod, by the filter that rejects it. A later filter means a closer fit.
const (
	failsSelector    = 0
	failsTaint       = 2
	failsResources   = 3
	failsOtherFilter = 6
	// ownGroupBonus is added for a group that is dedicated to the pod's tenant.
	ownGroupBonus = 2
)

// whyNoFit says why a pod does not fit the group that comes closest.
func (f *forecast) whyNoFit(pod *candidate) string {
	why, closest := "there is no group", -1
	for _, g := range f.demand.groups {
		text, closeness := describeMismatch(f.scaleUp.simulation.Explain(pod.pending, g.capacity.newNode), g.Name, pod)
		if g.isTenantOf(pod) {
			closeness += ownGroupBonus
		}
		if closeness > closest {
			why, closest = text, closeness
		}
	}
	return why
}

func describeMismatch(mismatch *placement.Mismatch, group string, pod *candidate) (text string, closeness int) {
	switch {
	case mismatch.Unselected:
		return "its node selector or affinity does not match group " + group, failsSelector
	case mismatch.Taint != nil:
		text = fmt.Sprintf("it does not tolerate the taint %s of group %s", mismatch.Taint.ToString(), group)
		key := mismatch.Taint.Key
		requestsIt := isDevice(key) && pod.class.Requests[corev1.ResourceName(key)] > 0
		if requestsIt && mismatch.Taint.Effect == corev1.TaintEffectNoSchedule {
			text += "; GKE, EKS and AKS would add that toleration, which extendedResourceToleration: true simulates"
		}
		return text, failsTaint
	case mismatch.Resource != "":
		return fmt.Sprintf("it needs %s %s, and a new node of group %s has %s free",
			mismatch.Requested, mismatch.Resource, group, mismatch.Free), failsResources
	}
	return fmt.Sprintf("the scheduler would say that a new node of group %s %s", group, mismatch.Filter),
		failsOtherFilter
}
