package scanner

import (
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// removals follows the autoscaler's timers of unneeded nodes, so that a scan sees only those that it may remove.
type removals struct {
	// unneeded holds the nodes of all groups, the one that has been unneeded longest first.
	unneeded *btree.BTreeG[unneededNode]
	// wakeUp, if set, checks at wakeUpAt whether the first of them may be removed.
	wakeUp   *timeline.Event
	wakeUpAt time.Time
}

type unneededNode struct {
	*state.Node
	since time.Time
}

func (n unneededNode) isBefore(other unneededNode) bool {
	if order := n.since.Compare(other.since); order != 0 {
		return order < 0
	}
	return n.Serial < other.Serial
}

// setUnneededSince updates a node's place among the unneeded ones. A time of zero takes it out.
func (s *Scanner) setUnneededSince(n *state.Node, status *nodeStatus, since time.Time) {
	if since.Equal(status.unneededSince) {
		return
	}
	if !status.unneededSince.IsZero() {
		s.removals.unneeded.Delete(unneededNode{n, status.unneededSince})
	}
	if !since.IsZero() {
		s.removals.unneeded.ReplaceOrInsert(unneededNode{n, since})
	}
	status.unneededSince = since
}

// readTimers copies the autoscaler's timers of the nodes that a scan has shown it.
func (s *Scanner) readTimers(nodes []*state.Node) {
	for _, n := range nodes {
		if status := s.nodes[n]; status != nil {
			s.setUnneededSince(n, status, s.loop.UnneededSince(n.Group.Name, n.Name))
		}
	}
}

// removalTime returns when an unneeded node may be removed. A scale-up of any group may put that off.
func (s *Scanner) removalTime(n unneededNode) time.Time {
	times := []time.Time{n.since.Add(s.config.Settings.UnneededTime), s.loop.ScaleDownResumes()}
	return slices.MaxFunc(times, time.Time.Compare)
}

// scheduleRemovals makes sure that there is a scan once the first unneeded node may be removed.
func (s *Scanner) scheduleRemovals() {
	r := &s.removals
	first, found := r.unneeded.Min()
	if !found {
		return
	}
	switch at := s.removalTime(first); {
	case at.Sub(s.timeline.Now()) <= time.Nanosecond:
		s.scheduleScan()
	case r.wakeUp == nil || at.Before(r.wakeUpAt):
		s.timeline.Cancel(r.wakeUp)
		r.wakeUpAt = at
		r.wakeUp = s.beforeTickAt(at, func() {
			r.wakeUp = nil
			s.scheduleRemovals()
		})
	}
}

// markRemovableNodes marks the nodes that the autoscaler may choose for removal now. It removes only MaxDeletions at a
// time, the empty ones first and of those the oldest, so the search ends once there are so many.
func (s *Scanner) markRemovableNodes() {
	empty, emptyIn := 0, map[*state.Group]int{}
	var lastEmpty time.Time
	s.removals.unneeded.Ascend(func(n unneededNode) bool {
		// Those that have been unneeded equally long may come in any order.
		hasEnough := empty >= s.config.Settings.MaxDeletions && n.since.After(lastEmpty)
		if hasEnough || s.removalTime(n).After(s.timeline.Now()) {
			return false
		}
		g := n.Group
		aboveMinSize := len(g.Nodes) - len(s.statusOf(g).byCategory[deleting]) - g.MinSize
		if aboveMinSize > 0 {
			s.markNode(n.Node)
		}
		if s.nodes[n.Node].category == idle && emptyIn[g] < aboveMinSize {
			empty++
			emptyIn[g]++
			lastEmpty = n.since
		}
		return true
	})
}
