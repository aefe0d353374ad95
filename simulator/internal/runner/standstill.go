package runner

import (
	"slices"
	"time"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// maxCycles bounds the wait while nodes or the Jobs of CronJobs come and go for ever, and no awaited job changes.
const maxCycles = 20

// standstill follows a time in which no awaited job runs, to find when nothing can change one any more.
// The zero value starts with the next observation.
type standstill struct {
	// lastJobChange and lastChange are when a job last did anything, and when a node or a CronJob's Job did too.
	lastJobChange, lastChange time.Time
	// cycle is the longest that one turn of that activity has been seen to take.
	cycle time.Duration
	last  recorder.OpenJobs
}

func (s *standstill) observe(jobs recorder.OpenJobs, now time.Time) {
	if s.lastJobChange.IsZero() || jobs.JobChanges != s.last.JobChanges {
		s.lastJobChange, s.lastChange, s.cycle = now, now, 0
	}
	// A recurring Job that ran at the last look may have run until now.
	if jobs.NodeChanges != s.last.NodeChanges || jobs.RecurringRunTime+s.last.RecurringRunTime > 0 {
		s.lastChange = now
	}
	s.last = jobs
}

// end is when to give up, if nothing changes before. inStock is when the last stock-out ends.
func (s *standstill) end(patience time.Duration, inStock time.Time) time.Time {
	s.cycle = max(s.cycle, min(patience+s.last.RecurringRunTime, never/maxCycles))
	quiet := latest(s.lastChange, s.last.Due, inStock).Add(patience + s.last.RecurringRunTime)
	bound := latest(s.lastJobChange, s.last.Due, inStock).Add(maxCycles * s.cycle)
	return slices.MinFunc([]time.Time{quiet, bound}, time.Time.Compare)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// patience is the longest that nothing may happen, while a timer of the autoscaler or a controller still runs
// that could change a job.
func (r *Runner) patience(jobs recorder.OpenJobs) time.Duration {
	s, patience := r.Settings, time.Duration(0)
	for reason := range jobs.Reasons {
		switch reason {
		case quotaguard.RejectedAtAdmission, quotaguard.Queued, quotaguard.OverQuota, quotaguard.FitsNoGroup,
			quotaguard.AtMaxSize, quotaguard.QuotaCeiling:
		case "", quotaguard.NotYetTried, quotaguard.Ignored:
			// A controller or the scheduler may be backing off.
			patience = max(patience, time.Minute+s.Options.NewPodScaleUpDelay)
		case quotaguard.NodeTaken:
			patience = max(patience, nodegroup.ReservationWindow)
		default:
			patience = max(patience, s.ProvisionTime+s.MaxBackoff)
		}
	}
	if jobs.NodeIsStarting {
		patience = max(patience, s.ProvisionTime)
	}
	// A node that goes frees quota, and a drain moves the pods that are in a job's way.
	if s.ScaleDown && r.hasNodesAboveMinSize() {
		patience = max(patience, s.RecheckTime+max(s.UnneededTime, s.DelayAfterAdd))
	}
	return patience + r.grace()
}

func (r *Runner) hasNodesAboveMinSize() bool {
	_, all := r.Recorder.IdleNodes()
	return slices.ContainsFunc(r.Scenario.Config.NodeGroups, func(group builder.NodeGroup) bool {
		return all[group.Name] > group.MinSize
	})
}
