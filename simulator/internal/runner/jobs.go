package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// waitForJobs waits until every awaited job has ended, or those that are left can never run. It fails if within passes
// first or, with no within, if a job would run for ever.
func (r *Runner) waitForJobs(ctx context.Context, awaited recorder.Awaited, within *metav1.Duration) error {
	limit := ptr.Deref(within, metav1.Duration{Duration: never}).Duration
	deadline := r.Cluster.Now().Add(limit)
	awaited.ReadyTimeout = r.readyTimeout()
	var stall stallDetector
	r.isWaitingForJobs = within == nil
	defer func() { r.isWaitingForJobs = false }()
	if awaited.OnlyReplayed && within == nil {
		if err := r.awaitSubmissions(ctx); err != nil {
			return err
		}
	}
	for {
		now := r.Cluster.Now()
		until := deadline
		// Listing the open jobs at every event would be too slow for a long trace, so try the counters first.
		if r.mustKeepWaiting(awaited) && now.Before(deadline) {
			stall = stallDetector{}
		} else {
			jobs := r.Recorder.OpenJobs(awaited, now)
			isBusy := r.hasMoreToSubmit()
			giveUp := deadline.Add(never)
			if isBusy || jobs.AnyRuns {
				stall = stallDetector{}
			} else {
				stall.observe(jobs, now)
				giveUp = stall.deadline(r.stallTimeout(jobs), r.stockOutEnd)
			}
			switch {
			case jobs.Endless != "" && within == nil:
				return fmt.Errorf("%s never ends; give the scenario a runTime, or the pods the annotation %s",
					jobs.Endless, workload.RunTimeAnnotation)
			case !isBusy && jobs.Count == 0:
				r.progressf("  ok: every job has ended")
				return nil
			case !now.Before(giveUp):
				r.progressf("  ok: every job has ended, but for %d that can never run", jobs.Count)
				return nil
			case !now.Before(deadline):
				return fmt.Errorf("wanted every job to end within %s, but saw %s open",
					limit, display.Plural(jobs.Count, "job"))
			case giveUp.Before(deadline):
				until = giveUp
			}
		}
		if err := r.await(ctx, until); err != nil {
			return err
		}
	}
}

// hasMoreToSubmit reports whether a repetition or a job of a trace is still to come.
func (r *Runner) hasMoreToSubmit() bool {
	return len(r.repetitions) > 0 || r.Recorder.JobCounts().Replayed < r.traceJobs
}

// mustKeepWaiting reports, from the recorder's counters alone, that a job is still to be submitted or to end. If it
// returns false, the caller must look at the open jobs to decide.
func (r *Runner) mustKeepWaiting(awaited recorder.Awaited) bool {
	counts := r.Recorder.JobCounts()
	if awaited.OnlyReplayed {
		return r.hasMoreToSubmit() || (counts.Ending > 0 && counts.OpenReplayed > 0)
	}
	return counts.Endless == 0 && (r.hasMoreToSubmit() || counts.Ending > 0)
}

// never is longer than any run.
const never = 250 * 365 * 24 * time.Hour

// replay starts a trace.
func (r *Runner) replay(ctx context.Context, trace *replay.Replay) error {
	r.traceJobs += len(trace.Jobs)
	if last := r.Cluster.Now().Add(trace.Jobs[len(trace.Jobs)-1].Submit); last.After(r.lastSubmission) {
		r.lastSubmission = last
	}
	return r.Cluster.Replay(ctx, trace)
}

// awaitSubmissions waits until the last job of the traces is due. Before that, only a lost goal can end the wait for
// the jobs, so the engine need not stop at each event.
func (r *Runner) awaitSubmissions(ctx context.Context) error {
	for r.Cluster.Now().Before(r.lastSubmission) {
		if err := r.checkGoals(); err != nil {
			return err
		}
		until := r.lastSubmission
		if w := r.goalWatch; w != nil && w.next.Before(until) {
			until = w.next
		}
		if err := r.sleepUntil(ctx, until); err != nil {
			return err
		}
	}
	return nil
}

// finishReplays waits for the jobs of the traces to end, and then for scale-down to remove the idle nodes, since those
// cost money too.
func (r *Runner) finishReplays(ctx context.Context) error {
	if r.traceJobs == 0 {
		return nil
	}
	if r.hasMoreToSubmit() || r.Recorder.JobCounts().OpenReplayed > 0 {
		r.progressf("Waiting for the replayed jobs")
		if err := r.waitForJobs(ctx, recorder.Awaited{OnlyReplayed: true}, nil); err != nil {
			return err
		}
	}
	s := r.Settings
	// The nodes go a few at a time.
	_, nodes := r.Recorder.IdleNodes()
	rounds := 0
	for _, count := range nodes {
		rounds += count/max(s.MaxDeletions, 1) + 1
	}
	deletionTime := time.Duration(rounds) * (s.ScanInterval + s.DelayAfterTaint)
	deadline := r.Cluster.Now().Add(s.UnneededTime + s.DelayAfterAdd + deletionTime + r.grace())
	for s.ScaleDown && r.Cluster.Now().Before(deadline) && r.hasRemovableNodes() {
		if err := r.await(ctx, deadline); err != nil {
			return err
		}
	}
	return nil
}

// hasRemovableNodes reports whether any group has an idle node and is above its minimum size.
func (r *Runner) hasRemovableNodes() bool {
	idle, all := r.Recorder.IdleNodes()
	return slices.ContainsFunc(r.Scenario.Config.NodeGroups, func(group builder.NodeGroup) bool {
		return idle[group.Name] > 0 && all[group.Name] > group.MinSize
	})
}

// grace returns a margin of several scans, in which the autoscaler is sure to act on a timer that has expired.
func (r *Runner) grace() time.Duration { return 5*r.Settings.ScanInterval + 5*time.Second }
