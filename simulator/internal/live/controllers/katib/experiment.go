// Package katib simulates Katib's controllers: an Experiment gets a Suggestion and, once that runs, its Trials. No
// training runs, so no objective is ever reached.
package katib

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// kind returns one of Katib's kinds.
func kind(name, plural string) platforms.Kind {
	return platforms.Kind{
		Group: "kubeflow.org", Name: name, Plural: plural, Versions: []string{"v1beta1"}, Namespaced: true,
	}
}

// Katib's kinds.
var (
	Experiment = kind("Experiment", "experiments")
	Suggestion = kind("Suggestion", "suggestions")
	Trial      = kind("Trial", "trials")
)

// MutatePod adapts the pod of a suggestion service, which no manifest describes, to the simulated nodes.
type MutatePod func(ctx context.Context, namespace string, pod *corev1.PodSpec) error

// controller reconciles Experiments, with their Suggestions, and Trials.
type controller struct {
	env       framework.Env
	mutatePod MutatePod
}

// Setup adds the controllers of Experiments and of Trials.
func Setup(env framework.Env, mutatePod MutatePod) error {
	c := &controller{env: env, mutatePod: mutatePod}
	trials := env.Controller("trials").For(Trial.New()).Owns(&batchv1.Job{})
	for _, kind := range workload.CustomKinds() {
		if kind.IsTraining() {
			trials.Owns(kind.New())
		}
	}
	// A Suggestion has its Experiment's name, so the request for a Deployment's owner names the Experiment.
	bySuggestion := handler.EnqueueRequestForOwner(env.Client.Scheme(), env.Client.RESTMapper(), Suggestion.New())
	experiments := env.Controller("experiments").For(Experiment.New()).Owns(Trial.New()).Owns(Suggestion.New()).
		Watches(&appsv1.Deployment{}, bySuggestion)
	return errors.Join(
		trials.Complete(framework.CustomReconciler(env, Trial, c.syncTrial)),
		experiments.Complete(framework.CustomReconciler(env, Experiment, c.syncExperiment)),
	)
}

// experiment is a decoded Experiment with its status.
type experiment struct {
	katib.Experiment
	Status experimentStatus `json:"status"`

	// object is the Experiment as it is stored, for owner references.
	object *unstructured.Unstructured
}

type experimentStatus struct {
	Conditions framework.Conditions `json:"conditions"`
	trialCounts
}

// trialCounts counts an experiment's trials, in total and by state.
type trialCounts struct {
	Trials    int `json:"trials"`
	Running   int `json:"trialsRunning"`
	Succeeded int `json:"trialsSucceeded"`
	Failed    int `json:"trialsFailed"`
}

// child is an object that an Experiment owns: a Suggestion or a Trial.
type child[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

// newChild returns an object that the experiment owns, in its namespace and with its label.
func newChild[Spec any](e *experiment, kind platforms.Kind, name string, spec Spec) child[Spec] {
	return child[Spec]{
		TypeMeta: metav1.TypeMeta{APIVersion: kind.Resource().GroupVersion().String(), Kind: kind.Name},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       e.Namespace,
			Name:            name,
			Labels:          map[string]string{katib.ExperimentLabel: e.Name},
			OwnerReferences: framework.OwnedBy(e.object),
		},
		Spec: spec,
	}
}

// syncExperiment counts an Experiment's trials, advances it and writes its status. It ignores one that has ended.
func (c *controller) syncExperiment(ctx context.Context, object *unstructured.Unstructured, e *experiment) (err error) {
	if e.Status.Conditions.Ended() {
		return nil
	}
	e.object = object
	e.Status.trialCounts, err = c.countTrials(ctx, e)
	if err != nil {
		return err
	}
	e.Status.Conditions.Set(framework.Created, "")
	outcome, message := e.outcome()
	err = c.advance(ctx, e, outcome, message)
	if err != nil && !framework.IsRace(err) {
		c.env.Warn(fmt.Sprintf("Experiment %s/%s is held up: %v", e.Namespace, e.Name, err))
	}
	return errors.Join(err, framework.SetStatus(ctx, c.env, object, e.Status))
}

// outcome returns the condition that an experiment should have now: Failed if its spec is invalid or too many trials
// have failed, Succeeded if maxTrialCount trials have ended, and otherwise Running.
func (e *experiment) outcome() (condition, message string) {
	// Rendering the first trial validates the search space and the trial template.
	assignments, err := e.Draw(0)
	if err == nil {
		_, err = e.Trial(e.Name, assignments)
	}
	counts := e.Status.trialCounts
	maxFailed := e.Spec.MaxFailedTrialCount
	switch {
	case err != nil:
		return framework.Failed, err.Error()
	case maxFailed != nil && counts.Failed > 0 && counts.Failed >= *maxFailed:
		return framework.Failed, fmt.Sprintf("%d trials have failed", counts.Failed)
	case e.Spec.MaxTrialCount != nil && counts.Succeeded+counts.Failed >= *e.Spec.MaxTrialCount:
		return framework.Succeeded, "maxTrialCount is reached"
	}
	return framework.Running, ""
}

// needsTrial reports whether both parallelTrialCount and maxTrialCount allow another trial.
func (e *experiment) needsTrial() bool {
	if e.Status.Running >= e.Parallel() {
		return false
	}
	return e.Spec.MaxTrialCount == nil || e.Status.Trials < *e.Spec.MaxTrialCount
}

// advance reconciles the Suggestion, sets the outcome in the experiment's status, and creates the trials that are due.
// A running experiment does not advance until its suggestion service is ready.
func (c *controller) advance(ctx context.Context, e *experiment, outcome, message string) error {
	ready, err := c.syncSuggestion(ctx, e, outcome, message)
	if err != nil || (outcome == framework.Running && !ready) {
		return err
	}
	e.Status.Conditions.Set(outcome, message)
	if outcome == framework.Failed {
		c.env.Warn(fmt.Sprintf("Experiment %s/%s failed: %s", e.Namespace, e.Name, message))
	}
	for outcome == framework.Running && e.needsTrial() {
		if err := c.createTrial(ctx, e, e.Status.Trials); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		e.Status.Trials++
		e.Status.Running++
	}
	return nil
}
