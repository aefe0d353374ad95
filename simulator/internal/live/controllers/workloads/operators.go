// Package workloads plays the controllers of the custom kinds of workload. Each of a workload's pod sets is a Job.
package workloads

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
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

type controller struct {
	framework.Env
	kind *workload.Kind
}

// Setup adds the controller of one kind.
func Setup(env framework.Env, kind *workload.Kind) error {
	return env.Controller(kind.DefinitionName()).For(kind.New()).Owns(&batchv1.Job{}).
		Complete(framework.Custom(env, kind.Kind, controller{env, kind}.sync))
}

// Parse reads an object of a kind in the table.
func Parse(kind *workload.Kind, object *unstructured.Unstructured) (*workload.Workload, error) {
	data, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return kind.Parse(data, object.GetNamespace(), object.GetName())
}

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

// run makes the Jobs, and returns the condition that they add up to.
func (c controller) run(ctx context.Context, owner *unstructured.Unstructured) (string, error) {
	w, err := Parse(c.kind, owner)
	if err != nil {
		return framework.Failed, err
	}
	wanted, outcome := workload.StandIns(w), framework.Succeeded
	for _, job := range wanted {
		job.OwnerReferences = framework.OwnedBy(owner)
		own, err := RunJob(ctx, c.Env, job)
		if err != nil || own == framework.Failed {
			return own, err
		}
		if own == framework.Running {
			outcome = own
		}
	}
	if !c.kind.Ends {
		outcome = framework.Running
	}
	return outcome, c.update(ctx, owner, wanted)
}

// update follows a workload that has been resized, suspended or resumed.
func (c controller) update(ctx context.Context, owner *unstructured.Unstructured, wanted []*batchv1.Job) error {
	byName := map[string]*batchv1.Job{}
	for _, job := range wanted {
		byName[job.Name] = job
	}
	all, errs := framework.List[*batchv1.Job](ctx, c.Client, &batchv1.JobList{}, client.InNamespace(owner.GetNamespace()))
	for _, present := range all {
		if !metav1.IsControlledBy(present, owner) {
			continue
		}
		job, changed := byName[present.Name], present.DeepCopy()
		if job == nil {
			background := client.PropagationPolicy(metav1.DeletePropagationBackground)
			errs = errors.Join(errs, client.IgnoreNotFound(c.Client.Delete(ctx, changed, background)))
			continue
		}
		if !c.kind.Ends {
			changed.Spec.Parallelism = job.Spec.Parallelism
		}
		if isQueued := present.Labels[queues.QueueLabel] != ""; !isQueued {
			changed.Spec.Suspend = new(ptr.Deref(job.Spec.Suspend, false))
		}
		if !equality.Semantic.DeepEqual(present.Spec, changed.Spec) {
			errs = errors.Join(errs, c.Client.Patch(ctx, changed, client.MergeFrom(present)))
		}
	}
	return errs
}

// RunJob creates a Job that has its owner set, unless it exists. It returns Running, Succeeded or Failed.
func RunJob(ctx context.Context, env framework.Env, wanted *batchv1.Job) (string, error) {
	var present batchv1.Job
	err := env.Client.Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	if apierrors.IsNotFound(err) {
		// The cache may lack one that was just made, and quota admission would charge a second creation.
		err = env.Manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	}
	switch {
	case err == nil && framework.SameOwner(&present, wanted):
		return OutcomeOf(&present), nil
	case err == nil:
		return framework.Running, framework.ErrTaken
	case !apierrors.IsNotFound(err):
		return framework.Running, err
	}
	env.Mark(wanted)
	// Create decodes the response into its argument.
	err = env.Client.Create(ctx, wanted.DeepCopy())
	if apierrors.IsInvalid(err) {
		return framework.Failed, err
	}
	return framework.Running, err
}

// OutcomeOf is Running, Succeeded or Failed.
func OutcomeOf(job *batchv1.Job) string {
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return framework.Succeeded
		case condition.Type == batchv1.JobFailed:
			return framework.Failed
		}
	}
	return framework.Running
}

// Describe says how a waiting row names a Job, and which job it is a part of.
func Describe(job metav1.Object) (name string, uid types.UID) {
	if owner := metav1.GetControllerOfNoCopy(job); workload.IsStandIn(job) {
		return owner.Kind + " " + owner.Name, owner.UID
	}
	return "Job " + job.GetName(), job.GetUID()
}
