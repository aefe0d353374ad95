// Package experiments plays Katib: an Experiment gets a Suggestion, and once that
// runs, its Trials. No training runs, so no goal is ever reached.
package experiments

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	appslisters "k8s.io/client-go/listers/apps/v1"
	batchlisters "k8s.io/client-go/listers/batch/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/katib"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
	"github.com/quotamark/quotamark/simulator/internal/platform/crds"
)

func kind(name, plural string) crds.Kind {
	return crds.Kind{Group: "kubeflow.org", Name: name, Plural: plural, Versions: []string{"v1beta1"}, Namespaced: true}
}

// Katib's kinds.
var (
	Experiment = kind("Experiment", "experiments")
	Suggestion = kind("Suggestion", "suggestions")
	Trial      = kind("Trial", "trials")
)

// Controller runs experiments.
type Controller struct {
	env         control.Env
	prepare     func(ctx context.Context, namespace string, pod *corev1.PodSpec) error
	deployments appslisters.DeploymentLister
	jobs        batchlisters.JobLister
}

// New returns a Controller. prepare may change the pods that no manifest describes.
func New(env control.Env, prepare func(context.Context, string, *corev1.PodSpec) error) *Controller {
	return &Controller{env, prepare, env.Informers.Apps().V1().Deployments().Lister(), env.Informers.Batch().V1().Jobs().Lister()}
}

type experiment struct {
	katib.Experiment
	Status experimentStatus `json:"status"`

	object *unstructured.Unstructured
}

type experimentStatus struct {
	Conditions control.Conditions `json:"conditions"`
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

func newChild[Spec any](e *experiment, kind crds.Kind, name string, spec Spec) child[Spec] {
	return child[Spec]{
		TypeMeta: metav1.TypeMeta{APIVersion: kind.Resource().GroupVersion().String(), Kind: kind.Name},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.Namespace, Name: name, Labels: map[string]string{katib.ExperimentLabel: e.Name}, OwnerReferences: control.OwnedBy(e.object),
		},
		Spec: spec,
	}
}

// Sync brings every Trial and then every Experiment up to date.
func (c *Controller) Sync(ctx context.Context) error {
	tallies := map[types.UID]tally{}
	if err := c.syncTrials(ctx, tallies); err != nil {
		return err
	}
	return control.Each(ctx, c.env, Experiment.Resource(), func(object *unstructured.Unstructured, e *experiment) error {
		if e.Status.Conditions.Ended() {
			return nil
		}
		e.object, e.Status.tally = object, tallies[e.UID]
		e.Status.Conditions.Set(control.Created, "")
		outcome, message := e.outcome()
		err := c.advance(ctx, e, outcome, message)
		if control.Benign(err) != nil {
			c.env.Warn(fmt.Sprintf("Experiment %s/%s is held up: %v", e.Namespace, e.Name, err))
		}
		return errors.Join(control.Benign(err), control.SetStatus(ctx, c.env, Experiment.Resource(), object, e.Status))
	})
}

// outcome is the condition that an experiment is due.
func (e *experiment) outcome() (condition, message string) {
	assignments, err := e.Draw(0)
	if err == nil {
		_, err = e.Trial(e.Name, assignments)
	}
	switch t := e.Status.tally; {
	case err != nil:
		return control.Failed, err.Error()
	case t.Failed > 0 && t.Failed >= ptr.Deref(e.Spec.MaxFailedTrialCount, t.Failed+1):
		return control.Failed, fmt.Sprintf("%d trials have failed", t.Failed)
	case e.Spec.MaxTrialCount != nil && t.Succeeded+t.Failed >= *e.Spec.MaxTrialCount:
		return control.Succeeded, "maxTrialCount is reached"
	}
	return control.Running, ""
}

func (c *Controller) advance(ctx context.Context, e *experiment, outcome, message string) error {
	ready, err := c.syncSuggestion(ctx, e, outcome, message)
	if err != nil || (outcome == control.Running && !ready) {
		return err
	}
	if e.Status.Conditions.Set(outcome, message); outcome == control.Failed {
		c.env.Warn(fmt.Sprintf("Experiment %s/%s failed: %s", e.Namespace, e.Name, message))
	}
	t := &e.Status.tally
	for outcome == control.Running && t.Running < e.Parallel() && t.Trials < ptr.Deref(e.Spec.MaxTrialCount, t.Trials+1) {
		if err := c.createTrial(ctx, e, t.Trials); control.Benign(err) != nil {
			return err
		}
		t.Trials, t.Running = t.Trials+1, t.Running+1
	}
	return nil
}
