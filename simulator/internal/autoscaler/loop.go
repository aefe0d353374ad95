// Package autoscaler is a small autoscaler, for runs without a real one. It turns a view of the
// cluster and a time into actions, and places pods as the guard does. Package driver carries them out.
package autoscaler

import (
	"errors"
	"time"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/placement"
)

// backoffReset is how long after a group's last failure its backoff starts short again.
const backoffReset = 3 * time.Hour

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

	examples map[string]*placement.NodeSample
	// backedOff holds each group's last backoff.
	backedOff map[string]backoff
	lastAdd   time.Time
	// unregistered and unneeded hold, by group, since when each node has been so.
	unregistered, unneeded map[string]map[string]time.Time
	// rechecks is by group and node too.
	rechecks map[string]map[string]recheck

	reader cachingReader
}

// New returns a Loop.
func New(settings Settings) *Loop {
	return &Loop{
		settings:     settings,
		examples:     map[string]*placement.NodeSample{},
		backedOff:    map[string]backoff{},
		unregistered: map[string]map[string]time.Time{},
		rechecks:     map[string]map[string]recheck{},
		unneeded:     map[string]map[string]time.Time{},
	}
}

// Scan returns what to do now, in order. One group grows in a scan, since a grant changes the others' headroom.
func (l *Loop) Scan(view *View, now time.Time) (actions []Action) {
	s := l.newScan(view, now)
	for _, g := range s.groups {
		if len(g.lost) > 0 {
			actions = append(actions, l.backOff(g.Name, "nodes did not start", now), GiveUp{g.Name, g.lost})
		}
	}
	if best := s.chooseOption(); best.group != nil {
		return append(actions, ScaleUp{best.group.Name, best.nodes})
	}
	actions = append(actions, s.scaleDown()...)
	return append(actions, s.postponed...)
}

// CarryOut takes a scan's actions, and those that follow from how they went. If a group has
// grown, another may need to, so the caller should scan again at once.
func (l *Loop) CarryOut(actions []Action, clock clock.PassiveClock, do func(Action) error) (grew bool, errs error) {
	for len(actions) > 0 {
		action := actions[0]
		err := do(action)
		_, isScaleUp := action.(ScaleUp)
		grew, errs = grew || (isScaleUp && err == nil), errors.Join(errs, err)
		actions = append(actions[1:], l.Done(action, err, clock.Now())...)
	}
	return grew, errs
}

// BackoffEnds is when a group may next be asked to grow.
func (l *Loop) BackoffEnds(group string) time.Time { return l.backedOff[group].ends() }

// Done tells the loop how an action went, and returns any that follow from it.
func (l *Loop) Done(action Action, err error, now time.Time) (next []Action) {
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
		next = append(next, untaint(failed.Node))
	case ScaleDown:
		for _, node := range failed.Nodes {
			next = append(next, untaint(node))
		}
	}
	return next
}

func (l *Loop) backOff(group, why string, now time.Time) Action {
	last, length := l.backedOff[group], l.settings.InitialBackoff
	if now.Before(last.ends()) {
		length = last.length
	} else if now.Sub(last.since) < backoffReset {
		length = min(2*last.length, l.settings.MaxBackoff)
	}
	l.backedOff[group] = backoff{now, length}
	return BackOff{group, why}
}
