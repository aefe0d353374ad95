package quotaguard

import "github.com/quotamark/quotamark/internal/placement"

// allotment adds nodes to several groups at once, so that they draw on their
// common budgets and their common pods only once.
type allotment struct {
	*demand
	simulation *placement.Simulation
	groups     map[*group]*allotted
	// left is the balance after the added nodes.
	left balance
}

// allotted is one group within an allotment.
type allotted struct {
	wants  wants
	packer *placement.Packer
	nodes  int
	// stopped is set once the group can add no more.
	stopped *Wait
}

func newAllotment(d *demand) *allotment {
	return &allotment{
		demand:     d,
		simulation: d.afterFresh.Fork(),
		groups:     map[*group]*allotted{},
		left:       d.balance.fork(),
	}
}

func (a *allotment) of(g *group) *allotted {
	if a.groups[g] == nil {
		a.groups[g] = &allotted{wants: a.wantsOf(g), packer: a.simulation.NewPacker()}
	}
	return a.groups[g]
}

// placeOnAdded puts a pod on a node that has been added to the group.
func (a *allotment) placeOnAdded(pod *candidate, g *group) bool {
	_, ok := a.of(g).packer.Place(pod.pending, nil)
	return ok
}

// placeOnNew adds a node for a pod, if the group may have one and the pod fits it.
func (a *allotment) placeOnNew(pod *candidate, g *group) bool {
	if a.whatStops(g) != nil {
		return false
	}
	_, ok := a.of(g).packer.PlaceOnNew(pod.pending, g.newNode)
	if ok {
		a.charge(g)
	}
	return ok
}

// charge counts one more node of a group.
func (a *allotment) charge(g *group) {
	a.of(g).nodes++
	for _, b := range g.budgets {
		a.left.spend(b, 1)
	}
}

// whatStops returns nil if the ceiling and maxSize let a group add another node.
func (a *allotment) whatStops(g *group) *Wait {
	state := a.of(g)
	if state.stopped != nil {
		return state.stopped
	}
	stop := func(reason Reason, limit Limit) *Wait {
		state.stopped = &Wait{Reason: reason, Detail: "group " + g.Name + " is held by " + limit.String()}
		if limit.Quota != nil {
			state.stopped.Limit = &limit.Footprint
		}
		return state.stopped
	}
	if g.ceiling.nodes == 0 {
		return stop(QuotaCeiling, g.ceiling.limit)
	}
	for _, b := range g.budgets {
		if !a.Unguarded && !a.left.allowsNode(g, b) {
			return stop(QuotaCeiling, a.ceilingLimit(a.left, b))
		}
	}
	if g.size+state.nodes >= g.MaxSize {
		return stop(AtMaxSize, g.maxSizeLimit())
	}
	return nil
}
