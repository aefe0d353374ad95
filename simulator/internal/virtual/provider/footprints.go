package provider

import (
	"slices"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// This file keeps the guard's Tracker up to date with the state.

// followFootprints tells the tracker of each change of a node or a bound pod. A change of the limits or the DaemonSets
// discards the tracker.
func (p *Provider) followFootprints(events *state.Events) {
	addNodes := func(g *state.Group, count int) {
		if p.tracker != nil {
			p.tracker.AddNodes(g.Spec, count)
		}
	}
	addPods := func(pod *state.Pod, count int) {
		if p.tracker != nil && pod.Node != nil {
			p.tracker.AddPods(pod.Node.Group.Spec, quotaguard.Tally{Pod: p.pods.readRunning(pod.Class), Count: count})
		}
	}
	events.NodesOrdered.Subscribe(func(order state.NodeOrder) { addNodes(order.Group, len(order.Names)) })
	events.NodeDeleted.Subscribe(func(n *state.Node) { addNodes(n.Group, -1) })
	events.PodBound.Subscribe(func(pod *state.Pod) { addPods(pod, 1) })
	events.PodDeleted.Subscribe(func(deletion state.PodDeletion) { addPods(deletion.Pod, -1) })
	events.PolicyChanged.Subscribe(func(state.PolicyChange) { p.tracker = nil })
	events.DaemonSetChanged.Subscribe(func(state.DaemonSetChange) { p.tracker = nil })
}

// tracked returns the tracker. If there is none, it starts one from the state.
func (p *Provider) tracked() *quotaguard.Tracker {
	if p.tracker != nil {
		return p.tracker
	}
	s := p.newSnapshot(p.state.Policy.Limits)
	for _, g := range p.state.Groups {
		s.Groups = append(s.Groups, quotaguard.Group{Spec: g.Spec, Unlisted: len(g.Nodes)})
	}
	for _, pod := range p.state.Pods() {
		if pod.Node != nil {
			g := &s.Groups[pod.Node.Group.Index]
			g.Tallies = append(g.Tallies, quotaguard.Tally{Pod: p.pods.readRunning(pod.Class), Count: 1})
		}
	}
	p.tracker = quotaguard.NewTracker(s)
	return p.tracker
}

// FootprintsHaveChanged reports whether RecordFootprints has anything to do.
func (p *Provider) FootprintsHaveChanged() bool {
	if p.tracker != nil {
		return p.tracker.HasChanges()
	}
	return slices.ContainsFunc(p.state.Groups, (*state.Group).HasOwner)
}

// RecordFootprints tells the recorder of the footprints that have changed since its last call, and returns how that has
// changed the groups' ceilings.
func (p *Provider) RecordFootprints() []quotaguard.CeilingChange {
	if !p.FootprintsHaveChanged() {
		return nil
	}
	changes := p.tracked().TakeChanges()
	p.config.Record(recorder.LimitsChanged{Groups: changes.Stranded, Footprints: changes.Footprints})
	return changes.Ceilings
}

// Headroom returns how many more nodes a group could get if pods needed them.
func (p *Provider) Headroom(g *state.Group) int {
	room := max(g.MaxSize-len(g.Nodes), 0)
	switch {
	case room == 0 || !g.HasOwner():
		return room
	case p.config.Exhaustive:
		room, _ = quotaguard.Evaluate(p.FullSnapshot()).InEffect().Ceiling(g.Name)
		return room
	}
	return p.tracked().Headroom(g.Spec)
}

// LimitOfHeadroom returns what allows a group no more than its Headroom.
func (p *Provider) LimitOfHeadroom(g *state.Group) quotaguard.Limit {
	if len(g.Nodes) >= g.MaxSize || !g.HasOwner() {
		return quotaguard.Limit{Rule: quotaguard.MaxSize}
	}
	return p.tracked().Limit(g.Spec)
}
