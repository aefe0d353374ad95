package live

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// watchJobs reports each change of a Job, or of a custom workload that runs to completion, to the recorder.
func (c *Cluster) watchJobs(ctx context.Context) error {
	cached := c.manager.GetCache()
	errs := onChange(ctx, cached, &batchv1.Job{}, func(job *batchv1.Job, gone bool) {
		c.recordJob("Job", job, workloads.OutcomeOf(job), gone)
		if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil {
			_, uid := workloads.Describe(job)
			// A suspended Job has no start time, and so no deadline.
			var deadline time.Time
			if start := job.Status.StartTime; start != nil {
				deadline = start.Add(time.Duration(min(*seconds, math.MaxInt32)) * time.Second)
			}
			c.record(recorder.JobDeadline{UID: uid, At: deadline})
		}
	})
	for _, kind := range c.controllers.JobKinds() {
		errs = errors.Join(errs, onChange(ctx, cached, kind.New(), func(job *unstructured.Unstructured, gone bool) {
			if with, err := framework.As[framework.WithStatus[workloads.Status]](job); err == nil {
				c.recordJob(kind.Name, job, with.Status.Conditions.Outcome(), gone)
			}
		}))
	}
	return errs
}

// recordJob reports a job's state to the recorder. It skips jobs that do not belong to the run, and Jobs that only
// stand in for a part of a custom workload.
func (c *Cluster) recordJob(kind string, job metav1.Object, outcome string, gone bool) {
	if workload.IsPartOfCustomWorkload(job) || !c.belongsToRun(job.GetNamespace(), job.GetLabels()) {
		return
	}
	owner := workload.ControllerOf(job)
	c.record(recorder.JobChanged{
		UID: job.GetUID(), Kind: kind, Namespace: job.GetNamespace(), Name: job.GetName(),
		LocalQueue: job.GetLabels()[queues.QueueLabel], Gone: gone,
		Replayed:       workloads.IsReplayed(job),
		HasMaxExecTime: job.GetLabels()[queues.QueueLabel] != "" && job.GetLabels()[kueue.MaxExecTimeLabel] != "",
		Finished:       outcome != framework.Running, Failed: outcome == framework.Failed,
		Recurring: owner != nil && owner.Name == "CronJob", OnlySubmits: kind == katib.Experiment.Name,
	})
}

// recordAppliedJob reports a job that has just been applied, or rejected by a quota, without waiting for the watch, so
// that the next step cannot miss it. It ignores objects that are not jobs.
func (c *Cluster) recordAppliedJob(o applier.Outcome) {
	isItsKind := func(kind platforms.Kind) bool { return kind.Is(o.GroupVersionKind) }
	endsAsPod := o.Kind == "Pod" && pods.CanEnd(corev1.RestartPolicy(o.Text("spec", "restartPolicy")))
	isJob := endsAsPod || o.GroupVersionKind == batchv1.SchemeGroupVersion.WithKind("Job") ||
		slices.ContainsFunc(c.controllers.JobKinds(), isItsKind)
	switch {
	case isJob && o.Stored != nil:
		c.recordJob(o.Kind, o.Stored, framework.Running, false)
	case isJob && o.Refusal != "":
		c.record(recorder.JobChanged{
			UID: types.UID(o.String()), Kind: o.Kind, Namespace: o.Namespace, Name: o.Name,
			Refusal:  workload.RefusalCause(o.Refusal),
			Replayed: o.Text("metadata", "labels", workload.ReplayedLabel) != "",
		})
	}
}

// onApplied records the outcome of applying an object, and which of its features are not simulated.
func (c *Cluster) onApplied(o applier.Outcome) {
	c.recordAppliedJob(o)
	createsPods := controllers.CreatesPods(o.GroupVersionKind) || o.Kind == "Pod"
	if createsPods {
		c.record(recorder.WorkloadApplied{Namespace: o.Namespace})
	}
	// An existing cluster has controllers of its own for the kinds that it knows.
	isItsKind := func(kind platforms.Kind) bool { return kind.Is(o.GroupVersionKind) }
	isInstalledByRun := slices.ContainsFunc(c.installedKinds, isItsKind)
	hasRealController := c.scope != nil && o.Stored != nil && !isInstalledByRun
	if createsPods || !hasRealController {
		c.record(recorder.Unplayed(c.target().WithProfiles(c.Scenario.Scheduler.Names).CheckObject(o.Object)))
	}
}
