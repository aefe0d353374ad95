package recorder

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// These bound the jobs that a report lists by name.
const (
	maxNeverStartedListed = 1000
	maxStartedListed      = 20
)

// payerOf returns the account that a job belongs to: its namespace, and the ClusterQueue behind its LocalQueue.
func (r *Recorder) payerOf(j *job) payer {
	p := payer{namespace: j.Namespace}
	if q := r.queues.Get(queues.Name{Kind: queues.LocalQueue, Namespace: j.Namespace, Name: j.LocalQueue}); q != nil {
		p.queue = q.Object.Name
	}
	return p
}

// countedJobs returns the jobs that were submitted within the window, in that order. The caller must not change it.
func (r *Recorder) countedJobs() []*job {
	if r.report.Window == nil {
		return r.jobs.submitted
	}
	return slices.DeleteFunc(slices.Clone(r.jobs.submitted), func(j *job) bool {
		return !r.report.Window.Contains(r.exactSecondsAt(j.submitted))
	})
}

// summarize counts jobs by outcome, and computes the wait statistics of those that started.
func (r *Recorder) summarize(jobs []*job) report.Jobs {
	var waits, lost []float64
	finished, restarts, stalled := 0, 0, 0
	for _, j := range jobs {
		if j.started.IsZero() {
			continue
		}
		waits = append(waits, j.waited(r.now).Seconds())
		if j.Finished {
			finished++
		}
		if j.isStalled() {
			stalled++
		}
		restarts += j.restarts.count
		if j.restarts.lostGPUHours > 0 {
			lost = append(lost, j.restarts.lostGPUHours)
		}
	}
	summary := report.JobsOf(len(jobs), finished, waits)
	summary.Restarts, summary.Stalled = restarts, stalled
	summary.LostGPUHours = report.Round(report.Total(lost))
	return summary
}

// reportJobs fills in the report's job totals, longest waits and incomplete gangs.
func (r *Recorder) reportJobs() {
	var never, longest []report.JobWait
	r.report.IncompleteGangs = []string{}
	counted := r.countedJobs()
	for _, j := range counted {
		if wait := r.waitOf(j); wait.Started {
			longest = insertIfLongest(longest, wait)
		} else {
			never = append(never, wait)
		}
		if j.isOpen() && len(j.up) > 0 && len(j.up) < j.size {
			text := fmt.Sprintf("%s: %d of its %d pods run, and hold what they have", j, len(j.up), j.size)
			r.report.IncompleteGangs = append(r.report.IncompleteGangs, text)
		}
	}
	r.report.Jobs = r.summarize(counted)
	r.report.LongestWaits = append([]report.JobWait{}, never[:min(len(never), maxNeverStartedListed)]...)
	r.report.LongestWaits = append(r.report.LongestWaits, longest...)
}

// insertIfLongest adds a wait to the maxStartedListed longest, which are sorted. Equal ones keep their order.
func insertIfLongest(longest []report.JobWait, wait report.JobWait) []report.JobWait {
	at := sort.Search(len(longest), func(i int) bool { return longest[i].Seconds < wait.Seconds })
	longest = slices.Insert(longest, at, wait)
	return longest[:min(len(longest), maxStartedListed)]
}

// waitOf returns how long a job waited, and why. The reason is the one that lasted longest or, if the job never
// started, the last one.
func (r *Recorder) waitOf(j *job) report.JobWait {
	wait := report.JobWait{
		Namespace: j.Namespace, Job: j.Kind + " " + j.Name, At: r.secondsAt(j.submitted), Started: !j.started.IsZero(),
		Seconds: report.Round(j.waited(r.now).Seconds()), Restarts: j.restarts.count,
	}
	if j.ended.IsZero() {
		j.accrue(r.now)
	}
	longest := time.Duration(-1)
	for _, c := range j.causes {
		if (wait.Started && c.lasted > longest) || (!wait.Started && c.reason == j.lastReason) {
			wait.Reason, wait.Detail = c.reason, c.detail
			longest = c.lasted
		}
	}
	return wait
}
