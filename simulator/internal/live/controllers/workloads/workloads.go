// Package workloads simulates the controllers of custom workload kinds, such as PyTorchJob and RayCluster. Each of a
// workload's pod sets runs as a Job.
package workloads

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// Status is a workload's status.
type Status struct {
	Conditions framework.Conditions `json:"conditions"`
}

// controller reconciles the workloads of one kind.
type controller struct {
	framework.Env
	kind *workload.Kind
	// podsKeepNodes is passed on to workload.StandIns.
	podsKeepNodes bool
}

// Setup adds the controller of one kind.
func Setup(env framework.Env, kind *workload.Kind, podsKeepNodes bool) error {
	return env.Controller(kind.DefinitionName()).For(kind.New()).Owns(&batchv1.Job{}).
		Complete(framework.CustomReconciler(env, kind.Kind, controller{env, kind, podsKeepNodes}.sync))
}

// Parse decodes an object of a workload kind into its pod sets.
func Parse(kind *workload.Kind, object *unstructured.Unstructured) (*workload.Workload, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return kind.Parse(data, object.GetNamespace(), object.GetName())
}

// sync runs a workload's Jobs and writes their combined outcome into its status. It ignores a workload that has ended.
func (c controller) sync(
	ctx context.Context, object *unstructured.Unstructured, with *framework.WithStatus[Status],
) error {
	conditions := &with.Status.Conditions
	if conditions.Ended() {
		return nil
	}
	conditions.Set(framework.Created, "")
	outcome, err := c.run(ctx, object)
	if err != nil && !framework.IsRace(err) {
		c.BadInput(fmt.Sprintf("%s %s: %v", c.kind.Name, klog.KObj(object), err))
	}
	conditions.Set(outcome, "")
	return errors.Join(err, framework.SetStatus(ctx, c.Env, object, with.Status))
}

// run creates a workload's Jobs and returns their combined outcome: Failed if one has failed, Succeeded if all have
// succeeded and the kind can end, and otherwise Running.
func (c controller) run(ctx context.Context, owner *unstructured.Unstructured) (string, error) {
	w, err := Parse(c.kind, owner)
	if err != nil {
		return framework.Failed, err
	}
	wanted := workload.StandIns(w, c.podsKeepNodes)
	outcome := framework.Succeeded
	for _, job := range wanted {
		job.OwnerReferences = framework.OwnedBy(owner)
		if IsReplayed(owner) {
			metav1.SetMetaDataLabel(&job.ObjectMeta, workload.ReplayedLabel, "true")
		}
		own, err := RunJob(ctx, c.Env, job)
		if err != nil || own == framework.Failed {
			return own, err
		}
		if own == framework.Running {
			outcome = own
		}
	}
	if !c.kind.RunsToCompletion {
		outcome = framework.Running
	}
	return outcome, c.update(ctx, owner, wanted)
}

// update adapts the existing Jobs to a workload that has been resized, suspended or resumed, and deletes those that are
// no longer wanted. Whether a queued Job is suspended is left to Kueue, and whether a gang is to its scheduler.
func (c controller) update(ctx context.Context, owner *unstructured.Unstructured, wanted []*batchv1.Job) error {
	byName := map[string]*batchv1.Job{}
	for _, job := range wanted {
		byName[job.Name] = job
	}
	inNamespace := client.InNamespace(owner.GetNamespace())
	all, errs := framework.List[*batchv1.Job](ctx, c.Client, &batchv1.JobList{}, inNamespace)
	for _, present := range all {
		if !metav1.IsControlledBy(present, owner) {
			continue
		}
		job := byName[present.Name]
		changed := present.DeepCopy()
		if job == nil {
			background := client.PropagationPolicy(metav1.DeletePropagationBackground)
			errs = errors.Join(errs, client.IgnoreNotFound(c.Client.Delete(ctx, changed, background)))
			continue
		}
		if !c.kind.RunsToCompletion {
			changed.Spec.Parallelism = job.Spec.Parallelism
		}
		if isQueued := present.Labels[queues.QueueLabel] != ""; !isQueued && !IsGangScheduled(present) {
			changed.Spec.Suspend = new(ptr.Deref(job.Spec.Suspend, false))
		}
		if !equality.Semantic.DeepEqual(present.Spec, changed.Spec) {
			errs = errors.Join(errs, c.Client.Patch(ctx, changed, client.MergeFrom(present)))
		}
	}
	return errs
}
