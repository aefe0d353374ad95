package scanner

import (
	"slices"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// scan is one scan of a scope. It asks the guard only if the autoscaler or a waiting pod needs the answer.
type scan struct {
	scope
	scanner *Scanner
	// nodes holds the groups' nodes that the view lists.
	nodes []*state.Node
	// snapshot and verdict are nil until they are needed. An action makes the snapshot stale.
	snapshot *quotaguard.Snapshot
	verdict  *quotaguard.Verdict
}

// takeScan returns a scan of all that has been marked. It clears the marks and cancels the scan that was due.
func (s *Scanner) takeScan() *scan {
	if !s.config.Exhaustive {
		s.markChangedCeilings()
		s.markRemovableNodes()
	}
	s.timeline.Cancel(s.nextScan)
	s.nextScan = nil
	return &scan{scope: s.takeScope(), scanner: s}
}

// markAgain gives the next scan this one's groups and nodes too. A loop that asks for nodes does not get to
// scale-down, which must still see them.
func (c *scan) markAgain() {
	for _, g := range c.groups {
		if c.selections[g].mayGrow {
			c.scanner.MarkGroup(g)
		}
		c.scanner.markForScaleDown(g)
		for _, n := range c.selections[g].changed {
			c.scanner.markNode(n)
		}
	}
}

// runLoop runs the autoscaler's loop once, and reports whether it has added nodes.
func (c *scan) runLoop() (grew bool) {
	s := c.scanner
	if len(c.groups)+len(c.classes) == 0 {
		return false
	}
	actions := s.loop.Scan(c.view(), s.timeline.Now())
	for _, action := range actions {
		if postponed, ok := action.(autoscaler.Postpone); ok {
			s.postpone(postponed)
		}
	}
	s.readTimers(c.nodes)
	c.explainWaits(slices.ContainsFunc(actions, isScaleUp))
	// The loop backs a group off after any error, and the provider has recorded the refusal.
	grew, _ = s.loop.CarryOut(actions, s.timeline, c.carryOut)
	return grew
}

func isScaleUp(action autoscaler.Action) bool {
	_, is := action.(autoscaler.ScaleUp)
	return is
}

// maxSize returns the maximum that the provider publishes for a group.
func (c *scan) maxSize(g *state.Group) int {
	if len(g.Nodes) >= g.MaxSize {
		return g.MaxSize
	}
	c.askGuard()
	return c.scanner.config.Provider.MaxSize(g)
}

// askGuard refreshes the provider for the scope, unless this scan has done so.
func (c *scan) askGuard() {
	if c.verdict != nil {
		return
	}
	s, provider := c.scanner, c.scanner.config.Provider
	c.verdict = provider.Refresh(c.currentSnapshot())
	isOverQuota := func(wait quotaguard.Wait) bool { return wait.Reason == quotaguard.OverQuota }
	mayBecomeContested := !provider.IsContested() && c.verdict.HasPodsOverQuota()
	if mayBecomeContested && slices.ContainsFunc(c.verdict.Waiting(), isOverQuota) {
		// Pods over their quota bring in rules that need every node.
		provider.MarkContested()
		c.snapshot = nil
		c.verdict = provider.Refresh(c.currentSnapshot())
	}
	if s.config.Exhaustive {
		s.config.Record(recorder.LimitsOf(c.verdict))
	}
	// A share that goes unused moves to another group with the next Refresh.
	for _, v := range c.verdict.Groups {
		if v.Share < v.Headroom && len(c.classes) > 0 {
			s.MarkGroup(s.state.Group(v.Name))
		}
	}
}

// currentSnapshot returns the cluster as the guard must see it for this scope: in part, where that is exact.
func (c *scan) currentSnapshot() *quotaguard.Snapshot {
	provider := c.scanner.config.Provider
	switch {
	case c.snapshot != nil:
	case c.needsFullSnapshot():
		c.snapshot = provider.FullSnapshot()
	default:
		c.snapshot = provider.PartialSnapshot(c.growableGroups(), c.classes)
	}
	return c.snapshot
}

// growableGroups returns the groups that the autoscaler may ask about: those that the scope's pods could use, and those
// below their minimum size.
func (c *scan) growableGroups() []*state.Group {
	return slices.DeleteFunc(slices.Clone(c.groups), func(g *state.Group) bool {
		return !c.selections[g].hasPods && len(g.Nodes) >= g.MinSize
	})
}

func (c *scan) needsFullSnapshot() bool {
	config := &c.scanner.config
	return config.Exhaustive || c.needsAllNodes || config.Provider.IsContested() ||
		config.Settings.Options.BalanceSimilarNodeGroups || config.State.Policy.Limits.Queues.HasGangs() ||
		slices.ContainsFunc(c.groups, hasNodeWithStartupTaint)
}

// hasNodeWithStartupTaint relies on the fact that a registered node stays in Starting only while it has such a taint.
func hasNodeWithStartupTaint(g *state.Group) bool {
	return slices.ContainsFunc(g.Starting, func(n *state.Node) bool { return n.Object != nil })
}

// explainWaits asks the guard if the scope has pods whose reason may have changed. If a group is about to grow, it
// leaves the pods that have been waiting at a ceiling to the scan after that, since most will be back there.
func (c *scan) explainWaits(willGrow bool) {
	s := c.scanner
	isFull := c.needsFullSnapshot()
	isPutOff := func(class *state.PodClass) bool {
		return s.isPostponed(class) || (willGrow && !isFull && s.hasWaitedAtCeiling(class))
	}
	needsGuard := s.config.Exhaustive
	for _, class := range c.classes {
		if s.isPostponed(class) {
			s.explainAsTooNew(class)
		}
		needsGuard = needsGuard || (!isPutOff(class) && (isFull || c.verdict != nil || !s.keepsWaitingForNode(class)))
	}
	if needsGuard {
		c.askGuard()
		s.applyWaits(c.verdict.Waiting(), isPutOff)
	}
}
