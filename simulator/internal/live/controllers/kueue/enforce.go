package kueue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/quotamark/quotamark/internal/admission"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// enforce stops a member that has been evicted, and starts one that is admitted. It may do both, for other flavors.
func (m *member) enforce(ctx context.Context) error {
	if m.eviction != nil {
		if err := m.stop(ctx); err != nil {
			return err
		}
		m.eviction = nil
	}
	outcome := m.request.Assignment()
	if outcome == nil {
		return nil
	}
	if job, isJob := m.object.(*batchv1.Job); isJob {
		return m.startJob(ctx, job, outcome)
	}
	var errs []error
	for _, pod := range m.ownPods() {
		if queues.AwaitsKueue(&pod.Spec) {
			released := pod.DeepCopy()
			m.controller.applyOutcome(outcome, &released.ObjectMeta, &released.Spec)
			errs = append(errs, client.IgnoreNotFound(m.controller.env.Client.Patch(ctx,
				released, client.MergeFrom(pod))))
		}
	}
	return errors.Join(errs...)
}

// ownPods returns the pods of a member that is not a Job.
func (m *member) ownPods() []*corev1.Pod {
	if pod, isPod := m.object.(*corev1.Pod); isPod {
		return []*corev1.Pod{pod}
	}
	return m.pods
}

// applyOutcome gives a pod the node labels and the tolerations of its flavors and of its tenant.
func (c *Controller) applyOutcome(outcome *kueue.Outcome, meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	outcome.ApplyTo(meta, spec)
	if tenant := (nodegroup.Tenant{ClusterQueue: outcome.Queue.Object.Name}); slices.Contains(c.tenants, tenant) {
		admission.TolerateTenant(spec, tenant)
	}
}

// startJob gives a Job its flavors and its size, and resumes it unless that is left to the gang scheduler. The API
// server allows that only once the pods of an earlier admission have gone, so it may wait for the Job's next event.
func (m *member) startJob(ctx context.Context, job *batchv1.Job, outcome *kueue.Outcome) error {
	if m.isStarted || job.Status.Active > 0 {
		return nil
	}
	started := job.DeepCopy()
	started.Spec = *m.submitted.(*batchv1.Job).Spec.DeepCopy()
	started.Spec.Suspend = new(workloads.IsGangScheduled(job))
	metav1.SetMetaDataAnnotation(&started.ObjectMeta, workloads.AdmittedAnnotation, "true")
	m.controller.applyOutcome(outcome, &started.Spec.Template.ObjectMeta, &started.Spec.Template.Spec)
	if pods, allowsPartial := outcome.Parallelism(); allowsPartial {
		started.Spec.Parallelism = new(int32(pods))
		if kueue.SyncsCompletions(&job.ObjectMeta) {
			started.Spec.Completions = started.Spec.Parallelism
		}
	}
	// The patch fails if the cache is behind, since it would then undo too little of the last admission.
	err := m.controller.env.Client.Patch(ctx, started,
		client.MergeFromWithOptions(job, client.MergeFromWithOptimisticLock{}))
	m.isStarted = err == nil
	return err
}

// stop suspends a Job, or deletes the pods of any other member.
func (m *member) stop(ctx context.Context) error {
	env, eviction := m.controller.env, m.eviction
	kind, err := apiutil.GVKForObject(m.object, env.Client.Scheme())
	if err != nil {
		return err
	}
	workloads.RecordEviction(ctx, env, kind.Kind, m.object, recorder.JobEvicted{
		Cause:     recorder.ByKueue(eviction.Reason, eviction.Message),
		IsTimeout: eviction.Reason == kueue.PodsReadyTimeout,
	})
	job, isJob := m.object.(*batchv1.Job)
	if !isJob {
		var errs []error
		for _, pod := range m.ownPods() {
			if !queues.AwaitsKueue(&pod.Spec) {
				errs = append(errs, client.IgnoreNotFound(env.Client.Delete(ctx, pod.DeepCopy())))
			}
		}
		m.pods = nil
		return errors.Join(errs...)
	}
	annotations := fmt.Sprintf("%q:null", workloads.AdmittedAnnotation)
	if eviction.IsDeactivated() {
		annotations += fmt.Sprintf(",%q:%q", workloads.DeactivatedAnnotation, eviction.Reason)
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%s}},"spec":{"suspend":true}}`, annotations)
	stopped := job.DeepCopy()
	if err := env.Client.Patch(ctx, stopped, client.RawPatch(types.MergePatchType, patch)); err != nil {
		return err
	}
	m.object, m.isStarted = stopped, false
	return nil
}
