package scanner

import (
	"slices"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// onPodMarkedPending gets a new pending pod a scan, unless no scan could do anything for it. It then waits for the
// same reason as the other pods of its class.
func (s *Scanner) onPodMarkedPending(p *state.Pod) {
	s.anyPodChanged = true
	class := p.Class
	delay := max(caoptions.FactsOf(&p.Pod).ScaleUpDelay, s.config.Settings.Options.NewPodScaleUpDelay)
	if delay > 0 {
		s.timeline.After(delay, timeline.Arrival, func() { s.invalidateWait(class) })
	}
	wait := s.waits[class]
	if delay <= 0 && wait != nil && wait.Reason != quotaguard.OverQuota && !mayGetNodes(class) {
		s.state.SetWait(p, wait)
		return
	}
	s.invalidateWait(class)
}

// mayGetNodes reports whether some group that a class can run in is below its maxSize, or has a node on its way.
func mayGetNodes(class *state.PodClass) bool {
	return slices.ContainsFunc(class.FeasibleGroups, state.FeasibleGroup.MayGetNodes)
}

// keepsWaitingForNode reports whether a class's pods are known to wait for a node on its way, and nothing can have
// changed that: each of its groups starts its nodes, and may have one more for each pending pod.
func (s *Scanner) keepsWaitingForNode(class *state.PodClass) bool {
	if wait := s.waits[class]; wait == nil || wait.Reason != quotaguard.NodeOnItsWay {
		return false
	}
	for _, g := range class.FeasibleGroups {
		// Other groups may take their nodes from the same limits.
		pods := g.PendingPods
		if g.HasOwner() {
			pods = s.state.PendingPods
		}
		if s.config.Provider.Headroom(g.Group) < pods || slices.ContainsFunc(g.Starting, hasFailed) {
			return false
		}
	}
	return true
}

// hasNodeForEachPod reports whether a plain class's pods are known to wait for a node on its way, and each of its
// groups is booting at least one node for every pod that could use it. However the pods are packed, none needs another.
func (s *Scanner) hasNodeForEachPod(class *state.PodClass) bool {
	wait := s.waits[class]
	if wait == nil || wait.Reason != quotaguard.NodeOnItsWay || !s.state.IsPlain(class) {
		return false
	}
	isNotBooting := func(n *state.Node) bool { return hasFailed(n) || n.Object != nil }
	mayLackNodes := func(g state.FeasibleGroup) bool {
		return len(g.Starting) < g.PendingPods || slices.ContainsFunc(g.Starting, isNotBooting)
	}
	return !slices.ContainsFunc(class.FeasibleGroups, mayLackNodes)
}

// needsNoScan reports whether a scan would neither add a node for a class's pods nor find another reason for their
// wait.
func (s *Scanner) needsNoScan(class *state.PodClass) bool {
	if s.config.Exhaustive || s.config.Provider.IsContested() {
		return false
	}
	return s.hasNodeForEachPod(class) || s.keepsWaitingAtCeiling(class)
}

// hasWaitedAtCeiling reports whether a quota's ceiling is the last known reason of a plain class's pods.
func (s *Scanner) hasWaitedAtCeiling(class *state.PodClass) bool {
	wait := s.waits[class]
	return wait != nil && wait.Reason == quotaguard.QuotaCeiling && s.state.IsPlain(class)
}

// keepsWaitingAtCeiling reports whether all of a class's pods are known to wait at a quota's ceiling, and nothing can
// have changed that: each of its groups is still stopped by one, and has no node on its way.
func (s *Scanner) keepsWaitingAtCeiling(class *state.PodClass) bool {
	mayDiffer := func(g state.FeasibleGroup) bool {
		return len(g.Starting) > 0 || len(g.Budgets) > 0 || len(g.Nodes) >= g.MaxSize ||
			s.config.Provider.Headroom(g.Group) > 0
	}
	hasOtherReason := func(p *state.Pod) bool { return p.Wait == nil || p.Wait.Reason != quotaguard.QuotaCeiling }
	return s.hasWaitedAtCeiling(class) && !slices.ContainsFunc(class.FeasibleGroups, mayDiffer) &&
		!slices.ContainsFunc(s.state.Pending[class], hasOtherReason)
}

func hasFailed(n *state.Node) bool { return n.Failure != nil }

// invalidateWait has the next scan look at a class's pending pods, and ask the guard why they wait.
func (s *Scanner) invalidateWait(class *state.PodClass) {
	delete(s.waits, class)
	s.unexplained.Add(class)
	s.scheduleScan()
}

// invalidateStuckWaits follows a change of a group's size. A scan of the group skips the classes that no group can
// grow for, so their reasons would otherwise stay as they were.
func (s *Scanner) invalidateStuckWaits(g *state.Group) {
	for class := range g.PendingClasses {
		if !mayGetNodes(class) {
			s.invalidateWait(class)
		}
	}
}

func (s *Scanner) invalidateAllWaits() {
	for class := range s.state.Pending {
		s.invalidateWait(class)
	}
}

// EndInstant must be called once nothing more happens at the present instant. Under a gang scheduler, any pod that
// has come or gone may have completed a gang, or left its queue to a pod that waits for another group.
func (s *Scanner) EndInstant() {
	if s.anyPodChanged && s.state.Policy.HasGangScheduler {
		s.invalidateAllWaits()
	}
	s.anyPodChanged = false
}

// ApplyWaits gives each of a verdict's pending pods its reason.
func (s *Scanner) ApplyWaits(verdict *quotaguard.Verdict) {
	s.applyWaits(verdict.Waiting(), func(*state.PodClass) bool { return false })
}

func (s *Scanner) applyWaits(waits []quotaguard.Wait, skip func(*state.PodClass) bool) {
	for _, found := range waits {
		p := s.state.Pod(found.Pod.UID)
		if skip(p.Class) {
			continue
		}
		if found.Group != "" && s.statusOf(s.state.Group(found.Group)).isBackedOff {
			found = s.config.CorrectWait(found)
		}
		wait := &quotaguard.Wait{Reason: found.Reason, Detail: found.Detail}
		s.state.SetWait(p, wait)
		s.waits[p.Class] = wait
		if wait.Reason == quotaguard.OverQuota {
			s.overQuota.Add(p.Class)
		}
	}
}

// isPostponed reports whether the autoscaler waits for more pods before it scales up for a class. It will ask the
// guard about them when that wait is over.
func (s *Scanner) isPostponed(class *state.PodClass) bool {
	return slices.ContainsFunc(class.FeasibleGroups, func(g state.FeasibleGroup) bool {
		return len(g.Nodes) < g.MaxSize && s.statusOf(g.Group).postponedUntil.After(s.timeline.Now())
	})
}

var tooNew = &quotaguard.Wait{Reason: quotaguard.NodeOnItsWay, Detail: "the autoscaler waits for more pods"}

// explainAsTooNew gives the postponement as the reason of those of a class's pods that have none yet.
func (s *Scanner) explainAsTooNew(class *state.PodClass) {
	for _, p := range s.state.Pending[class] {
		if p.Wait == nil {
			s.state.SetWait(p, tooNew)
		}
	}
}
