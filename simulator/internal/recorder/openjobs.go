package recorder

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Awaited says which jobs a step waits for.
type Awaited struct {
	// Since excludes the Jobs that CronJobs create after that time. Otherwise the wait might never end.
	Since time.Time
	// OnlyReplayed excludes the jobs that do not come from a trace.
	OnlyReplayed bool
	// ReadyTimeout is how long Kueue waits for an admitted job's pods. One that has timed out before counts as running
	// only once it has outlasted that.
	ReadyTimeout time.Duration
}

func (a Awaited) has(j *job) bool {
	return (j.Replayed || !a.OnlyReplayed) && (!j.Recurring || !j.submitted.After(a.Since))
}

// OpenJobs describes the awaited jobs that have not ended, and all that may still let one of them progress. If AnyRuns
// is set, Reasons, Due and NodeIsStarting ignore pods and nodes.
type OpenJobs struct {
	// Count is how many awaited jobs have not ended.
	Count int
	// AnyRuns is set if an awaited job is running, or any job is that will end and that no CronJob created.
	AnyRuns bool
	// Endless names one awaited job that is running and will never end, if there is any.
	Endless string
	// Reasons holds why any pod waits, since the pod may hold or free what a job needs. It has "" for an awaited
	// job whose reason is not known.
	Reasons sets.Set[quotaguard.Reason]
	// Due is the last time at which a job's deadline, or a pending pod's scale-up delay, runs out.
	Due time.Time
	// RecurringRunTime is the longest run time among CronJobs' running Jobs that are not awaited. The end of such a
	// Job may free what an awaited job needs.
	RecurringRunTime time.Duration
	// AnyHasTimedOut is set if a job has been evicted because its pods did not come up, and may be again.
	AnyHasTimedOut bool
	// AnyAwaitsNodes is set if a job that Kueue has admitted does not run, and so may time out.
	AnyAwaitsNodes bool
	// AnyHasController and AnyWasInterrupted are set if an awaited job of a manifest does not run, and if it has run
	// before. Its controller may be backing off.
	AnyHasController, AnyWasInterrupted bool
	// NodeIsStarting is set if a node has been granted, and has not registered.
	NodeIsStarting bool
	// JobChanges goes up whenever a job does anything, and NodeChanges whenever a node does.
	JobChanges, NodeChanges int
}

// OpenJobs returns the state of the awaited jobs. It visits every open job, so JobCounts is cheaper.
func (r *Recorder) OpenJobs(awaited Awaited, now time.Time) OpenJobs {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.advance(now)
	open := OpenJobs{
		AnyRuns: r.jobs.byOutlook[ending] > 0, Reasons: sets.New[quotaguard.Reason](),
		JobChanges: r.jobs.changes, NodeChanges: r.nodeChanges,
	}
	for j := range r.jobs.open {
		pod := j.runningPod()
		if j.restarts.timeouts > 0 && (pod == nil || r.now.Sub(j.runningSince) <= awaited.ReadyTimeout) {
			open.AnyHasTimedOut = true
			pod = nil
		}
		open.AnyAwaitsNodes = open.AnyAwaitsNodes || (pod == nil && j.LocalQueue != "" && j.reason != quotaguard.Queued)
		if !j.Recurring || awaited.has(j) {
			open.postponeTo(j.deadline)
		}
		switch {
		case awaited.has(j) && pod == nil:
			open.Count++
			open.Reasons.Insert(j.reason)
			open.AnyHasController = open.AnyHasController || !j.Replayed
			open.AnyWasInterrupted = open.AnyWasInterrupted || (!j.Replayed && !j.started.IsZero())
		case awaited.has(j):
			open.Count++
			open.AnyRuns = true
			if j.isEndless(pod) {
				// Taking the greatest name makes the choice independent of the set's order.
				open.Endless = max(open.Endless, j.String())
			}
		case j.Recurring && pod != nil:
			runTime, _, _ := workload.RunTime(pod.Pod, r.jobs.runTime) // it is 0 for a pod that never ends
			open.RecurringRunTime = max(open.RecurringRunTime, runTime)
		}
	}
	if !open.AnyRuns {
		r.addPodsAndNodes(&open)
	}
	return open
}

// postponeTo raises Due to the given time, if that is later.
func (o *OpenJobs) postponeTo(due time.Time) {
	if due.After(o.Due) {
		o.Due = due
	}
}

// addPodsAndNodes adds the reasons of all waiting pods, their scale-up delays, and whether a node is starting.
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

// JobCounts holds the counts of jobs that are available in constant time.
type JobCounts struct {
	// Ending and Endless count the running jobs that will and will not end. Ending excludes CronJobs' Jobs.
	Ending, Endless int
	// Replayed counts the submitted jobs that come from traces, and OpenReplayed those of them that have not ended.
	Replayed, OpenReplayed int
	// Submitted and Open count all jobs, and Evictions their restarts.
	Submitted, Open, Evictions int
}

// JobCounts returns the counts as of the latest event.
func (r *Recorder) JobCounts() JobCounts {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := r.jobs
	return JobCounts{
		Ending: all.byOutlook[ending], Endless: all.byOutlook[endless],
		Replayed: all.replayed, OpenReplayed: all.openReplayed,
		Submitted: len(all.submitted), Open: len(all.open), Evictions: r.eventCounts[report.Eviction],
	}
}
