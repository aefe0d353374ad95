// Package training plays Kubeflow's training operator. Each replica of a
// PyTorchJob or TFJob is a Job of one pod.
package training

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	batchlisters "k8s.io/client-go/listers/batch/v1"

	"github.com/quotamark/quotamark/internal/katib"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
)

// Kinds holds the training jobs, by name.
var Kinds = map[string]crds.Kind{
	"PyTorchJob": {Group: "kubeflow.org", Name: "PyTorchJob", Plural: "pytorchjobs", Versions: []string{"v1"}, Namespaced: true},
	"TFJob":      {Group: "kubeflow.org", Name: "TFJob", Plural: "tfjobs", Versions: []string{"v1"}, Namespaced: true},
}

// Status is a training job's status.
type Status struct {
	Conditions control.Conditions `json:"conditions"`
}

// Controller runs training jobs.
type Controller struct {
	env  control.Env
	jobs batchlisters.JobLister
}

// New returns a Controller.
func New(env control.Env) *Controller {
	return &Controller{env, env.Informers.Batch().V1().Jobs().Lister()}
}

type trainingJob struct {
	katib.Workload
	Status Status `json:"status"`
}

// Sync brings every job of one kind up to date.
func (c *Controller) Sync(ctx context.Context, kind crds.Kind) error {
	return control.Each(ctx, c.env, kind.Resource(), func(object *unstructured.Unstructured, job *trainingJob) error {
		conditions := &job.Status.Conditions
		if conditions.Ended() {
			return nil
		}
		conditions.Set(control.Created, "")
		outcome, err := c.run(ctx, object, &job.Workload)
		if err != nil {
			c.env.Warn(fmt.Sprintf("%s %s/%s: %v", kind.Name, job.Namespace, job.Name, err))
		}
		conditions.Set(outcome, "")
		return control.SetStatus(ctx, c.env, kind.Resource(), object, job.Status)
	})
}

// run makes the replicas, and returns the condition that they add up to.
func (c *Controller) run(ctx context.Context, owner *unstructured.Unstructured, workload *katib.Workload) (string, error) {
	replicas, err := workload.Jobs()
	if err != nil {
		return control.Failed, err
	}
	outcome := control.Succeeded
	for _, replica := range replicas {
		present, err := c.jobs.Jobs(replica.Namespace).Get(replica.Name)
		if err != nil {
			replica.OwnerReferences = control.OwnedBy(owner)
			c.env.Mark(&replica.ObjectMeta)
			if _, err := c.env.Client.BatchV1().Jobs(replica.Namespace).Create(ctx, replica, metav1.CreateOptions{}); apierrors.IsInvalid(err) {
				return control.Failed, err
			} else if control.Benign(err) != nil {
				return control.Running, err
			}
			present = replica
		}
		if !metav1.IsControlledBy(present, owner) {
			return control.Running, control.ErrTaken
		}
		switch own := Outcome(present); own {
		case control.Failed:
			return own, nil
		case control.Running:
			outcome = own
		}
	}
	return outcome, nil
}

// Outcome is Running, Succeeded or Failed.
func Outcome(job *batchv1.Job) string {
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return control.Succeeded
		case condition.Type == batchv1.JobFailed:
			return control.Failed
		}
	}
	return control.Running
}
