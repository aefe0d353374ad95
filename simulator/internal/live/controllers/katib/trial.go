package katib

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
)

// trialSpec holds the fields of a Trial's spec that the simulator uses.
type trialSpec struct {
	Assignments []katib.Assignment `json:"parameterAssignments"`
	RunSpec     katib.Run          `json:"runSpec"`
	RetainRun   bool               `json:"retainRun"`
}

// trial is a decoded Trial with its status.
type trial struct {
	child[trialSpec]
	Status workloads.Status `json:"status"`
}

// createTrial creates the experiment's Trial with the given number, which determines its name and its parameters.
func (c *controller) createTrial(ctx context.Context, e *experiment, number int) error {
	name := fmt.Sprintf("%s-%d", e.Name, number)
	assignments, err := e.Draw(number)
	if err != nil {
		return err
	}
	workload, err := e.Trial(name, assignments)
	if err != nil {
		return err
	}
	spec := trialSpec{Assignments: assignments, RunSpec: *workload, RetainRun: e.Spec.TrialTemplate.Retain}
	_, err = framework.Create(ctx, c.env, newChild(e, Trial, name, spec))
	return err
}

// countTrials counts the Trials that an experiment owns. Those that are being deleted do not count.
func (c *controller) countTrials(ctx context.Context, e *experiment) (sum trialCounts, _ error) {
	trials := Trial.NewList()
	ofExperiment := client.MatchingLabels{katib.ExperimentLabel: e.Name}
	if err := c.env.Client.List(ctx, trials, client.InNamespace(e.Namespace), ofExperiment); err != nil {
		return sum, err
	}
	for i := range trials.Items {
		object := &trials.Items[i]
		if !c.env.Manages(object) || !metav1.IsControlledBy(object, e.object) {
			continue
		}
		t, err := framework.As[framework.WithStatus[workloads.Status]](object)
		if err != nil {
			return sum, err
		}
		sum.Trials++
		switch t.Status.Conditions.Outcome() {
		case framework.Succeeded:
			sum.Succeeded++
		case framework.Failed:
			sum.Failed++
		default:
			sum.Running++
		}
	}
	return sum, nil
}

// syncTrial runs a Trial's workload and copies its outcome into the Trial's status. Once the workload has ended it is
// deleted, unless the Trial retains it.
func (c *controller) syncTrial(ctx context.Context, object *unstructured.Unstructured, t *trial) error {
	if t.Status.Conditions.Ended() {
		return nil
	}
	workload := &t.Spec.RunSpec
	workload.OwnerReferences = framework.OwnedBy(object)
	run, outcome, runErr := c.run(ctx, workload)
	if runErr != nil && !framework.IsRace(runErr) {
		c.env.BadInput(fmt.Sprintf("Trial %s/%s: %v", t.Namespace, t.Name, runErr))
	}
	if apierrors.IsInvalid(runErr) {
		outcome = framework.Failed
	}
	t.Status.Conditions.Set(framework.Created, "")
	t.Status.Conditions.Set(outcome, "")
	if err := errors.Join(runErr, framework.SetStatus(ctx, c.env, object, t.Status)); err != nil {
		return err
	}
	if outcome == framework.Running || t.Spec.RetainRun || run == nil {
		return nil
	}
	return c.env.Client.Delete(ctx, run, client.PropagationPolicy(metav1.DeletePropagationBackground))
}

// run ensures that a trial's workload exists, and returns it with the condition that it is in.
func (c *controller) run(ctx context.Context, run *katib.Run) (_ client.Object, outcome string, err error) {
	w, err := run.Workload()
	if err != nil {
		return nil, framework.Failed, err
	}
	if w.Kind.IsTraining() {
		return c.runTraining(ctx, w.Kind.Kind, run)
	}
	job := w.Jobs()[0]
	// Katib must see the Job end before anything deletes it.
	job.Spec.TTLSecondsAfterFinished = nil
	outcome, err = workloads.RunJob(ctx, c.env, job)
	return job, outcome, err
}

// runTraining creates a trial's training job unless it exists, and returns it with its outcome.
func (c *controller) runTraining(
	ctx context.Context, kind platforms.Kind, run *katib.Run,
) (client.Object, string, error) {
	present := kind.New()
	err := c.env.Client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Name}, present)
	if apierrors.IsNotFound(err) {
		run.APIVersion = kind.Resource().GroupVersion().String()
		present, err = framework.Create(ctx, c.env, run)
	}
	if err != nil {
		return nil, framework.Running, err
	}
	if !framework.SameOwner(present, run) {
		return nil, framework.Running, framework.ErrNameTaken
	}
	job, err := framework.As[framework.WithStatus[workloads.Status]](present)
	if err != nil {
		return nil, framework.Running, err
	}
	return present, job.Status.Conditions.Outcome(), nil
}
