// Package training plays Kubeflow's training operator. Each replica of a
// PyTorchJob or TFJob is a Job of one pod.
package training

import (
	"context"
	"errors"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/custom"
	"github.com/quotamark/quotamark/internal/katib"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

// Kinds holds the training jobs, by name.
var Kinds = map[string]custom.Kind{
	"PyTorchJob": {
		Group: "kubeflow.org", Name: "PyTorchJob", Plural: "pytorchjobs", Versions: []string{"v1"}, Namespaced: true,
	},
	"TFJob": {
		Group: "kubeflow.org", Name: "TFJob", Plural: "tfjobs", Versions: []string{"v1"}, Namespaced: true,
	},
}

// Status is a training job's status.
type Status struct {
	Conditions control.Conditions `json:"conditions"`
}

type trainingJob struct {
	katib.Workload
	Status Status `json:"status"`
}

type controller struct{ control.Env }

// Setup adds the controller of one kind of training job.
func Setup(env control.Env, kind custom.Kind) error {
	return env.Controller(kind.DefinitionName()).For(kind.New()).Owns(&batchv1.Job{}).
		Complete(control.Custom(env, kind, controller{env}.sync))
}

func (c controller) sync(ctx context.Context, object *unstructured.Unstructured, job *trainingJob) error {
	conditions := &job.Status.Conditions
	if conditions.Ended() {
		return nil
	}
	conditions.Set(control.Created, "")
	outcome, err := c.run(ctx, object, &job.Workload)
	if err != nil && !control.IsRace(err) {
		c.Warn(fmt.Sprintf("%s %s/%s: %v", job.Kind, job.Namespace, job.Name, err))
	}
	conditions.Set(outcome, "")
	return errors.Join(err, control.SetStatus(ctx, c.Env, object, job.Status))
}

// run makes the replicas, and returns the condition that they add up to.
func (c controller) run(
	ctx context.Context, owner *unstructured.Unstructured, workload *katib.Workload,
) (string, error) {
	replicas, err := workload.Jobs()
	if err != nil {
		return control.Failed, err
	}
	outcome := control.Succeeded
	for _, replica := range replicas {
		replica.OwnerReferences = control.OwnedBy(owner)
		own, err := RunJob(ctx, c.Env, replica)
		if err != nil || own == control.Failed {
			return own, err
		}
		if own == control.Running {
			outcome = own
		}
	}
	return outcome, nil
}

// RunJob creates a Job that has its owner set, unless it exists. It returns Running, Succeeded or Failed.
func RunJob(ctx context.Context, env control.Env, wanted *batchv1.Job) (string, error) {
	var present batchv1.Job
	err := env.Client.Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	if apierrors.IsNotFound(err) {
		// The cache may lack one that was just made, and quota admission would charge a second creation.
		err = env.Manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	}
	switch {
	case err == nil && control.SameOwner(&present, wanted):
		return OutcomeOf(&present), nil
	case err == nil:
		return control.Running, control.ErrTaken
	case !apierrors.IsNotFound(err):
		return control.Running, err
	}
	env.Mark(wanted)
	// Create decodes the response into its argument, and replicas share their maps, so send a copy.
	err = env.Client.Create(ctx, wanted.DeepCopy())
	if apierrors.IsInvalid(err) {
		return control.Failed, err
	}
	return control.Running, err
}

// OutcomeOf is Running, Succeeded or Failed.
func OutcomeOf(job *batchv1.Job) string {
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
