package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// waitForJobs takes the jobs that are left as never starting once nothing has happened for so
// long that no timer of the autoscaler can still be running for them.
func (r *Runner) waitForJobs(ctx context.Context, awaited recorder.Awaited, within *metav1.Duration) error {
	lastChange, changes, deadline := r.Cluster.Now(), -1, r.Cluster.Now().Add(never)
	if within != nil {
		deadline = r.Cluster.Now().Add(within.Duration)
	}
	for {
		now, until := r.Cluster.Now(), deadline
		// A month of jobs must not be looked through at each of its events.
		if r.isUnderWay(awaited) && now.Before(deadline) {
			changes = -1
		} else {
			jobs, isBusy := r.Recorder.OpenJobs(awaited), r.hasMoreToSubmit()
			if isBusy || jobs.AnyRuns || jobs.Changes != changes {
				lastChange, changes = now, jobs.Changes
			}
			giveUp := slices.MaxFunc([]time.Time{lastChange, r.inStock}, time.Time.Compare).Add(r.patience(jobs))
			switch {
			case jobs.Endless != "" && within == nil:
				return fmt.Errorf("%s never ends; give the scenario a runTime, or the pods the annotation %s",
					jobs.Endless, pods.RunTimeAnnotation)
			case !isBusy && jobs.Count == 0:
				r.say("  ok: every job has ended")
				return nil
			case !now.Before(giveUp):
				r.say("  ok: every job has ended, but for %d that can never run", jobs.Count)
				return nil
			case !now.Before(deadline):
				return fmt.Errorf("wanted every job to end within %s, but saw %s open",
					within.Duration, plan.Plural(jobs.Count, "job"))
			case !jobs.AnyRuns && giveUp.Before(deadline):
				until = giveUp
			}
			if jobs.AnyRuns {
				changes = -1
			}
		}
		if err := r.await(ctx, until); err != nil {
			return err
		}
	}
}

func (r *Runner) hasMoreToSubmit() bool {
	return len(r.background) > 0 || r.Recorder.JobCounts().Replayed < r.toReplay
}

// isUnderWay is a quick test that the wait must go on.
func (r *Runner) isUnderWay(awaited recorder.Awaited) bool {
	counts := r.Recorder.JobCounts()
	if awaited.OnlyReplayed {
		return r.hasMoreToSubmit() || (counts.Ending > 0 && counts.OpenReplayed > 0)
	}
	return counts.Endless == 0 && (r.hasMoreToSubmit() || counts.Ending > 0)
}

// never is longer than any run.
const never = 200 * 365 * 24 * time.Hour

// finishReplays waits for the jobs of the traces, and then for their idle nodes to go, since those are paid for too.
func (r *Runner) finishReplays(ctx context.Context) error {
	if r.toReplay == 0 {
		return nil
	}
	if r.hasMoreToSubmit() || r.Recorder.JobCounts().OpenReplayed > 0 {
		r.say("Waiting for the replayed jobs")
		if err := r.waitForJobs(ctx, recorder.Awaited{OnlyReplayed: true}, nil); err != nil {
			return err
		}
	}
	s := r.Settings
	deadline := r.Cluster.Now().Add(s.UnneededTime + s.DelayAfterAdd + r.grace())
	for s.ScaleDown && r.Cluster.Now().Before(deadline) && r.hasNodesToSpare() {
		if err := r.await(ctx, deadline); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) hasNodesToSpare() bool {
	idle, all := r.Recorder.IdleNodes()
	return slices.ContainsFunc(r.Scenario.Config.NodeGroups, func(group builder.NodeGroup) bool {
		return idle[group.Name] > 0 && all[group.Name] > group.MinSize
	})
}

// grace is ample time for the autoscaler to act on what is due.
func (r *Runner) grace() time.Duration { return 5*r.Settings.ScanInterval + 5*time.Second }

// patience is the longest that the open jobs may wait with nothing happening, and yet start.
func (r *Runner) patience(jobs recorder.OpenJobs) time.Duration {
	s, patience := r.Settings, time.Duration(0)
	for reason := range jobs.Reasons {
		switch reason {
		case quotaguard.RejectedAtAdmission, quotaguard.Queued, quotaguard.OverQuota, quotaguard.FitsNoGroup,
			quotaguard.AtMaxSize:
		case quotaguard.QuotaCeiling:
			// Another group's idle node may yet go, and free the quota.
			patience = max(patience, s.UnneededTime+s.DelayAfterAdd)
		case "", quotaguard.NotYetTried, quotaguard.Ignored:
			// A controller or the scheduler may be backing off.
			patience = max(patience, time.Minute+s.Options.NewPodScaleUpDelay)
		default:
			patience = max(patience, s.ProvisionTime+s.MaxBackoff)
		}
	}
	if jobs.MayBeFreed {
		patience = max(patience, s.ProvisionTime)
	}
	return patience + r.grace()
}
