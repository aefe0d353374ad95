package katib

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

const validSpec = "parameters: [{name: p, parameterType: int, feasibleSpace: {min: 1, max: 2}}], " +
	"metricsCollectorSpec: {collector: {kind: None}}, trialTemplate: {trialSpec: " +
	"{apiVersion: batch/v1, kind: Job, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c}]}}}}}"

// newExperiment returns the Experiment team/e, with the given fields in its spec.
func newExperiment(t *testing.T, spec string, counts trialCounts) *experiment {
	t.Helper()
	e := &experiment{}
	text := "{metadata: {namespace: team, name: e}, spec: {" + spec + "}}"
	testcheck.NoError(t, yaml.Unmarshal([]byte(text), &e.Experiment))
	e.Status.trialCounts = counts
	e.object = Experiment.New()
	e.object.SetName(e.Name)
	e.object.SetUID("current")
	return e
}

func TestOutcome(t *testing.T) {
	for name, tc := range map[string]struct {
		limits string
		counts trialCounts
		want   string
	}{
		"no limits":                 {"", trialCounts{Succeeded: 9, Failed: 9}, framework.Running},
		"trials remain":             {"maxTrialCount: 3, ", trialCounts{Succeeded: 2, Running: 1}, framework.Running},
		"failed trials count too":   {"maxTrialCount: 3, ", trialCounts{Succeeded: 2, Failed: 1}, framework.Succeeded},
		"few failures":              {"maxFailedTrialCount: 2, ", trialCounts{Failed: 1}, framework.Running},
		"too many failures":         {"maxFailedTrialCount: 2, ", trialCounts{Failed: 2}, framework.Failed},
		"none allowed, none failed": {"maxFailedTrialCount: 0, ", trialCounts{}, framework.Running},
		"failure wins": {
			"maxTrialCount: 1, maxFailedTrialCount: 1, ", trialCounts{Failed: 1}, framework.Failed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, message := newExperiment(t, tc.limits+validSpec, tc.counts).outcome()
			testcheck.Equal(t, fmt.Sprintf("outcome, with the message %q", message), tc.want, got)
		})
	}
}

func TestAnInvalidExperimentFails(t *testing.T) {
	got, message := newExperiment(t, "maxTrialCount: 3", trialCounts{}).outcome()
	testcheck.Equal(t, "outcome", framework.Failed, got)
	testcheck.Contains(t, "message", message, "spec.parameters")
}

func TestNeedsTrial(t *testing.T) {
	for name, tc := range map[string]struct {
		spec   string
		counts trialCounts
		want   bool
	}{
		"below the default parallelism": {"", trialCounts{Trials: 50, Running: 2}, true},
		"at the default parallelism":    {"", trialCounts{Trials: 3, Running: 3}, false},
		"at parallelTrialCount":         {"parallelTrialCount: 1", trialCounts{Trials: 1, Running: 1}, false},
		"below maxTrialCount":           {"maxTrialCount: 5", trialCounts{Trials: 4, Running: 1}, true},
		"at maxTrialCount":              {"maxTrialCount: 5", trialCounts{Trials: 5, Running: 1}, false},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "needs a trial", tc.want, newExperiment(t, tc.spec, tc.counts).needsTrial())
		})
	}
}

func TestCountTrialsCountsOnlyTheExperimentsOwn(t *testing.T) {
	e := newExperiment(t, validSpec, trialCounts{})
	cluster := fake.NewClientBuilder()
	for name, tc := range map[string]struct {
		owner     types.UID
		condition string
	}{
		"new":       {"current", framework.Created},
		"running":   {"current", framework.Running},
		"succeeded": {"current", framework.Succeeded},
		"failed":    {"current", framework.Failed},
		"leftover":  {"earlier", framework.Succeeded},
	} {
		object := &unstructured.Unstructured{}
		testcheck.NoError(t, object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": "kubeflow.org/v1beta1",
			"kind": "Trial", "status": {"conditions": [{"type": %q, "status": "True"}]}}`, tc.condition)))
		wanted := newChild(e, Trial, name, trialSpec{})
		wanted.OwnerReferences[0].UID = tc.owner
		object.SetNamespace(wanted.Namespace)
		object.SetName(wanted.Name)
		object.SetLabels(wanted.Labels)
		object.SetOwnerReferences(wanted.OwnerReferences)
		cluster.WithObjects(object)
	}
	c := &controller{env: framework.Env{
		Client:       cluster.Build(),
		BelongsToRun: func(string, map[string]string) bool { return true },
	}}
	got, err := c.countTrials(t.Context(), e)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "counts", trialCounts{Trials: 4, Running: 2, Succeeded: 1, Failed: 1}, got)
}

func TestCompanionsOfASuggestion(t *testing.T) {
	for policy, want := range map[string][]string{
		"Never":       {"*v1.Service e-random"},
		"LongRunning": {"*v1.Service e-random"},
		"FromVolume":  {"*v1.PersistentVolumeClaim e-random", "*v1.Service e-random"},
	} {
		t.Run(policy, func(t *testing.T) {
			e := newExperiment(t, "resumePolicy: "+policy, trialCounts{})
			var got []string
			for _, object := range companionsOf(e.SuggestionDeployment(), policy) {
				got = append(got, fmt.Sprintf("%T %s", object, object.GetName()))
			}
			testcheck.Equal(t, "objects", want, got)
		})
	}
}
