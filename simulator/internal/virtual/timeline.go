package virtual

import (
	"math"
	"time"

	"github.com/google/btree"
)

// epoch is when every run begins, so that CronJobs fall on the same times in each. It is a Monday.
var epoch = time.Date(2026, time.January, 5, 0, 0, 0, 0, time.UTC)

// horizon is the longest run. It keeps every time well within what a time.Duration holds.
const horizon = 200 * 365 * 24 * time.Hour

// phase orders the events of one instant.
type phase int

const (
	// scanning comes first, so that a scan sees only what has happened before its tick.
	scanning phase = iota
	ending
	arriving
)

type event struct {
	at     time.Duration
	phase  phase
	serial uint64
	fire   func()
}

// timeline is the clock and the event queue.
type timeline struct {
	elapsed   time.Duration
	now       time.Time
	events    *btree.BTreeG[*event]
	scheduled uint64
}

func newTimeline() timeline {
	return timeline{now: epoch, events: btree.NewG(16, func(a, b *event) bool {
		if a.at != b.at {
			return a.at < b.at
		}
		return a.phase < b.phase || (a.phase == b.phase && a.serial < b.serial)
	})}
}

// Now is the virtual time.
func (t *timeline) Now() time.Time { return t.now }

// Since is by the virtual time.
func (t *timeline) Since(then time.Time) time.Duration { return t.now.Sub(then) }

// after schedules an event. One that is overdue is due now.
func (t *timeline) after(d time.Duration, phase phase, fire func()) *event {
	t.scheduled++
	e := &event{t.elapsed + min(max(d, 0), math.MaxInt64-t.elapsed), phase, t.scheduled, fire}
	t.events.ReplaceOrInsert(e)
	return e
}

// cancel takes an event that is nil or has fired too. It clears the pointer.
func (t *timeline) cancel(e **event) {
	if *e != nil {
		t.events.Delete(*e)
		*e = nil
	}
}

// advance moves the clock to the next event, or at most to the given time.
func (t *timeline) advance(until time.Time) {
	to := min(max(until.Sub(epoch), t.elapsed), horizon)
	if next, found := t.events.Min(); found {
		to = min(to, next.at)
	}
	t.elapsed, t.now = to, epoch.Add(to)
}

// fireDue fires the next event if it is due, and reports whether it has.
func (t *timeline) fireDue() bool {
	next, found := t.events.Min()
	if !found || next.at > t.elapsed {
		return false
	}
	t.events.DeleteMin()
	next.fire()
	return true
}
