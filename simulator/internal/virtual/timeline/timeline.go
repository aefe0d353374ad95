// Package timeline is the virtual engine's clock and its queue of future events.
package timeline

import (
	"math"
	"time"

	"github.com/google/btree"
)

// Epoch is when every run begins, so that CronJobs fall on the same times in each. It is a Monday.
var Epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// Horizon is the longest run. It keeps every time well within what a time.Duration holds.
const Horizon = 200 * 365 * 24 * time.Hour

// Phase orders the events of one instant.
type Phase int

// The phases, in order.
const (
	// Scan comes first, so that the autoscaler sees only what has happened before its tick.
	Scan Phase = iota
	// Completion is for what ends, so that the room is free for what arrives at the same instant.
	Completion
	Arrival
)

// Event is a function that is due at some time.
type Event struct {
	slot
	fire func()
}

// slot is an event's place in the order of all events.
type slot struct {
	at    time.Duration
	phase Phase
	// serial keeps the events of one instant and phase in the order in which they were scheduled.
	serial uint64
}

// entry repeats an event's slot in the tree, so that a search need not read thousands of events all over the heap.
type entry struct {
	slot
	event *Event
}

func (e entry) isBefore(other entry) bool {
	if e.at != other.at {
		return e.at < other.at
	}
	if e.phase != other.phase {
		return e.phase < other.phase
	}
	return e.serial < other.serial
}

// Timeline is a clock that moves only when it is told to. It implements clock.PassiveClock.
type Timeline struct {
	elapsed   time.Duration
	now       time.Time
	events    *btree.BTreeG[entry]
	scheduled uint64
}

// New returns a timeline that stands at Epoch.
func New() *Timeline { return &Timeline{now: Epoch, events: btree.NewG(16, entry.isBefore)} }

// Now returns the virtual time.
func (t *Timeline) Now() time.Time { return t.now }

// Since returns the virtual time that has passed since then.
func (t *Timeline) Since(then time.Time) time.Duration { return t.now.Sub(then) }

// Elapsed returns the virtual time since Epoch.
func (t *Timeline) Elapsed() time.Duration { return t.elapsed }

// After schedules a function. With a negative delay, it is due now.
func (t *Timeline) After(delay time.Duration, phase Phase, fire func()) *Event {
	t.scheduled++
	delay = min(max(delay, 0), math.MaxInt64-t.elapsed)
	e := &Event{slot{t.elapsed + delay, phase, t.scheduled}, fire}
	t.events.ReplaceOrInsert(entry{e.slot, e})
	return e
}

// Cancel keeps an event from firing. It does nothing for one that is nil or has fired.
func (t *Timeline) Cancel(e *Event) {
	if e != nil {
		t.events.Delete(entry{slot: e.slot})
	}
}

// Advance moves the clock to the next event, but not past the given time or the Horizon. It fires nothing.
func (t *Timeline) Advance(until time.Time) {
	to := min(max(until.Sub(Epoch), t.elapsed), Horizon)
	if next, found := t.events.Min(); found {
		to = min(to, next.at)
	}
	t.elapsed = to
	t.now = Epoch.Add(to)
}

// FireDue fires every event that is due, including those that they schedule for now. It reports whether there was any.
func (t *Timeline) FireDue() (fired bool) {
	for {
		next, found := t.events.Min()
		if !found || next.at > t.elapsed {
			return fired
		}
		t.events.DeleteMin()
		next.event.fire()
		fired = true
	}
}
