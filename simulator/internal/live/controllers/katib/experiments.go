// Package katib plays Katib: an Experiment gets a Suggestion, and once that
// runs, its Trials. No training runs, so no goal is ever reached.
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
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/katib"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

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

// Prepare may change the pods that no manifest describes.
type Prepare func(ctx context.Context, namespace string, pod *corev1.PodSpec) error

type controller struct {
	env     framework.Env
	prepare Prepare
}

// Setup adds the controllers of Experiments and of Trials.
func Setup(env framework.Env, prepare Prepare) error {
	c := &controller{env, prepare}
	trials := env.Controller("trials").For(Trial.New()).Owns(&batchv1.Job{})
	for _, kind := range workload.Custom() {
		if kind.IsTraining() {
			trials.Owns(kind.New())
		}
	}
	// A Suggestion has its Experiment's name.
	bySuggestion := handler.EnqueueRequestForOwner(env.Client.Scheme(), env.Client.RESTMapper(), Suggestion.New())
	experiments := env.Controller("experiments").For(Experiment.New()).Owns(Trial.New()).Owns(Suggestion.New()).
		Watches(&appsv1.Deployment{}, bySuggestion)
	return errors.Join(
		trials.Complete(framework.Custom(env, Trial, c.syncTrial)),
		experiments.Complete(framework.Custom(env, Experiment, c.syncExperiment)),
	)
}

type experiment struct {
	katib.Experiment
	Status experimentStatus `json:"status"`

	object *unstructured.Unstructured
}

type experimentStatus struct {
	Conditions framework.Conditions `json:"conditions"`
	tally
}

// tally counts an experiment's trials.
type tally struct {
	Trials    int `json:"trials"`
	Running   int `json:"trialsRunning"`
	Succeeded int `json:"trialsSucceeded"`
	Failed    int `json:"trialsFailed"`
}

// child is an object that an Experiment owns.
type child[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec `json:"spec"`
}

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

func (c *controller) syncExperiment(ctx context.Context, object *unstructured.Unstructured, e *experiment) (err error) {
	if e.Status.Conditions.Ended() {
		return nil
	}
	e.object = object
	if e.Status.tally, err = c.countTrials(ctx, e); err != nil {
		return err
	}
	e.Status.Conditions.Set(framework.Created, "")
	outcome, message := e.outcome()
	if err = c.advance(ctx, e, outcome, message); err != nil && !framework.IsRace(err) {
		c.env.Warn(fmt.Sprintf("Experiment %s/%s is held up: %v", e.Namespace, e.Name, err))
	}
	return errors.Join(err, framework.SetStatus(ctx, c.env, object, e.Status))
}

// outcome is the condition that an experiment should have now.
func (e *experiment) outcome() (condition, message string) {
	assignments, err := e.Draw(0)
	if err == nil {
		_, err = e.Trial(e.Name, assignments)
	}
	switch t := e.Status.tally; {
	case err != nil:
		return framework.Failed, err.Error()
	case t.Failed > 0 && t.Failed >= ptr.Deref(e.Spec.MaxFailedTrialCount, t.Failed+1):
		return framework.Failed, fmt.Sprintf("%d trials have failed", t.Failed)
	case e.Spec.MaxTrialCount != nil && t.Succeeded+t.Failed >= *e.Spec.MaxTrialCount:
		return framework.Succeeded, "maxTrialCount is reached"
	}
	return framework.Running, ""
}

func (c *controller) advance(ctx context.Context, e *experiment, outcome, message string) error {
	ready, err := c.syncSuggestion(ctx, e, outcome, message)
	if err != nil || (outcome == framework.Running && !ready) {
		return err
	}
	e.Status.Conditions.Set(outcome, message)
	if outcome == framework.Failed {
		c.env.Warn(fmt.Sprintf("Experiment %s/%s failed: %s", e.Namespace, e.Name, message))
	}
	t := &e.Status.tally
	for outcome == framework.Running && t.Running < e.Parallel() &&
		t.Trials < ptr.Deref(e.Spec.MaxTrialCount, t.Trials+1) {
		if err := c.createTrial(ctx, e, t.Trials); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		t.Trials, t.Running = t.Trials+1, t.Running+1
	}
	return nil
}
