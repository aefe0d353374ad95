package quotaguard

import (
	"github.com/quotamark/quotamark/internal/placement"
)

// scaleUp simulates several groups growing at once, so that they use their common limits and their common pods only
// once.
type scaleUp struct {
	demand     *demand
	simulation *placement.Simulation
	groups     map[*scalingGroup]*groupScaleUp
	// left is what remains of the limits after the added nodes.
	left balance
}

// groupScaleUp is one group's part of a scaleUp.
type groupScaleUp struct {
	// isJustifiedBy reports whether the group may add a node for a pod.
	isJustifiedBy func(*candidate) bool
	// packer holds the added nodes, and added counts them.
	packer *placement.Packer
	added  int
	// stopped says why the group can add no more, once that is so.
	stopped *Wait
}

func newScaleUp(d *demand) *scaleUp {
	return &scaleUp{
		demand:     d,
		simulation: d.afterFresh.Fork(),
		groups:     map[*scalingGroup]*groupScaleUp{},
		left:       d.ceilings.balance.fork(),
	}
}

// of returns a group's part, which it creates on first use.
func (s *scaleUp) of(g *scalingGroup) *groupScaleUp {
	if s.groups[g] == nil {
		s.groups[g] = &groupScaleUp{isJustifiedBy: s.demand.justifiesNodeOf(g), packer: s.simulation.NewPacker()}
	}
	return s.groups[g]
}

// size returns a group's size with the added nodes.
func (s *scaleUp) size(g *scalingGroup) int { return g.ceiling.size + s.of(g).added }

// placeOnAdded puts a pod on a node that has been added to the group, and reports whether one had room.
func (s *scaleUp) placeOnAdded(pod *candidate, g *scalingGroup) bool {
	_, placed := s.of(g).packer.Place(pod.pending, nil)
	return placed
}

// placeOnNew adds a node for a pod, and reports whether the group could add one that the pod fits.
func (s *scaleUp) placeOnNew(pod *candidate, g *scalingGroup) bool {
	if s.whatStops(g) != nil {
		return false
	}
	_, placed := s.of(g).packer.PlaceOnNew(pod.pending, g.capacity.newNode)
	if placed {
		s.chargeNode(g)
	}
	return placed
}

// chargeNode counts one more node of a group against its limits.
func (s *scaleUp) chargeNode(g *scalingGroup) {
	s.of(g).added++
	for _, charge := range g.ceiling.charges {
		s.left.spend(charge, 1)
	}
}

// whatStops returns the limit that keeps a group from adding another node, or nil if the ceiling and maxSize allow it.
func (s *scaleUp) whatStops(g *scalingGroup) *Wait {
	state := s.of(g)
	if state.stopped != nil {
		return state.stopped
	}
	stop := func(limit Limit) *Wait {
		state.stopped = &Wait{Reason: limit.Reason(), Detail: "group " + g.Name + " is held by " + limit.String()}
		if limit.Quota != nil {
			state.stopped.Limit = &limit.Footprint
		}
		return state.stopped
	}
	if g.ceiling.allowed.nodes == 0 {
		return stop(g.ceiling.allowed.limit)
	}
	// A group that is full now is not held by the nodes that other groups have yet to add.
	isFull := g.ceiling.size >= g.MaxSize
	for _, charge := range g.ceiling.charges {
		if !isFull && !s.demand.input.Unguarded && !s.left.allowsNode(charge) {
			return stop(s.demand.ceilings.describe(s.left, charge))
		}
	}
	if s.size(g) >= g.MaxSize {
		return stop(g.maxSizeLimit())
	}
	return nil
}
