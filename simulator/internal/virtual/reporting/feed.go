package reporting

import (
	"time"

	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

const (
	// batchSize is how many changes are handed to the other goroutine at once, and maxBatches how many such batches it
	// may be behind.
	batchSize  = 512
	maxBatches = 16
)

// Feed delivers changes to the recorder and the auditor, in order and with the time at which each happened. While
// RunBehind lasts it does so on another goroutine, as watches would, so that a long run uses two cores. No event may
// therefore refer to anything that the engine still changes.
//
// A Feed is also the clock of those two. It stands at the time of the change that is being delivered.
type Feed struct {
	engineClock clock.PassiveClock
	record      func(time.Time, recorder.Event)
	// OnAdvance, if set, is called before the first change of each later time.
	OnAdvance func(now time.Time)
	now       time.Time

	// isBehind is set during RunBehind, and pending holds the changes that have yet to be handed over.
	isBehind bool
	pending  []change
	// batches is nil while the other goroutine does not run. That closes done when it ends.
	batches chan []change
	done    chan struct{}
}

// change is an event for the recorder, or else a function to call.
type change struct {
	at    time.Time
	event recorder.Event
	call  func()
}

// NewFeed returns a Feed that takes the time of each change from a clock, and passes its events to record.
func NewFeed(engineClock clock.PassiveClock, record func(time.Time, recorder.Event)) *Feed {
	return &Feed{engineClock: engineClock, record: record, now: engineClock.Now()}
}

// Now returns the time of the change that is being delivered. Only the receivers may call it.
func (f *Feed) Now() time.Time { return f.now }

// Since returns the time from then to Now.
func (f *Feed) Since(then time.Time) time.Duration { return f.now.Sub(then) }

// Record delivers an event to the recorder.
func (f *Feed) Record(event recorder.Event) { f.add(change{event: event}) }

// Call calls a function in its turn.
func (f *Feed) Call(call func()) { f.add(change{call: call}) }

func (f *Feed) add(c change) {
	c.at = f.engineClock.Now()
	if !f.isBehind {
		f.deliver(c)
		return
	}
	f.pending = append(f.pending, c)
	if len(f.pending) < batchSize {
		return
	}
	if f.batches == nil {
		f.batches, f.done = make(chan []change, maxBatches), make(chan struct{})
		go f.deliverBatches()
	}
	f.batches <- f.pending
	f.pending = make([]change, 0, batchSize)
}

func (f *Feed) deliverBatches() {
	defer close(f.done)
	for batch := range f.batches {
		f.deliver(batch...)
	}
}

func (f *Feed) deliver(changes ...change) {
	for _, c := range changes {
		if c.at.After(f.now) {
			f.now = c.at
			if f.OnAdvance != nil {
				f.OnAdvance(c.at)
			}
		}
		if c.event != nil {
			f.record(c.at, c.event)
		} else {
			c.call()
		}
	}
}

// RunBehind calls simulate, and lets the receivers fall behind meanwhile. They have caught up when it returns.
func (f *Feed) RunBehind(simulate func() error) error {
	f.isBehind = true
	defer func() {
		f.CatchUp()
		f.isBehind = false
	}()
	return simulate()
}

// CatchUp returns once every change so far has been delivered.
func (f *Feed) CatchUp() {
	if f.batches != nil {
		close(f.batches)
		<-f.done
		f.batches = nil
	}
	f.deliver(f.pending...)
	f.pending = f.pending[:0]
}
