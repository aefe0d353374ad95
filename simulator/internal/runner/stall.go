package runner

import (
	"slices"
	"time"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// maxCycles bounds the wait, in cycles, while nodes or the Jobs of CronJobs keep changing and no awaited job does.
const maxCycles = 20

// stallDetector watches a period in which no awaited job runs, to decide when the remaining jobs can never run. The
// zero value starts with the next observation.
type stallDetector struct {
	// lastJobChange is when a job last changed.
	lastJobChange time.Time
	// lastChange is when a job or a node last changed, or a CronJob's Job last ran.
	lastChange time.Time
	// cycle is the longest quiet period that deadline has allowed since lastJobChange.
	cycle time.Duration
	// last is the previous observation.
	last recorder.OpenJobs
}

// observe records whether any job or node has changed since the previous observation.
func (s *stallDetector) observe(jobs recorder.OpenJobs, now time.Time) {
	if s.lastJobChange.IsZero() || jobs.JobChanges != s.last.JobChanges {
		s.lastJobChange = now
		s.lastChange = now
		s.cycle = 0
	}
	// A CronJob's Job that was running at the previous observation may have run until now.
	if jobs.NodeChanges != s.last.NodeChanges || jobs.RecurringRunTime+s.last.RecurringRunTime > 0 {
		s.lastChange = now
	}
	s.last = jobs
}

// deadline returns when to give up on the jobs, if nothing changes before: timeout after the last change, pending timer
// or stock-out. So that endless node or CronJob activity cannot put that off for ever, it is at most maxCycles such
// periods after the last change to a job.
func (s *stallDetector) deadline(timeout time.Duration, stockOutEnd time.Time) time.Time {
	period := timeout + s.last.RecurringRunTime
	// The cap keeps maxCycles * s.cycle from overflowing.
	s.cycle = max(s.cycle, min(period, never/maxCycles))
	afterLastChange := latest(s.lastChange, s.last.Due, stockOutEnd).Add(period)
	afterMaxCycles := latest(s.lastJobChange, s.last.Due, stockOutEnd).Add(maxCycles * s.cycle)
	return slices.MinFunc([]time.Time{afterLastChange, afterMaxCycles}, time.Time.Compare)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// stallTimeout returns how long nothing may happen before the open jobs count as stuck. That is the longest timer of
// the autoscaler or of a controller that could still unblock one of them, plus a grace period.
func (r *Runner) stallTimeout(jobs recorder.OpenJobs) time.Duration {
	s := r.Settings
	var timeout time.Duration
	for reason := range jobs.Reasons {
		switch reason {
		case quotaguard.RejectedAtAdmission, quotaguard.Queued, quotaguard.OverQuota, quotaguard.FitsNoGroup,
			quotaguard.AtMaxSize, quotaguard.QuotaCeiling, quotaguard.AtBudget:
			// No timer ends these waits.
		case "", quotaguard.NotYetTried, quotaguard.Ignored:
			// A controller or the scheduler may be backing off.
			timeout = max(timeout, time.Minute+s.Options.NewPodScaleUpDelay)
		case quotaguard.NodeTaken:
			timeout = max(timeout, nodegroup.ReservationWindow)
		default:
			timeout = max(timeout, s.ProvisionTime+s.MaxBackoff)
		}
	}
	// A job that times out frees its quota for another, and is itself admitted again after a backoff.
	if jobs.AnyHasTimedOut || (jobs.AnyAwaitsNodes && jobs.Reasons.Has(quotaguard.Queued)) {
		timeout = max(timeout, 2*r.readyTimeout()+r.Scenario.Kueue.WaitForPodsReady.BackoffMax)
	}
	// These are the Job controller's longest delays after a pod was refused, and after one has failed.
	if jobs.AnyHasController && r.Scenario.HasStockTimers() {
		timeout = max(timeout, time.Minute)
	}
	if jobs.AnyWasInterrupted {
		timeout = max(timeout, 10*time.Minute)
	}
	if jobs.NodeIsStarting {
		timeout = max(timeout, s.ProvisionTime)
	}
	// Removing a node frees quota, and a drain moves the pods that block a job.
	if s.ScaleDown && r.hasNodesAboveMinSize() {
		timeout = max(timeout, s.RecheckTime+max(s.UnneededTime, s.DelayAfterAdd))
	}
	return timeout + r.grace()
}

// readyTimeout returns the longest time for which Kueue waits for the pods of a job that it has admitted.
func (r *Runner) readyTimeout() time.Duration {
	config := &r.Scenario.Kueue.WaitForPodsReady
	return max(config.Timeout, config.RecoveryTimeout)
}

func (r *Runner) hasNodesAboveMinSize() bool {
	_, all := r.Recorder.IdleNodes()
	return slices.ContainsFunc(r.Scenario.Config.NodeGroups, func(group builder.NodeGroup) bool {
		return all[group.Name] > group.MinSize
	})
}
