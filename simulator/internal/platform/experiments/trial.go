package experiments

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/katib"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/training"
)

type trialSpec struct {
	Assignments []katib.Assignment `json:"parameterAssignments"`
	RunSpec     katib.Workload     `json:"runSpec"`
	RetainRun   bool               `json:"retainRun"`
}

type trial struct {
	child[trialSpec]
	Status training.Status `json:"status"`
}

func (c *Controller) createTrial(ctx context.Context, e *experiment, number int) error {
	name := fmt.Sprintf("%s-%d", e.Name, number)
	assignments, err := e.Draw(number)
	if err != nil {
		return err
	}
	workload, err := e.Trial(name, assignments)
	if err != nil {
		return err
	}
	_, err = control.Create(ctx, c.env, Trial.Resource(), newChild(e, Trial, name, trialSpec{assignments, *workload, e.Spec.TrialTemplate.Retain}))
	return err
}

// syncTrials runs the trials, and counts them by their experiment.
func (c *Controller) syncTrials(ctx context.Context, tallies map[types.UID]tally) error {
	return control.Each(ctx, c.env, Trial.Resource(), func(object *unstructured.Unstructured, t *trial) (err error) {
		conditions := &t.Status.Conditions
		if !conditions.Ended() {
			err = c.syncTrial(ctx, object, t)
		}
		if owner := metav1.GetControllerOf(t); owner != nil {
			sum := tallies[owner.UID]
			switch sum.Trials++; {
			case conditions.Has(control.Succeeded):
				sum.Succeeded++
			case conditions.Has(control.Failed):
				sum.Failed++
			default:
				sum.Running++
			}
			tallies[owner.UID] = sum
		}
		return err
	})
}

func (c *Controller) syncTrial(ctx context.Context, object *unstructured.Unstructured, t *trial) error {
	workload := &t.Spec.RunSpec
	workload.OwnerReferences = control.OwnedBy(object)
	resource, run := batchv1.SchemeGroupVersion.WithResource("jobs"), c.runJob
	if kind, ok := training.Kinds[workload.Kind]; ok {
		resource, run = kind.Resource(), c.runTraining
	}
	outcome, err := run(ctx, resource, workload)
	if control.Benign(err) != nil {
		c.env.Warn(fmt.Sprintf("Trial %s/%s: %v", t.Namespace, t.Name, err))
	}
	if apierrors.IsInvalid(err) {
		outcome, t.Spec.RetainRun = control.Failed, true // there is no run to delete
	}
	t.Status.Conditions.Set(control.Created, "")
	t.Status.Conditions.Set(outcome, "")
	if err := control.SetStatus(ctx, c.env, Trial.Resource(), object, t.Status); err != nil || outcome == control.Running || t.Spec.RetainRun {
		return err
	}
	return c.env.Dynamic.Resource(resource).Namespace(t.Namespace).Delete(ctx, t.Name, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)})
}

func (c *Controller) runJob(ctx context.Context, _ schema.GroupVersionResource, workload *katib.Workload) (string, error) {
	if present, err := c.jobs.Jobs(workload.Namespace).Get(workload.Name); err == nil {
		if !sameOwner(present, workload) {
			return control.Running, control.ErrTaken
		}
		return training.Outcome(present), nil
	}
	jobs, err := workload.Jobs()
	if err != nil {
		return control.Failed, err
	}
	c.env.Mark(&jobs[0].ObjectMeta)
	_, err = c.env.Client.BatchV1().Jobs(workload.Namespace).Create(ctx, jobs[0], metav1.CreateOptions{})
	return control.Running, err
}

func (c *Controller) runTraining(ctx context.Context, resource schema.GroupVersionResource, workload *katib.Workload) (string, error) {
	present, err := c.env.Dynamic.Resource(resource).Namespace(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		workload.APIVersion = resource.GroupVersion().String()
		present, err = control.Create(ctx, c.env, resource, workload)
	}
	if err != nil {
		return control.Running, err
	}
	if !sameOwner(present, workload) {
		return control.Running, control.ErrTaken
	}
	status, err := control.StatusOf[training.Status](present)
	for _, outcome := range []string{control.Succeeded, control.Failed} {
		if status.Conditions.Has(outcome) {
			return outcome, err
		}
	}
	return control.Running, err
}

func sameOwner(present metav1.Object, wanted *katib.Workload) bool {
	owner := metav1.GetControllerOfNoCopy(present)
	return owner != nil && owner.UID == wanted.OwnerReferences[0].UID
}
