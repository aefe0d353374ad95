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
)

// waitForJobs returns once every awaited job has ended, or nothing can change those that are left.
func (r *Runner) waitForJobs(ctx context.Context, awaited recorder.Awaited, within *metav1.Duration) error {
	limit := ptr.Deref(within, metav1.Duration{Duration: never}).Duration
	deadline, quiet := r.Cluster.Now().Add(limit), &standstill{}
	for {
		now, until := r.Cluster.Now(), deadline
		// A month of jobs must not be looked through at each of its events.
		if r.isUnderWay(awaited) && now.Before(deadline) {
			quiet = &standstill{}
		} else {
			jobs, isBusy := r.Recorder.OpenJobs(awaited), r.hasMoreToSubmit()
			giveUp := deadline.Add(never)
			if isBusy || jobs.AnyRuns {
				quiet = &standstill{}
			} else {
				quiet.observe(jobs, now)
				giveUp = quiet.end(r.patience(jobs), r.inStock)
			}
			switch {
			case jobs.Endless != "" && within == nil:
				return fmt.Errorf("%s never ends; give the scenario a runTime, or the pods the annotation %s",
					jobs.Endless, workload.RunTimeAnnotation)
			case !isBusy && jobs.Count == 0:
				r.say("  ok: every job has ended")
				return nil
			case !now.Before(giveUp):
				r.say("  ok: every job has ended, but for %d that can never run", jobs.Count)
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
const never = 250 * 365 * 24 * time.Hour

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
