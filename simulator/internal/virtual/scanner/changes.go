package scanner

import (
	"time"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// This file turns the state's changes into what the next scan must look at.

func (s *Scanner) subscribe(events *state.Events) {
	events.PodMarkedPending.Subscribe(s.onPodMarkedPending)
	events.PodBound.Subscribe(s.onPodBound)
	events.PodDeleted.Subscribe(s.onPodDeleted)
	events.ClassDrained.Subscribe(func(class *state.PodClass) { delete(s.waits, class) })
	events.NodesOrdered.Subscribe(s.onNodesOrdered)
	events.NodeUpdated.Subscribe(s.onNodeUpdated)
	events.NodeRegistered.Subscribe(s.onNodeRegistered)
	events.NodeDeleted.Subscribe(s.onNodeDeleted)
	events.DaemonSetChanged.Subscribe(func(state.DaemonSetChange) { s.markEverything() })
	events.PolicyChanged.Subscribe(func(state.PolicyChange) { s.markEverything() })
}

// MarkGroup gets a group a scan at the next tick.
func (s *Scanner) MarkGroup(g *state.Group) {
	s.dirtyGroups.Add(g)
	s.scheduleScan()
}

// markForScaleDown is like MarkGroup, for a change that cannot matter to a pending pod. The scheduler has bound all
// those that fit a running node.
func (s *Scanner) markForScaleDown(g *state.Group) {
	if s.hasExpendablePods() {
		s.dirtyGroups.Add(g)
	}
	s.shrinkingGroups.Add(g)
	s.scheduleScan()
}

// MarkFeasibleGroups gets each group that a class can run in a scan at the next tick.
func (s *Scanner) MarkFeasibleGroups(class *state.PodClass) {
	for _, g := range class.FeasibleGroups {
		s.MarkGroup(g.Group)
	}
}

func (s *Scanner) markAllGroups() {
	for _, g := range s.state.Groups {
		s.MarkGroup(g)
	}
}

func (s *Scanner) markNode(n *state.Node) {
	s.statusOf(n.Group).dirtyNodes.Add(n)
	s.markForScaleDown(n.Group)
}

// markUnderusedNodes follows a group that has reached or left its minimum size, since only above it are its nodes
// considered for scale-down.
func (s *Scanner) markUnderusedNodes(g *state.Group) {
	for _, underused := range []category{idle, drainable, blocked} {
		for n := range s.statusOf(g).byCategory[underused] {
			s.markNode(n)
		}
	}
}

// checkFootprints gets a change of any footprint a scan at the next tick, which records it.
func (s *Scanner) checkFootprints() {
	if s.nextScan == nil && s.config.Provider.FootprintsHaveChanged() {
		s.scheduleScan()
	}
}

// markChangedCeilings records the footprints that have changed, and marks the groups for which that may matter. It
// skips a group that is at least at its minimum size, and has had room for a node for every pending pod before and
// after.
func (s *Scanner) markChangedCeilings() {
	for _, change := range s.config.Provider.RecordFootprints() {
		g := s.state.Group(change.Group.Name)
		isBelowMinSize := len(g.Nodes) < g.MinSize
		if isBelowMinSize || (g.PendingPods > 0 && min(change.Before, change.After) < s.state.PendingPods) {
			s.invalidateStuckWaits(g)
			s.MarkGroup(g)
		}
	}
}

func (s *Scanner) onPodBound(p *state.Pod) {
	s.onLoadChanged(p, 1)
	// A pod that no scan has seen leaves nothing to other pods, but takes quota that those over theirs compete for.
	if p.WasMarkedPending || s.config.Provider.IsContested() {
		s.markCompetitors(p.Class)
	}
}

func (s *Scanner) onPodDeleted(p state.PodDeletion) {
	s.anyPodChanged = true
	if p.Node != nil {
		s.onLoadChanged(p.Pod, -1)
		for _, class := range s.overQuota.Take() {
			s.invalidateWait(class)
		}
	} else {
		s.markCompetitors(p.Class)
	}
}

// markCompetitors follows a pod that is no longer pending. The new node that it was going to get may now be another's.
func (s *Scanner) markCompetitors(class *state.PodClass) {
	for _, g := range class.FeasibleGroups {
		if len(g.PendingClasses) > 0 && g.MayGetNodes() {
			s.MarkGroup(g.Group)
		}
	}
}

// onLoadChanged follows a pod that has come to its node or, with a delta of -1, has left it.
func (s *Scanner) onLoadChanged(p *state.Pod, delta int) {
	s.anyPodChanged = true
	// The node may just have been deleted.
	if status := s.nodes[p.Node]; status != nil {
		s.countPod(status, p, delta)
		s.recategorize(p.Node, status)
	}
	s.checkFootprints()
}

func (s *Scanner) onNodesOrdered(order state.NodeOrder) {
	g := order.Group
	s.statusOf(g).isBackedOff = false
	if size := len(g.Nodes); size > g.MinSize && size-len(order.Names) <= g.MinSize {
		s.markUnderusedNodes(g)
	}
	for class := range g.PendingClasses {
		if wait := s.waits[class]; wait != nil && wait.Reason == quotaguard.StuckStarting {
			s.invalidateWait(class)
		}
	}
	s.checkFootprints()
}

func (s *Scanner) onNodeUpdated(n *state.Node) {
	if s.nodes[n] == nil {
		s.nodes[n] = &nodeStatus{category: starting}
	}
	// A node that starts, or has just finished, is one of those that pending pods are counted on.
	if s.nodes[n].category == starting {
		s.MarkGroup(n.Group)
	}
	s.recategorize(n, s.nodes[n])
}

// onNodeRegistered invalidates the waits of the classes that cannot get nodes, and all of the group's waits once the
// guard stops counting the node as new.
func (s *Scanner) onNodeRegistered(n *state.Node) {
	s.invalidateStuckWaits(n.Group)
	s.beforeTickAt(s.timeline.Now().Add(quotaguard.SettleTime), func() {
		for class := range n.Group.PendingClasses {
			if s.config.Provider.IsContested() || !s.hasNodeForEachPod(class) {
				s.invalidateWait(class)
			}
		}
	})
}

func (s *Scanner) onNodeDeleted(n *state.Node) {
	g := n.Group
	status := s.nodes[n]
	wasStarting := status == nil || status.category == starting
	if status != nil {
		s.setCategory(n, status, starting)
		s.setUnneededSince(n, status, time.Time{})
		delete(s.nodes, n)
	}
	s.loop.Forget(g.Name, n.Name, n.ProviderID)
	s.markForScaleDown(g)
	if size := len(g.Nodes); wasStarting || size < g.MinSize || size+g.PendingPods >= g.MaxSize {
		s.MarkGroup(g)
	}
	if len(g.Nodes) == g.MinSize {
		s.markUnderusedNodes(g)
	}
	s.invalidateStuckWaits(g)
}

// markEverything follows a change that may affect any group and any pending pod.
func (s *Scanner) markEverything() {
	s.invalidateAllWaits()
	s.markAllGroups()
}
