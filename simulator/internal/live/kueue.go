package live

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/live/process/kueuemanager"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// checkKueue refuses what a real Kueue cannot be run with, and reads its CRDs.
func (c *Cluster) checkKueue() (err error) {
	if c.Kueue == "" {
		return nil
	}
	for _, o := range c.Scenario.AllObjects() {
		kind := workload.KindOf(o.GroupVersionKind)
		if kind != nil && !kind.IsBuiltIn() && o.Text("metadata", "labels", queues.QueueLabel) != "" {
			return o.Errorf("kind",
				"--kueue cannot queue a %s, whose operator is only simulated; leave out either", o.Kind)
		}
	}
	c.kueueDefinitions, err = kueuemanager.ReadDefinitions(c.KueueCRDs)
	if err != nil {
		return fmt.Errorf("--kueue-crds: %w", err)
	}
	return nil
}

// startKueue starts the user's Kueue, if there is one. The cluster then has its CRDs, so the simulated one stays off.
func (c *Cluster) startKueue(ctx context.Context) error {
	if c.Kueue == "" {
		return nil
	}
	c.progressf("Kueue: %s", c.Kueue)
	stop, err := kueuemanager.Start(ctx, c.sandbox, kueuemanager.Config{
		Path: c.Kueue, Definitions: c.kueueDefinitions, Configuration: c.Scenario.Kueue,
		Kubeconfig: c.kubeconfig, Cluster: c.endpoint.Config,
	})
	if stop != nil {
		c.onStop(stop)
	}
	return err
}

// watchKueueWorkloads reports a real Kueue's evictions to the recorder, and the jobs that it has deactivated as failed.
func (c *Cluster) watchKueueWorkloads(ctx context.Context) error {
	if c.Kueue == "" {
		return nil
	}
	env := framework.Env{Client: c.manager.GetClient(), Record: c.record}
	evicted := sets.New[types.UID]()
	return onChange(ctx, c.manager.GetCache(), kueue.WorkloadKind.New(), func(o *unstructured.Unstructured, gone bool) {
		w, err := framework.As[kueue.LiveWorkload](o)
		if err != nil || len(w.OwnerReferences) == 0 || gone ||
			!meta.IsStatusConditionTrue(w.Status.Conditions, "Evicted") {
			evicted.Delete(o.GetUID())
			return
		}
		if evicted.Has(w.UID) {
			return
		}
		evicted.Insert(w.UID)
		eviction := meta.FindStatusCondition(w.Status.Conditions, "Evicted")
		reason := eviction.Reason
		if reason == "Preempted" {
			reason = ptr.Deref(meta.FindStatusCondition(w.Status.Conditions, reason), *eviction).Reason
		}
		owner := w.OwnerReferences[0]
		job := &metav1.ObjectMeta{Namespace: w.Namespace, Name: owner.Name, UID: owner.UID}
		workloads.RecordEviction(ctx, env, owner.Kind, job, recorder.JobEvicted{
			Cause: recorder.ByKueue(reason, eviction.Message), IsTimeout: reason == kueue.PodsReadyTimeout,
		})
		object := &batchv1.Job{}
		key := client.ObjectKey{Namespace: job.Namespace, Name: job.Name}
		if !ptr.Deref(w.Spec.Active, true) && owner.Kind == "Job" && env.Client.Get(ctx, key, object) == nil {
			c.recordJob(owner.Kind, object, framework.Failed, false)
		}
	})
}

// waitingForKueue lists the Jobs that a real Kueue has not admitted, with its reason.
func (c *Cluster) waitingForKueue(ctx context.Context) (waiting []report.Waiting) {
	if c.Kueue == "" {
		return nil
	}
	// The next sample tries again after an error.
	all, _ := framework.List[*unstructured.Unstructured](ctx, c.manager.GetCache(), kueue.WorkloadKind.NewList())
	for _, o := range all {
		w, err := framework.As[kueue.LiveWorkload](o)
		owner := metav1.GetControllerOfNoCopy(o)
		if err != nil || owner == nil || owner.Kind != "Job" {
			continue
		}
		if message, isQueued := w.WhyQueued(); isQueued {
			waiting = append(waiting, report.Waiting{
				Namespace: w.Namespace, Pod: "Job " + owner.Name, Job: owner.UID, Count: w.Pods(),
				Reason: quotaguard.Queued, Detail: message,
			})
		}
	}
	return waiting
}
