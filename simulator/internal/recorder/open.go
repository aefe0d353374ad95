package recorder

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/quotaguard"
)

// Awaited says which jobs a step waits for.
type Awaited struct {
	// Since leaves out the Jobs that CronJobs have made after that time, or there might never be none.
	Since time.Time
	// OnlyReplayed leaves out those that come from no trace.
	OnlyReplayed bool
}

func (a Awaited) has(j *job) bool {
	return (j.Replayed || !a.OnlyReplayed) && (!j.Recurring || !j.submitted.After(a.Since))
}

// OpenJobs is the awaited jobs that have not ended.
type OpenJobs struct {
	Count int
	// AnyRuns is set if a job runs that is awaited, or that will end and has no successor.
	AnyRuns bool
	// Endless names one that runs and never ends, if there is any.
	Endless string
	// Reasons holds why the others wait. It has "" for one whose reason is not known.
	Reasons sets.Set[quotaguard.Reason]
	// MayBeFreed is set if a Job runs that a CronJob has made since.
	MayBeFreed bool
	// Changes goes up whenever a job or a node does anything.
	Changes int
}

// OpenJobs looks at every open job.
func (r *Recorder) OpenJobs(awaited Awaited) OpenJobs {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := OpenJobs{AnyRuns: len(r.jobs.ending) > 0, Reasons: sets.New[quotaguard.Reason](), Changes: r.jobs.changes}
	for j := range r.jobs.open {
		runs := j.runningPod() != nil
		if !awaited.has(j) {
			open.MayBeFreed = open.MayBeFreed || (runs && j.Recurring)
			continue
		}
		if open.Count++; !runs {
			open.Reasons.Insert(j.now)
		} else if r.jobs.endless.Has(j) {
			open.Endless = max(open.Endless, j.String())
		}
		open.AnyRuns = open.AnyRuns || runs
	}
	return open
}

// JobCounts is what can be told of the jobs without looking at each.
type JobCounts struct {
	// Ending and Endless count those that run, as their run time has an end or has none. Ending leaves out CronJobs'.
	Ending, Endless int
	// Replayed counts those of traces that have been submitted, and OpenReplayed those of them that have not ended.
	Replayed, OpenReplayed int
}

// JobCounts counts as of the latest event.
func (r *Recorder) JobCounts() JobCounts {
	r.mu.Lock()
	defer r.mu.Unlock()
	return JobCounts{len(r.jobs.ending), len(r.jobs.endless), r.jobs.replayed, r.jobs.openReplayed}
}
