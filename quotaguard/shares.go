package quotaguard

import (
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

// share is a group's part of the nodes that it and the groups similar to it may add together.
type share struct {
	nodes int
	// forPods is set if pods were waiting for any of those groups.
	forPods bool
	// unused is the group's entry in History.unused, if that still applies.
	unused unusedShare
}

// unusedShare records that cluster-autoscaler did not take a group's share. The group may be backed off, so the
// others are preferred next time.
type unusedShare struct {
	skipped bool
	// forPods is the share's forPods.
	forPods bool
	// stalled is set if cluster-autoscaler grew no other group either, so it was not just busy elsewhere.
	stalled bool
}

// divideShares returns, by name, the shares of the groups that cluster-autoscaler balances. It adds their headrooms
// up, so each may publish only a part of what they can add together. headrooms is indexed like tenancy.groups.
func divideShares(m *measurement, headrooms []int) map[string]share {
	shares := map[string]share{}
	if m.input.Unguarded {
		return shares
	}
	// cluster-autoscaler compares real nodes where it has seen some, and those may be of an earlier configuration.
	templates := make([]*corev1.Node, len(headrooms))
	sampled := make([]*corev1.Node, len(headrooms))
	for i, g := range m.inventory.groups {
		templates[i] = g.template
		sampled[i] = g.template
		if sample := m.samples.byGroup[i]; sample != nil {
			sampled[i] = sample.Node
		}
	}
	for _, similar := range m.input.options.SimilarSets(templates, sampled) {
		var members []*scalingGroup
		for _, i := range similar {
			if headrooms[i] > 0 {
				members = append(members, m.demand().groups[i])
			}
		}
		if len(members) > 0 {
			maps.Copy(shares, newShareDivision(m.demand(), members, headrooms).divide())
		}
	}
	return shares
}

// shareDivision hands out the nodes of one set of similar groups.
type shareDivision struct {
	scaleUp   *scaleUp
	members   []*scalingGroup
	headrooms []int
	// waiting holds the pods that have no node yet, and usableBy the members that each pod could use.
	waiting  []*candidate
	usableBy map[*candidate][]*scalingGroup
	unused   map[*scalingGroup]unusedShare
}

func newShareDivision(d *demand, members []*scalingGroup, headrooms []int) *shareDivision {
	v := &shareDivision{
		scaleUp:   newScaleUp(d),
		members:   members,
		headrooms: headrooms,
		usableBy:  map[*candidate][]*scalingGroup{},
		unused:    map[*scalingGroup]unusedShare{},
	}
	for _, pending := range d.unplaced {
		pod := d.pods.of(pending)
		for _, g := range members {
			if v.scaleUp.of(g).isJustifiedBy(pod) && d.couldFit(pod, g) {
				v.usableBy[pod] = append(v.usableBy[pod], g)
			}
		}
		if len(v.usableBy[pod]) > 0 {
			v.waiting = append(v.waiting, pod)
		}
	}

	// An unused share counts only while pods are waiting, or not waiting, as they were when it was offered.
	for _, g := range members {
		if unused := d.input.History.unused[g.Name]; unused.skipped && unused.forPods == (len(v.waiting) > 0) {
			v.unused[g] = unused
		}
	}
	// Once every group that the pods could use has been skipped, all are offered again.
	hasUntriedGroup := func(pod *candidate) bool { return slices.ContainsFunc(v.usableBy[pod], v.wasNotSkipped) }
	if !slices.ContainsFunc(members, v.wasNotSkipped) ||
		(len(v.waiting) > 0 && !slices.ContainsFunc(v.waiting, hasUntriedGroup)) {
		clear(v.unused)
	}
	return v
}

func (v *shareDivision) wasNotSkipped(g *scalingGroup) bool { return !v.unused[g].skipped }

// divide gives nodes first to the pods that only one group can serve, then to minSizes, then to the other pods, and
// hands out the rest. Each step prefers the groups whose last share cluster-autoscaler took.
func (v *shareDivision) divide() map[string]share {
	anyPod := func(*candidate) bool { return true }
	hasOneGroup := func(pod *candidate) bool { return len(v.usableBy[pod]) == 1 }
	anyGroup := func(*scalingGroup) bool { return true }
	notStalled := func(g *scalingGroup) bool { return !v.unused[g].stalled }

	v.servePods(hasOneGroup, notStalled)
	v.fillToMinSize(notStalled)
	v.servePods(anyPod, v.wasNotSkipped)
	v.servePods(anyPod, anyGroup)
	v.fillToMinSize(anyGroup)
	v.handOutRest(v.wasNotSkipped)
	v.handOutRest(anyGroup)

	shares := map[string]share{}
	for _, g := range v.members {
		shares[g.Name] = share{nodes: v.scaleUp.of(g).added, forPods: len(v.usableBy) > 0, unused: v.unused[g]}
	}
	return shares
}

func (v *shareDivision) canAdd(g *scalingGroup) bool {
	return v.scaleUp.of(g).added < v.headrooms[g.index] && v.scaleUp.whatStops(g) == nil && !v.wouldOverdraw(g)
}

// wouldOverdraw reports whether rounding up for one more node would get another member refused, should
// cluster-autoscaler ask for that one's share last.
func (v *shareDivision) wouldOverdraw(g *scalingGroup) bool {
	for _, charge := range g.ceiling.charges {
		if charge.limit.free(v.scaleUp.left, charge.cost) >= charge.cost {
			continue // the node needs no rounding up
		}
		for _, other := range v.members {
			isRefused := func(c nodeCharge) bool {
				return c.limit.isJointWith(charge.limit) && !v.couldBeLast(other, c, g)
			}
			if v.scaleUp.of(other).added > 0 && slices.ContainsFunc(other.ceiling.charges, isRefused) {
				return true
			}
		}
	}
	return false
}

// couldBeLast reports whether one of a group's limits would allow its last added node after all the other added
// nodes, and after one more node of the group next.
func (v *shareDivision) couldBeLast(g *scalingGroup, charge nodeCharge, next *scalingGroup) bool {
	left := v.scaleUp.demand.ceilings.balance.fork()
	for _, member := range v.members {
		nodes := v.scaleUp.of(member).added
		if member == next {
			nodes++
		}
		if member == g {
			nodes--
		}
		for _, joint := range member.ceiling.charges {
			if joint.limit.isJointWith(charge.limit) {
				left.spend(joint, nodes)
			}
		}
	}
	return left.allowsNode(charge)
}

// servePods finds nodes for the waiting pods that usePod accepts, in the groups that useGroup accepts.
func (v *shareDivision) servePods(usePod func(*candidate) bool, useGroup func(*scalingGroup) bool) {
	served := map[*candidate]bool{}
	place := func(pending *placement.PendingPod) bool {
		pod := v.scaleUp.demand.pods.of(pending)
		groups := slices.DeleteFunc(slices.Clone(v.usableBy[pod]), func(g *scalingGroup) bool { return !useGroup(g) })
		served[pod] = v.place(pod, groups)
		return served[pod]
	}
	var failed []*placement.PendingPod
	for _, pod := range v.waiting {
		if usePod(pod) && !place(pod.pending) {
			failed = append(failed, pod.pending)
		}
	}
	placement.Retry(failed, place)
	v.waiting = slices.DeleteFunc(v.waiting, func(pod *candidate) bool { return served[pod] })
}

// place puts a pod on a node that has been added already, or else adds one to the smallest of the groups.
func (v *shareDivision) place(pod *candidate, groups []*scalingGroup) (placed bool) {
	for _, g := range groups {
		if v.scaleUp.placeOnAdded(pod, g) {
			return true
		}
	}
	slices.SortStableFunc(groups, func(a, b *scalingGroup) int { return v.scaleUp.size(a) - v.scaleUp.size(b) })
	for _, g := range groups {
		if v.canAdd(g) && v.scaleUp.placeOnNew(pod, g) {
			return true
		}
	}
	return false
}

func (v *shareDivision) fillToMinSize(useGroup func(*scalingGroup) bool) {
	isBelowMinSize := func(g *scalingGroup) bool { return useGroup(g) && v.scaleUp.size(g) < g.MinSize }
	v.fillSmallest(isBelowMinSize, func(g *scalingGroup) {
		v.scaleUp.of(g).packer.AddNode(g.capacity.newNode)
		v.scaleUp.chargeNode(g)
	})
}

// handOutRest gives out what the limits have left, to the groups that need no pod to justify a node.
func (v *shareDivision) handOutRest(useGroup func(*scalingGroup) bool) {
	v.fillSmallest(func(g *scalingGroup) bool { return useGroup(g) && !g.ceiling.byDemand }, v.scaleUp.chargeNode)
}

// fillSmallest adds a node to each of the smallest groups that may have one, until none may.
func (v *shareDivision) fillSmallest(useGroup func(*scalingGroup) bool, add func(*scalingGroup)) {
	open := slices.Clone(v.members)
	for len(open) > 0 {
		open = slices.DeleteFunc(open, func(g *scalingGroup) bool { return !useGroup(g) || !v.canAdd(g) })
		smallest := math.MaxInt
		for _, g := range open {
			smallest = min(smallest, v.scaleUp.size(g))
		}
		for _, g := range open {
			if v.scaleUp.size(g) == smallest && v.canAdd(g) {
				add(g)
			}
		}
	}
}
