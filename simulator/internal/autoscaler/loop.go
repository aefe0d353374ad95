// Package autoscaler is the simulator's built-in autoscaler, a small model of cluster-autoscaler for runs without a
// real one. It turns a View of the cluster into Actions, and places pods as the guard does. Each engine builds the
// views and executes the actions.
package autoscaler

import (
	"errors"
	"time"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/placement"
)

// backoffReset is how long after a group's last failure its backoff starts short again.
const backoffReset = 3 * time.Hour

// backoff is a period in which a group is not scaled up, because it has failed.
type backoff struct {
	since time.Time
	// length doubles with each failure.
	length time.Duration
}

func (b backoff) ends() time.Time { return b.since.Add(b.length) }

// Loop is the built-in autoscaler. It remembers only what cluster-autoscaler does: its timers, and
// what each group's nodes were seen to run. It is not safe for concurrent use.
type Loop struct {
	settings Settings

	// memories holds what it remembers of each group, by name.
	memories map[string]*groupMemory
	// lastAdd is the time of the last successful scale-up of any group.
	lastAdd time.Time
	// deleting counts the deletions that are in progress in all groups.
	deleting deletions

	// These cache the conversions of the last scan.
	reader     cachingReader
	daemonSets *placement.DaemonSets
}

// groupMemory is what a Loop remembers of one group.
type groupMemory struct {
	// sample is what its Ready nodes were last seen to run. It outlives those nodes.
	sample *placement.NodeSample
	// lastNewNode caches the result of newNodeOf.
	lastNewNode       *placement.Node
	lastNewNodeSource newNodeSource
	// backoff is its last one.
	backoff backoff
	// unregistered holds, by provider ID, since when an instance has had no Node.
	unregistered map[string]time.Time
	// unneeded holds, by name, since when a node has been unneeded.
	unneeded map[string]unneeded
	// rechecks holds, by name, when an unremovable node is next considered for scale-down.
	rechecks map[string]recheck
	// deleting counts its deletions that are in progress.
	deleting deletions
}

// New returns a Loop that has seen no cluster yet.
func New(settings Settings) *Loop {
	return &Loop{settings: settings, memories: map[string]*groupMemory{}}
}

// memoryOf returns what the loop remembers of a group, which is nothing on first use.
func (l *Loop) memoryOf(group string) *groupMemory {
	memory := l.memories[group]
	if memory == nil {
		memory = &groupMemory{
			unregistered: map[string]time.Time{}, unneeded: map[string]unneeded{}, rechecks: map[string]recheck{},
		}
		l.memories[group] = memory
	}
	return memory
}

// Scan runs one iteration of the autoscaler, and returns the actions to execute, in order. It gives up on instances
// that did not start, and then scales up or, if no group needs to grow, scales down. Only one group, with those similar
// to it, grows in a scan, since a grant changes the others' headroom.
func (l *Loop) Scan(view *View, now time.Time) (actions []Action) {
	s := l.newScan(view, now)
	for _, g := range s.groups {
		if len(g.failed) > 0 {
			actions = append(actions, l.backOff(g.Name, "nodes did not start", now), GiveUp{g.Name, g.failed})
		}
	}
	if scaleUps := s.scaleUp(); len(scaleUps) > 0 {
		return append(actions, scaleUps...)
	}
	actions = append(actions, s.scaleDown()...)
	return append(actions, s.postponed...)
}

// CarryOut calls do for each action, and for the follow-up actions of those that fail. It reports whether a group has
// grown. Another may then need to, so the caller should scan again at once.
func (l *Loop) CarryOut(actions []Action, clock clock.PassiveClock, do func(Action) error) (grew bool, errs error) {
	for len(actions) > 0 {
		action := actions[0]
		err := do(action)
		if _, isScaleUp := action.(ScaleUp); isScaleUp && err == nil {
			grew = true
		}
		errs = errors.Join(errs, err)
		actions = append(actions[1:], l.recordResult(action, err, clock.Now())...)
	}
	return grew, errs
}

// BackoffEnds returns when a group may next be scaled up. It is zero for a group that has never failed.
func (l *Loop) BackoffEnds(group string) time.Time { return l.memoryOf(group).backoff.ends() }

// recordResult notes how an action went, and returns the follow-up actions. A failed scale-up backs its group off, and
// a failed drain or deletion removes the ToBeDeleted taint again.
func (l *Loop) recordResult(action Action, err error, now time.Time) (next []Action) {
	if _, grew := action.(ScaleUp); grew && err == nil {
		l.lastAdd = now
	}
	if err == nil {
		return nil
	}
	switch failed := action.(type) {
	case ScaleUp:
		next = append(next, l.backOff(failed.Group, "a scale-up was refused", now))
	case Drain:
		next = append(next, removeToBeDeletedTaint(failed.Node))
	case ScaleDown:
		for _, node := range failed.Nodes {
			next = append(next, removeToBeDeletedTaint(node))
		}
	}
	return next
}

// backOff starts a group's backoff, and returns the action that reports it. The length doubles with each failure, up to
// MaxBackoff. It stays the same for a failure during a backoff, and starts again after backoffReset.
func (l *Loop) backOff(group, why string, now time.Time) Action {
	last := &l.memoryOf(group).backoff
	length := l.settings.InitialBackoff
	if now.Before(last.ends()) {
		length = last.length
	} else if now.Sub(last.since) < backoffReset {
		length = min(2*last.length, l.settings.MaxBackoff)
	}
	*last = backoff{now, length}
	return BackOff{group, why}
}
