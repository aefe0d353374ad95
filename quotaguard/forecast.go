package quotaguard

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

// forecast simulates where pending pods will go, across all groups at once. It continues from the placement that
// gave the headrooms, so the two agree.
type forecast struct {
	*allotment
	fresh, settled, stuck nodeList
	// found holds each pod's Wait, by the pod's index. A proposed pod that need not wait has no Reason.
	found []*Wait
	// grew is set once any group has added a node.
	grew bool
}

type nodeList struct {
	nodes  []*node
	packer *placement.Packer
	accept placement.AllowedNodes
}

func (l nodeList) place(pod *candidate) *node {
	if i, ok := l.packer.Place(pod.pending, l.accept); ok {
		return l.nodes[i]
	}
	return nil
}

func newForecast(d *demand) *forecast {
	f := &forecast{allotment: newAllotment(d), found: make([]*Wait, len(d.pending))}
	for _, g := range d.groups {
		f.fresh.nodes = append(f.fresh.nodes, g.fresh...)
		f.settled.nodes = append(f.settled.nodes, g.settled...)
		f.stuck.nodes = append(f.stuck.nodes, g.stuck...)
	}
	for _, list := range []*nodeList{&f.fresh, &f.settled, &f.stuck} {
		list.packer = f.simulation.NewPacker(placementsOf(list.nodes)...)
	}
	f.settled.accept = d.byEvidence(f.settled.nodes)
	return f
}

func (f *forecast) waits() (waits []Wait) {
	// Pods within their quota get the room first.
	for _, isOver := range []bool{false, true} {
		var pods []*candidate
		var failed []*placement.PendingPod
		for _, pod := range f.pending {
			if (pod.over != nil) == isOver {
				pods = append(pods, pod)
				if !f.place(pod, false) {
					failed = append(failed, pod.pending)
				}
			}
		}
		placement.Retry(failed, func(pod *placement.PendingPod) bool { return f.place(f.pending[pod.Index], f.grew) })

		for _, pod := range pods {
			wait := f.found[pod.pending.Index]
			if wait == nil {
				wait = new(f.whyNoNode(pod))
			}
			if wait.Reason != "" {
				wait.Pod = pod.Pod
				waits = append(waits, *wait)
			}
		}
	}
	return waits
}

// place looks for a pod's Wait, and reports whether it found one. If later is set, a group with no headroom may
// take the pod too, since the nodes that other groups add can give it some.
func (f *forecast) place(pod *candidate, later bool) bool {
	f.found[pod.pending.Index] = f.findWait(pod, later)
	return f.found[pod.pending.Index] != nil
}

func (f *forecast) findWait(pod *candidate, later bool) *Wait {
	switch {
	case pod.served:
		return &Wait{}
	case pod.rejection != "":
		return new(pod.rejected())
	case pod.over != nil && (pod.heldBack || !pod.exists()):
		// Its claim, its queue or its request is refused, so no node would help.
		return new(pod.overQuota())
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
		detail := "a new node of group " + n.group.Name + " has room for it"
		return &Wait{Reason: NodeOnItsWay, Detail: detail, Granted: true}
	}
	if pod.Proposed && f.settled.place(pod) != nil {
		return &Wait{}
	}
	if n := f.stuck.place(pod); n != nil {
		return &Wait{Reason: StuckStarting, Detail: "a node of group " + n.group.Name + " does not start: " + n.failure}
	}
	// The demand rule has already weighed the settled nodes, group by group.
	if wait := f.grow(pod, later, true); wait != nil {
		return wait
	}
	if n := f.settled.place(pod); n != nil {
		return new(passedOver(n.group))
	}
	return f.grow(pod, later, false)
}

func passedOver(g *group) Wait {
	const rest = " has room, yet the scheduler has not put it there, so another would not help"
	return Wait{Reason: FitsNoGroup, Detail: "a node of group " + g.Name + rest}
}

// grow puts a pod on a new node. byDemand picks the groups to try: those under the demand rule, or the others.
func (f *forecast) grow(pod *candidate, later, byDemand bool) *Wait {
	for _, g := range f.groupsWithRoom(pod) {
		if g.byDemand != byDemand || (g.headroom == 0 && !later) || !g.growsFor(pod) || !f.of(g).wants(pod) {
			continue
		}
		if !f.placeOnAdded(pod, g) && !f.placeOnNew(pod, g) {
			continue
		}
		f.grew = true
		if g.headroom == 0 {
			detail := "group " + g.Name + " may add a node for it, once other pods have theirs"
			return &Wait{Reason: NodeOnItsWay, Detail: detail, Group: g.Name}
		}
		return &Wait{Reason: NodeOnItsWay, Detail: "group " + g.Name + " may add a node for it", Group: g.Name}
	}
	return nil
}

// whyNoNode gives the first group's reason, unless a quota ceiling stops another.
func (f *forecast) whyNoNode(pod *candidate) Wait {
	var best Wait
	for _, g := range f.groupsWithRoom(pod) {
		if !pod.pending.IsPlain() && !f.simulation.Fits(pod.pending, g.newNode) {
			continue
		}
		if wait := f.whyNotIn(g, pod); best.Reason == "" || wait.Reason == QuotaCeiling {
			best = wait
		}
		if best.Reason == QuotaCeiling {
			break
		}
	}
	if best.Reason == "" {
		return Wait{Reason: FitsNoGroup, Detail: f.whyNoFit(pod)}
	}
	return best
}

// whyNotIn says why a group adds no node for a pod, although its new node would fit the pod.
func (f *forecast) whyNotIn(g *group, pod *candidate) Wait {
	switch {
	case !g.growsFor(pod):
		return Wait{Reason: FitsNoGroup, Detail: "group " + g.Name + " grows only for the pods of " + g.Tenant.Name()}
	case g.byDemand && pod.over != nil:
		return pod.overQuota()
	case f.whatStops(g) != nil:
		return *f.whatStops(g)
	case f.hasHadItsNodes(pod.Pod):
		detail := "pods over their quota fit group " + g.Name + ", and it has had its nodes for these 15 minutes"
		return Wait{Reason: NodeTaken, Detail: detail}
	case pod.eligible && !f.of(g).wants(pod):
		return passedOver(g)
	}
	return Wait{Reason: FitsNoGroup, Detail: "it fits group " + g.Name + " only once other pods have been placed"}
}

// whyNoFit describes the group that comes closest.
func (f *forecast) whyNoFit(pod *candidate) string {
	why, closest := "there is no group", -1
	for _, g := range f.demand.groups {
		text, closeness := describe(f.simulation.Explain(pod.pending, g.newNode), g, pod)
		if g.has(pod) {
			closeness += 2
		}
		if closeness > closest {
			why, closest = text, closeness
		}
	}
	return why
}

func describe(mismatch *placement.Mismatch, g *group, pod *candidate) (text string, closeness int) {
	switch {
	case mismatch.Unselected:
		return "its node selector or affinity does not match group " + g.Name, 0
	case mismatch.Taint != nil:
		text = fmt.Sprintf("it does not tolerate the taint %s of group %s", mismatch.Taint.ToString(), g.Name)
		if name := corev1.ResourceName(mismatch.Taint.Key); isDevice(string(name)) && pod.shape.Requests[name] > 0 &&
			mismatch.Taint.Effect == corev1.TaintEffectNoSchedule {
			text += "; GKE, EKS and AKS would add that toleration, which extendedResourceToleration: true plays"
		}
		return text, 2
	case mismatch.Resource != "":
		return fmt.Sprintf("it needs %s %s, and a new node of group %s has %s free",
			mismatch.Requested, mismatch.Resource, g.Name, mismatch.Free), 3
	}
	return fmt.Sprintf("the scheduler would say that a new node of group %s %s", g.Name, mismatch.Filter), 6
}
