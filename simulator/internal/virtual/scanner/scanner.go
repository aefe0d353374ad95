// Package scanner runs the built-in autoscaler in the virtual engine. A real one scans the whole cluster at every
// tick. This one scans only at the ticks at which something has changed or a timer has run out, and only the groups,
// nodes and pods that are affected.
package scanner

import (
	"time"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/provider"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Config is what a Scanner needs.
type Config struct {
	State    *state.State
	Timeline *timeline.Timeline
	Provider *provider.Provider
	Settings autoscaler.Settings
	// Record takes each backoff.
	Record func(recorder.Event)
	// CorrectWait corrects the guard's reason for a wait for a group that has been backed off.
	CorrectWait func(quotaguard.Wait) quotaguard.Wait
	// Exhaustive scans the whole cluster at every tick. Tests hold the shortcuts to its answers.
	Exhaustive bool
}

// Scanner decides when the autoscaler scans and what it sees, and carries out its actions.
type Scanner struct {
	config   Config
	state    *state.State
	timeline *timeline.Timeline
	loop     *autoscaler.Loop
	// nextScan is nil if no scan is due.
	nextScan *timeline.Event

	// groups is by a group's index.
	groups []groupStatus
	nodes  map[*state.Node]*nodeStatus
	// drainableNodes counts the nodes of that category, in all groups.
	drainableNodes int
	// lastDrainGroups holds the groups that scale-down last considered moving pods from or to.
	lastDrainGroups []*state.Group
	removals        removals
	// view is kept only to save allocating its lists.
	view autoscaler.View

	// dirtyGroups holds the groups for which the next scan may do anything, and shrinkingGroups those for which only
	// scale-down may.
	dirtyGroups, shrinkingGroups worklist.Set[*state.Group]
	// waits holds why each class's pending pods wait, as the guard last said. unexplained holds the classes for
	// which the next scan must ask again.
	waits       map[*state.PodClass]*quotaguard.Wait
	unexplained worklist.Set[*state.PodClass]
	// overQuota holds the classes whose pods were over their quota, which the end of any pod may change.
	overQuota worklist.Set[*state.PodClass]
	// anyPodChanged is set from a change of any pod until EndInstant.
	anyPodChanged bool
}

// groupStatus is what the Scanner keeps about one group.
type groupStatus struct {
	// byCategory holds its nodes that have started, apart from the busy ones.
	byCategory [categories]sets.Set[*state.Node]
	// dirtyNodes holds the nodes that may have become needed or unneeded since the last scan.
	dirtyNodes worklist.Set[*state.Node]
	// isBackedOff is set from a backoff until the group's next grant.
	isBackedOff bool
	// postponedUntil is the last time at which the autoscaler has asked to see the group again.
	postponedUntil time.Time
}

// New returns a Scanner that follows the state's changes. It does not scan until one happens, or Scan is called.
func New(config Config) *Scanner {
	s := &Scanner{
		config:   config,
		state:    config.State,
		timeline: config.Timeline,
		loop:     autoscaler.New(config.Settings),
		removals: removals{unneeded: btree.NewG(16, unneededNode.isBefore)},
		view:     autoscaler.View{Converted: &autoscaler.Converted{}},
		groups:   make([]groupStatus, len(config.State.Groups)),
		nodes:    map[*state.Node]*nodeStatus{},
		waits:    map[*state.PodClass]*quotaguard.Wait{},
	}
	for i := range s.groups {
		for c := range categories {
			s.groups[i].byCategory[c] = sets.New[*state.Node]()
		}
	}
	s.subscribe(&s.state.Events)
	return s
}

func (s *Scanner) statusOf(g *state.Group) *groupStatus { return &s.groups[g.Index] }

// Scan runs the autoscaler now, on what has changed since its last scan. Like cluster-autoscaler, it scans again at
// once after a scale-up.
func (s *Scanner) Scan() {
	current := s.takeScan()
	for current.runLoop() {
		current.markAgain()
		current = s.takeScan()
	}
	s.scheduleRemovals()
	if s.config.Exhaustive {
		s.markAllGroups()
	}
}

// scheduleScan makes sure that there is a scan at the next tick.
func (s *Scanner) scheduleScan() {
	if s.nextScan == nil {
		interval := s.config.Settings.ScanInterval
		s.nextScan = s.timeline.After(interval-s.timeline.Elapsed()%interval, timeline.Scan, s.Scan)
	}
}

// beforeTickAt calls mark just before a time, so that what it marks is scanned at the first tick from that time on.
func (s *Scanner) beforeTickAt(at time.Time, mark func()) *timeline.Event {
	return s.timeline.After(at.Sub(s.timeline.Now())-1, timeline.Arrival, mark)
}
