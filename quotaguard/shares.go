package quotaguard

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
)

// share is a group's part of what it and the groups similar to it may add together.
type share struct {
	nodes int
	// forPods is set if pods were waiting for any of those groups.
	forPods bool
	// unused is the group's entry in History.unused, if that still applies.
	unused unusedShare
}

// unusedShare records that cluster-autoscaler did not take a share. The group may be backed off.
type unusedShare struct {
	passed, forPods bool
	// stalled is set if cluster-autoscaler grew no other group either, so it was not just busy elsewhere.
	stalled bool
}

// divideShares lowers the Share of the groups whose headrooms cluster-autoscaler would add up.
func (v *Verdict) divideShares() {
	c := v.cluster
	// cluster-autoscaler compares real nodes where it has seen some, and those may be of an earlier configuration.
	templates, examples := make([]*corev1.Node, len(c.groups)), make([]*corev1.Node, len(c.groups))
	for i, g := range c.groups {
		templates[i], examples[i] = g.template, g.template
		if g.example != nil {
			examples[i] = g.example.Node
		}
	}
	v.shares = map[string]share{}
	for _, set := range c.options.SimilarSets(templates, examples) {
		var members []*group
		for _, i := range set {
			if g := c.groups[i]; g.headroom > 0 {
				members = append(members, g)
			}
		}
		if c.Unguarded || len(members) == 0 {
			continue
		}
		d, unlock := v.lockDemand()
		for g, s := range newDivision(d, members).divide() {
			v.shares[g.Name] = s
			v.Groups[g.index].Share = s.nodes
		}
		unlock()
	}
}

// division hands out the nodes of one set of similar groups.
type division struct {
	*allotment
	members []*group
	// usableBy lists the members that each waiting pod could use.
	usableBy map[*candidate][]*group
	pods     []*candidate
	unused   map[*group]unusedShare
}

func newDivision(d *demand, members []*group) *division {
	v := &division{allotment: newAllotment(d), members: members, usableBy: map[*candidate][]*group{}}
	for _, pending := range d.unplaced {
		pod := d.pending[pending.Index]
		for _, g := range members {
			if v.of(g).wants(pod) && d.couldFit(pod, g) {
				v.usableBy[pod] = append(v.usableBy[pod], g)
			}
		}
		if len(v.usableBy[pod]) > 0 {
			v.pods = append(v.pods, pod)
		}
	}

	// An unused share counts only while pods are waiting, or not waiting, as they were when it was offered.
	v.unused = map[*group]unusedShare{}
	for _, g := range members {
		if unused := d.History.unused[g.Name]; unused.passed && unused.forPods == (len(v.pods) > 0) {
			v.unused[g] = unused
		}
	}
	// Once every group that the pods could use has had its turn, the turns start again.
	awaitsTurn := func(g *group) bool { return !v.unused[g].passed }
	hasGroupAwaitingTurn := func(pod *candidate) bool { return slices.ContainsFunc(v.usableBy[pod], awaitsTurn) }
	if !slices.ContainsFunc(members, awaitsTurn) ||
		(len(v.pods) > 0 && !slices.ContainsFunc(v.pods, hasGroupAwaitingTurn)) {
		clear(v.unused)
	}
	return v
}

func (v *division) divide() map[*group]share {
	anyMember := func(*group) bool { return true }
	notPassed := func(g *group) bool { return !v.unused[g].passed }
	notStalled := func(g *group) bool { return !v.unused[g].stalled }

	v.serve(func(pod *candidate) bool { return len(v.usableBy[pod]) == 1 }, notStalled)
	v.fillToMinSize(notStalled)
	v.serve(nil, notPassed)
	v.serve(nil, anyMember)
	v.fillToMinSize(anyMember)
	v.handOutRest(notPassed)
	v.handOutRest(anyMember)

	shares := map[*group]share{}
	for _, g := range v.members {
		shares[g] = share{nodes: v.of(g).nodes, forPods: len(v.usableBy) > 0, unused: v.unused[g]}
	}
	return shares
}

func (v *division) size(g *group) int { return g.size + v.of(g).nodes }

func (v *division) canAdd(g *group) bool {
	return v.of(g).nodes < g.headroom && v.whatStops(g) == nil && !v.wouldOverdraw(g)
}

// wouldOverdraw reports whether rounding up for one more node would get another
// member refused, should cluster-autoscaler ask for that one's share last.
func (v *division) wouldOverdraw(g *group) bool {
	return slices.ContainsFunc(g.budgets, func(b budget) bool {
		if v.left.freeUpTo(b, b.cost) >= b.cost {
			return false
		}
		return slices.ContainsFunc(v.members, func(other *group) bool {
			refused := func(o budget) bool { return o.isJointWith(b) && !v.couldBeLast(other, o, g) }
			return v.of(other).nodes > 0 && slices.ContainsFunc(other.budgets, refused)
		})
	})
}

// couldBeLast reports whether one of a group's budgets would allow its last added node after all the other added
// nodes, and after one more node of the group next.
func (v *division) couldBeLast(g *group, b budget, next *group) bool {
	left := v.balance.fork()
	for _, member := range v.members {
		nodes := v.of(member).nodes
		if member == next {
			nodes++
		}
		if member == g {
			nodes--
		}
		for _, joint := range member.budgets {
			if joint.isJointWith(b) {
				left.spend(joint, nodes)
			}
		}
	}
	return left.allowsNode(g, b)
}

// serve finds nodes for the waiting pods that pick accepts, or for all, in the groups that may have them.
func (v *division) serve(pick func(*candidate) bool, may func(*group) bool) {
	served := map[*candidate]bool{}
	place := func(pending *placement.PendingPod) bool {
		pod := v.pending[pending.Index]
		groups := slices.DeleteFunc(slices.Clone(v.usableBy[pod]), func(g *group) bool { return !may(g) })
		served[pod] = v.place(pod, groups)
		return served[pod]
	}
	var failed []*placement.PendingPod
	for _, pod := range v.pods {
		if (pick == nil || pick(pod)) && !place(pod.pending) {
			failed = append(failed, pod.pending)
		}
	}
	placement.Retry(failed, place)
	v.pods = slices.DeleteFunc(v.pods, func(pod *candidate) bool { return served[pod] })
}

// place uses a node that has been added already, or else adds one to the smallest group.
func (v *division) place(pod *candidate, groups []*group) bool {
	if slices.ContainsFunc(groups, func(g *group) bool { return v.placeOnAdded(pod, g) }) {
		return true
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return v.size(a) - v.size(b) })
	return slices.ContainsFunc(groups, func(g *group) bool { return v.canAdd(g) && v.placeOnNew(pod, g) })
}

func (v *division) fillToMinSize(may func(*group) bool) {
	v.fillSmallest(func(g *group) bool { return may(g) && v.size(g) < g.MinSize }, func(g *group) {
		v.of(g).packer.AddNode(g.newNode)
		v.charge(g)
	})
}

// handOutRest gives out what the budgets have left. A group under the demand rule needs pods for that.
func (v *division) handOutRest(may func(*group) bool) {
	v.fillSmallest(func(g *group) bool { return may(g) && !g.byDemand }, v.charge)
}

// fillSmallest adds a node to each of the smallest groups that may have one, until none may.
func (v *division) fillSmallest(may func(*group) bool, add func(*group)) {
	for open := slices.Clone(v.members); len(open) > 0; {
		open = slices.DeleteFunc(open, func(g *group) bool { return !may(g) || !v.canAdd(g) })
		smallest := math.MaxInt
		for _, g := range open {
			smallest = min(smallest, v.size(g))
		}
		for _, g := range open {
			if v.size(g) == smallest && v.canAdd(g) {
				add(g)
			}
		}
	}
}
