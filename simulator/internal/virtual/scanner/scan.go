package scanner

import (
	"slices"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// scan is one scan of a scope. It asks the guard only if the autoscaler or a waiting pod needs the answer.
type scan struct {
	scope
	scanner *Scanner
	// snapshot and verdict are nil until they are needed. An action makes the snapshot stale.
	snapshot *quotaguard.Snapshot
	verdict  *quotaguard.Verdict
}

func (s *Scanner) newScan() *scan { return &scan{scope: s.takeScope(), scanner: s} }

// runLoop runs the autoscaler's loop once, and reports whether it has added nodes.
func (c *scan) runLoop() (grew bool) {
	s := c.scanner
	c.snapshot, c.verdict = nil, nil
	actions := s.loop.Scan(c.view(), s.timeline.Now())
	for _, action := range actions {
		if postponed, ok := action.(autoscaler.Postpone); ok {
			s.postpone(postponed)
		}
	}
	c.explainWaits()
	// The loop backs a group off after any error, and the provider has recorded the refusal.
	grew, _ = s.loop.CarryOut(actions, s.timeline, c.carryOut)
	return grew
}

// maxSize returns the maximum that the provider publishes for a group.
func (c *scan) maxSize(g *state.Group) int {
	if len(g.Nodes) >= g.MaxSize {
		return g.MaxSize
	}
	c.askGuard()
	return c.scanner.config.Provider.MaxSize(g)
}

// askGuard refreshes the provider for the scope, once in each loop, and takes the pods' reasons from its verdict.
func (c *scan) askGuard() {
	if c.verdict != nil {
		return
	}
	s, provider := c.scanner, c.scanner.config.Provider
	c.verdict = provider.Refresh(c.currentSnapshot())
	anyOverQuota := s.ApplyWaits(c.verdict)
	if anyOverQuota && !provider.IsContested() {
		// Pods over their quota bring in rules that need every node.
		provider.MarkContested()
		c.snapshot = nil
		c.verdict = provider.Refresh(c.currentSnapshot())
		s.ApplyWaits(c.verdict)
	}
	for _, g := range c.groups {
		s.staleFootprints.Delete(g.Partition)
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
		c.snapshot = provider.PartialSnapshot(c.groups, c.classes)
	}
	return c.snapshot
}

func (c *scan) needsFullSnapshot() bool {
	config := &c.scanner.config
	return config.Exhaustive || c.needsAllNodes || config.Provider.IsContested() ||
		config.Settings.Options.BalanceSimilarNodeGroups || config.State.Policy.Limits.Queues.HasGangs() ||
		slices.ContainsFunc(c.groups, hasNodeWithStartupTaint)
}

func hasNodeWithStartupTaint(g *state.Group) bool {
	for n := range g.Starting {
		if n.Object != nil {
			return true
		}
	}
	return false
}

// explainWaits asks the guard if some pod has no reason for its wait yet, or if a footprint has changed.
func (c *scan) explainWaits() {
	s := c.scanner
	lacksReason := func(class *state.PodClass) bool { return s.waits[class] == nil && !s.explainAsTooNew(class) }
	hasStaleFootprints := func(g *state.Group) bool { return s.staleFootprints.Has(g.Partition) }
	if slices.ContainsFunc(c.classes, lacksReason) || slices.ContainsFunc(c.groups, hasStaleFootprints) {
		c.askGuard()
	}
}

var tooNew = &quotaguard.Wait{Reason: quotaguard.NodeOnItsWay, Detail: "the autoscaler waits for more pods"}

// explainAsTooNew gives a class's pods their reason if the autoscaler has put their scale-up off, and reports whether
// it has. The autoscaler will soon ask the guard about them itself.
func (s *Scanner) explainAsTooNew(class *state.PodClass) bool {
	isPostponed := func(g state.FeasibleGroup) bool { return s.statusOf(g.Group).postponedUntil.After(s.timeline.Now()) }
	if !slices.ContainsFunc(class.FeasibleGroups, isPostponed) {
		return false
	}
	for _, p := range s.state.Pending[class] {
		if p.Wait == nil {
			s.state.SetWait(p, tooNew)
		}
	}
	return true
}
