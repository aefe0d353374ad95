package recorder

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/workload"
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

// OpenJobs is the awaited jobs that have not ended, and all that may yet change one of them.
type OpenJobs struct {
	Count int
	// AnyRuns is set if a job runs that is awaited, or that will end and has no successor.
	AnyRuns bool
	// Endless names one that runs and never ends, if there is any.
	Endless string
	// Reasons holds why any pod waits, since the pod may hold or free what a job needs. It has "" for an awaited
	// job whose reason is not known.
	Reasons sets.Set[quotaguard.Reason]
	// Due is the last time at which a job's deadline, or a pending pod's scale-up delay, runs out.
	Due time.Time
	// RecurringRunTime is the longest of the running Jobs of CronJobs that are not awaited. Each may free something.
	RecurringRunTime time.Duration
	// NodeIsStarting is set if a node has been granted, and has not registered.
	NodeIsStarting bool
	// JobChanges goes up whenever a job does anything, and NodeChanges whenever a node does.
	JobChanges, NodeChanges int
}

// OpenJobs looks at every open job.
func (r *Recorder) OpenJobs(awaited Awaited) OpenJobs {
	r.mu.Lock()
	defer r.mu.Unlock()
	open := OpenJobs{
		AnyRuns: len(r.jobs.ending) > 0, Reasons: sets.New[quotaguard.Reason](),
		JobChanges: r.jobs.changes, NodeChanges: r.nodeChanges,
	}
	for j := range r.jobs.open {
		pod := j.runningPod()
		if !j.Recurring || awaited.has(j) {
			open.postponeTo(j.deadline)
		}
		switch {
		case awaited.has(j) && pod == nil:
			open.Count++
			open.Reasons.Insert(j.now)
		case awaited.has(j):
			open.Count, open.AnyRuns = open.Count+1, true
			if r.jobs.endless.Has(j) {
				open.Endless = max(open.Endless, j.String())
			}
		case j.Recurring && pod != nil:
			runTime, _, _ := workload.RunTime(pod, r.jobs.runTime) // it is 0 for a pod that never ends
			open.RecurringRunTime = max(open.RecurringRunTime, runTime)
		}
	}
	if !open.AnyRuns {
		r.addPodsAndNodes(&open)
	}
	return open
}

func (o *OpenJobs) postponeTo(due time.Time) {
	if due.After(o.Due) {
		o.Due = due
	}
}

func (r *Recorder) addPodsAndNodes(open *OpenJobs) {
	for reason, count := range r.waiting.total {
		if count > 0 {
			open.Reasons.Insert(reason)
		}
	}
	for _, pod := range r.pods {
		if pod.Spec.NodeName != "" || pod.foreign {
			continue
		}
		if delay := caoptions.FactsOf(pod.Pod).ScaleUpDelay; delay > 0 {
			open.postponeTo(pod.firstSeen.Add(delay))
		}
	}
	for name, n := range r.costs.nodes {
		open.NodeIsStarting = open.NodeIsStarting || (n.group != nil && r.nodes[name] == nil)
	}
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
