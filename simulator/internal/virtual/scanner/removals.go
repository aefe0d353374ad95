package scanner

import (
	"time"

	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// This file schedules the scans at which unneeded nodes may be removed.

// mayShrink reports whether the autoscaler could remove any of a group's nodes once their timers have run out.
func (s *Scanner) mayShrink(g *state.Group) bool {
	return len(g.Nodes)-len(s.statusOf(g).byCategory[deleting]) > g.MinSize
}

// scheduleScaleDownScan schedules a scan of a group for when its next unneeded node may be removed. A time that is
// scheduled already stands unless recompute is set, since a timer that starts now runs out later than that.
func (s *Scanner) scheduleScaleDownScan(g *state.Group, recompute bool) {
	status := s.statusOf(g)
	if recompute || !s.mayShrink(g) {
		s.timeline.Cancel(status.removalEvent)
		status.removalEvent = nil
		status.nextRemoval = time.Time{}
	}
	if !status.nextRemoval.IsZero() || !s.mayShrink(g) {
		return
	}
	status.nextRemoval = s.loop.NextRemoval(g.Name)
	if !status.nextRemoval.IsZero() {
		status.removalEvent = s.beforeTickAt(status.nextRemoval, func() { s.addOverdue(g) })
	}
}

// addOverdue gets a group a scan once scale-down has resumed after the last scale-up.
func (s *Scanner) addOverdue(g *state.Group) {
	s.overdue.Add(g)
	if s.resumption == nil {
		s.awaitResumption()
	}
}

// awaitResumption marks the overdue groups if scale-down has resumed by the next tick, and otherwise waits for that. A
// scale-up of any group puts it off, so in a busy cluster one timer for all groups saves most of their scans.
func (s *Scanner) awaitResumption() {
	s.resumption = nil
	if resumes := s.loop.ScaleDownResumes(); resumes.Sub(s.timeline.Now()) > time.Nanosecond {
		s.resumption = s.beforeTickAt(resumes, s.awaitResumption)
		return
	}
	for _, g := range s.overdue.Take() {
		s.markForScaleDown(g)
	}
}

// isRemovalDue reports whether the autoscaler may remove one of a group's nodes now.
func (s *Scanner) isRemovalDue(g *state.Group) bool {
	status, now := s.statusOf(g), s.timeline.Now()
	if status.nextRemoval.IsZero() || status.nextRemoval.After(now) {
		return false
	}
	if s.loop.ScaleDownResumes().After(now) {
		s.addOverdue(g)
		return false
	}
	// The node may have become needed meanwhile.
	s.scheduleScaleDownScan(g, true)
	return !status.nextRemoval.IsZero() && !status.nextRemoval.After(now)
}
