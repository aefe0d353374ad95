package recorder

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// The most jobs that a report names: those that never started, and the others.
const mostNeverStarted, mostStarted = 1000, 20

func (r *Recorder) payerOf(j *job) payer {
	p := payer{namespace: j.Namespace}
	if q := r.queues.Get(queues.Name{Kind: queues.LocalQueue, Namespace: j.Namespace, Name: j.LocalQueue}); q != nil {
		p.queue = q.Object.Name
	}
	return p
}

func summarize(jobs []*job) report.Jobs {
	var waits []float64
	finished := 0
	for _, j := range jobs {
		if !j.started.IsZero() {
			waits = append(waits, j.started.Sub(j.submitted).Seconds())
		}
		if j.Finished && !j.started.IsZero() {
			finished++
		}
	}
	return report.JobsOf(len(jobs), finished, waits)
}

func (r *Recorder) reportJobs() {
	var never, started []report.JobWait
	r.report.IncompleteGangs = []string{}
	for _, j := range r.jobs.submitted {
		if wait := r.waitOf(j); wait.Started {
			started = append(started, wait)
		} else {
			never = append(never, wait)
		}
		if r.jobs.open.Has(j) && len(j.up) > 0 && len(j.up) < j.size {
			text := fmt.Sprintf("%s: %d of its %d pods run, and hold what they have", j, len(j.up), j.size)
			r.report.IncompleteGangs = append(r.report.IncompleteGangs, text)
		}
	}
	slices.SortStableFunc(started, func(a, b report.JobWait) int { return cmp.Compare(b.Seconds, a.Seconds) })
	r.report.Jobs = summarize(r.jobs.submitted)
	r.report.LongestWaits = append([]report.JobWait{}, never[:min(len(never), mostNeverStarted)]...)
	r.report.LongestWaits = append(r.report.LongestWaits, started[:min(len(started), mostStarted)]...)
}

// waitOf gives the reason that held a job the longest or, if it never started, the last.
func (r *Recorder) waitOf(j *job) report.JobWait {
	wait := report.JobWait{
		Namespace: j.Namespace, Job: j.Kind + " " + j.Name, At: r.secondsAt(j.submitted), Started: !j.started.IsZero(),
		Seconds: report.Round(cmp.Or(j.started, j.ended, r.now).Sub(j.submitted).Seconds()),
	}
	longest := time.Duration(-1)
	for _, c := range j.causes {
		if (wait.Started && c.lasted > longest) || (!wait.Started && c.reason == j.last) {
			wait.Reason, wait.Detail, longest = c.reason, c.detail, c.lasted
		}
	}
	return wait
}
