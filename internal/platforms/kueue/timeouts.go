package kueue

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// The reasons for an eviction other than preemption.
const (
	PodsReadyTimeout             = "PodsReadyTimeout"
	MaximumExecutionTimeExceeded = "MaximumExecutionTimeExceeded"
)

// timeouts is what a workload's deadlines are computed from.
type timeouts struct {
	// deadline is its key among the scheduler's timers. It is zero if it has none.
	deadline time.Time
	// isReady is set while all its pods are ready, and wasReady once they have been since its last admission.
	isReady, wasReady bool
	notReadySince     time.Time
	// requeues counts its evictions for pods that were not ready. requeueAt is set during the backoff after one.
	requeues  int32
	requeueAt time.Time
	// execTime is how long it was admitted before its last admission.
	execTime time.Duration
	// deactivation says why Kueue has given it up for good, if it has.
	deactivation string
}

// IsDeactivated reports whether Kueue will never admit the workload again.
func (t *timeouts) IsDeactivated() bool { return t.deactivation != "" }

// startAdmission restarts the clock of waitForPodsReady.
func (t *timeouts) startAdmission(now time.Time, isReady bool) {
	t.isReady, t.wasReady, t.notReadySince = isReady, isReady, now
}

func hasEarlierDeadline(a, b *Workload) bool {
	return cmp.Or(a.deadline.Compare(b.deadline), cmp.Compare(a.Serial, b.Serial)) < 0
}

func (s *Scheduler) blocksAdmission() bool {
	return s.config.WaitForPodsReady.BlockAdmission && !s.options.AssumeReady
}

// SetReady notes whether all the pods of an admitted workload are ready or have succeeded.
func (s *Scheduler) SetReady(w *Workload, isReady bool, now time.Time) {
	if w.Queue == nil || w.isReady == isReady {
		return
	}
	w.isReady = isReady
	if isReady {
		w.wasReady = true
		s.countReady()
	} else {
		w.notReadySince = now
		s.notReady++
	}
	s.setTimer(w)
}

// countReady follows a workload that no longer holds up admission.
func (s *Scheduler) countReady() {
	s.notReady--
	if s.notReady == 0 && s.blocked != nil {
		s.markDirty(s.blocked)
		s.blocked = nil
	}
}

// readyDeadline returns when an admitted workload is evicted unless its pods are ready. It is zero if it never is.
func (s *Scheduler) readyDeadline(w *Workload) time.Time {
	timeout := s.config.WaitForPodsReady.Timeout
	if w.wasReady {
		timeout = s.config.WaitForPodsReady.RecoveryTimeout
	}
	if w.isReady || timeout == 0 {
		return time.Time{}
	}
	return w.notReadySince.Add(timeout)
}

// execDeadline returns when an admitted workload has used up its maximum execution time. It is zero if it has none.
func (w *Workload) execDeadline() time.Time {
	if w.maxExecTime == 0 {
		return time.Time{}
	}
	return w.admitted.Add(w.maxExecTime - w.execTime)
}

func (s *Scheduler) setTimer(w *Workload) {
	s.timers.Delete(w)
	w.deadline = w.requeueAt
	if w.Queue != nil {
		ready, exec := s.readyDeadline(w), w.execDeadline()
		w.deadline = ready
		if !exec.IsZero() && (ready.IsZero() || exec.Before(ready)) {
			w.deadline = exec
		}
	}
	if !w.deadline.IsZero() {
		s.timers.ReplaceOrInsert(w)
	}
}

// NextDeadline returns when Schedule must be called even if nothing changes. It is zero if there is no such time.
func (s *Scheduler) NextDeadline() time.Time {
	if w, found := s.timers.Min(); found {
		return w.deadline
	}
	return time.Time{}
}

// expireTimers evicts the workloads whose time is up, and queues those whose backoff is over.
func (s *Scheduler) expireTimers() {
	for {
		w, found := s.timers.Min()
		if !found || w.deadline.After(s.round.now) {
			return
		}
		switch {
		case w.Queue == nil:
			w.requeueAt = time.Time{}
			s.arrive(w)
		case w.deadline.Equal(w.execDeadline()):
			w.deactivation = fmt.Sprint("it has run for its maximum execution time of ", w.maxExecTime)
			s.evict(w, MaximumExecutionTimeExceeded, w.deactivation)
		default:
			s.evictAsNotReady(w)
		}
		s.setTimer(w)
	}
}

// evictAsNotReady evicts a workload, and starts a backoff that doubles with each such eviction. Past the limit on
// retries it deactivates the workload instead.
func (s *Scheduler) evictAsNotReady(w *Workload) {
	config, now := &s.config.WaitForPodsReady, s.round.now
	message := fmt.Sprintf("its pods were not ready within %s", w.deadline.Sub(w.notReadySince))
	s.evict(w, PodsReadyTimeout, message)
	if config.BackoffLimit != nil && w.requeues >= *config.BackoffLimit {
		w.deactivation = message + ", and it has no retry left"
		return
	}
	backoff := math.Ldexp(float64(config.BackoffBase), int(min(w.requeues, 62)))
	w.requeues++
	if !config.RequeueByCreation {
		w.timestamp = now
	}
	if w.node != nil {
		w.requeueAt = now.Add(time.Duration(min(backoff, float64(config.BackoffMax))))
	}
}
