package runner

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// waitForJobs takes the jobs that are left as never starting once nothing has happened for so
// long that no timer of the autoscaler can still be running for them.
func (r *Runner) waitForJobs(ctx context.Context, within *metav1.Duration) error {
	began := r.Cluster.Now()
	lastChange, changes := began, -1
	for {
		now, jobs := r.Cluster.Now(), r.Recorder.OpenJobs(began)
		for name, pod := range jobs.Running {
			if _, ends, _ := pods.RunTime(pod, r.Scenario.RunTime); !ends && within == nil {
				return fmt.Errorf("%s never ends; give the scenario a runTime, or the pods the annotation %s",
					name, pods.RunTimeAnnotation)
			}
		}
		isBusy := len(r.background) > 0
		if isBusy || len(jobs.Running) > 0 || jobs.Changes != changes || now.Before(r.inStock) {
			lastChange, changes = now, jobs.Changes
		}
		switch {
		case !isBusy && jobs.Count == 0:
			r.say("  ok: every job has ended")
			return nil
		case now.Sub(lastChange) >= r.patience(jobs):
			r.say("  ok: every job has ended, but for %d that can never run", jobs.Count)
			return nil
		case within != nil && now.Sub(began) >= within.Duration:
			return fmt.Errorf("wanted every job to end within %s, but saw %s open",
				within.Duration, plan.Plural(jobs.Count, "job"))
		}
		if err := r.sleep(ctx, expectPeriod); err != nil {
			return err
		}
	}
}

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
	return patience + 5*s.ScanInterval + 5*time.Second
}
