package controllers

import (
	"cmp"
	"time"

	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// The first and the longest delay after which a controller tries again to create a pod that was refused.
var (
	jobBackoff      = backoff{base: time.Second, longest: time.Minute}
	replicasBackoff = backoff{base: 5 * time.Millisecond, longest: 1000 * time.Second}
)

// backoff is the schedule on which a controller retries. Controllers do not watch quotas, so they notice only at one of
// those times that a pod would now be admitted. The zero value retries at once.
type backoff struct {
	base, longest time.Duration
	// since is the time of the first refusal in a row, or zero.
	since time.Time
	// isAwake is set if the controller tries now, because of a retry or of an event of its own.
	isAwake bool
	// retry is set while the set is out of its wait queue until its next retry.
	retry *timeline.Event
}

func (b *backoff) onRefused(now time.Time) {
	b.since = cmp.Or(b.since, now)
	b.isAwake = false
}

func (b *backoff) reset() { b.since = time.Time{} }

// untilRetry returns the time from now to the next retry. The delay between retries doubles up to the longest.
func (b *backoff) untilRetry(now time.Time) time.Duration {
	if b.base == 0 || b.since.IsZero() || b.isAwake {
		return 0
	}
	left := b.since.Sub(now)
	for delay := b.base; left < 0 && delay < b.longest; delay *= 2 {
		left += delay
	}
	return (left%b.longest + b.longest) % b.longest
}

// awaitRetry reports whether a set whose pod would be admitted must wait for its controller's next retry. If so, it
// takes the set out of its wait queue until then.
func (m *Manager) awaitRetry(s *podSet) bool {
	delay := s.backoff.untilRetry(m.timeline.Now())
	if delay == 0 {
		return false
	}
	m.blocked.remove(s)
	m.timeline.Cancel(s.backoff.retry)
	s.backoff.retry = m.timeline.After(delay, timeline.Arrival, func() {
		s.backoff.isAwake = true
		m.sync(s)
	})
	return true
}
