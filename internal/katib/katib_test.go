package katib

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testfiles"
)

func experiment(t *testing.T, spec string) *Experiment {
	t.Helper()
	e := &Experiment{}
	if err := yaml.Unmarshal([]byte("{metadata: {name: e}, spec: {"+spec+"}}"), e); err != nil {
		t.Fatal(err)
	}
	return e
}

func TestDrawsAreRepeatableAndInRange(t *testing.T) {
	e := experiment(t, `parameters: [{name: even, parameterType: int, feasibleSpace: {min: 2, max: "7", step: 2}},
		{name: rate, parameterType: double, feasibleSpace: {min: "0.1", max: "0.2"}}]`)
	evens := map[string]bool{}
	for trial := range 50 {
		drawn, err := e.Draw(trial)
		again, _ := e.Draw(trial)
		if err != nil || !cmp.Equal(drawn, again) {
			t.Fatalf("trial %d: got %v and then %v with error %v, want the same draw twice", trial, drawn, again, err)
		}
		evens[drawn[0].Value] = true
		if rate, _ := strconv.ParseFloat(drawn[1].Value, 64); rate < 0.1 || rate > 0.2 {
			t.Errorf("got the rate %s, want 0.1 to 0.2", drawn[1].Value)
		}
	}
	if diff := cmp.Diff(map[string]bool{"2": true, "4": true, "6": true}, evens); diff != "" {
		t.Errorf("values (-want +got):\n%s", diff)
	}
}

func TestInvalidSearchSpaces(t *testing.T) {
	for parameter, want := range map[string]string{
		"": "needs parameters or a nasConfig",
		"{name: p, parameterType: int, feasibleSpace: {min: 3, max: 1}}":             "min 3 is above max 1",
		"{name: p, parameterType: int, feasibleSpace: {min: 0.5, max: 1}}":           `min "0.5" is not a valid int`,
		"{name: p, parameterType: double, feasibleSpace: {min: 0, max: 1, step: 0}}": "is not a positive double",
		"{name: p, parameterType: categorical}":                                      "list is empty",
		"{name: p, parameterType: float}":                                            `parameterType "float"`,
	} {
		_, err := experiment(t, "parameters: ["+parameter+"]").Draw(0)
		testfiles.WantError(t, err, want)
	}
}

func TestOnlyThePrimaryPodGetsTheSidecar(t *testing.T) {
	pod := `template: {spec: {containers: [{name: c, args: ["${trialParameters.x}"]}]}}`
	e := experiment(t, `trialTemplate: {trialParameters: [{name: x, reference: p}],
		trialSpec: {kind: TFJob, spec: {tfReplicaSpecs: {PS: {`+pod+`}, Worker: {replicas: 2, `+pod+`}}}}}`)
	trial, err := e.Trial("t", []Assignment{{"p", `a"b`}})
	if err != nil {
		t.Fatal(err)
	}
	jobs, _ := trial.Jobs()
	var got []string
	for _, job := range jobs {
		containers := job.Spec.Template.Spec.Containers
		got = append(got, fmt.Sprint(job.Name, " ", len(containers), containers[0].Args))
	}
	if diff := cmp.Diff([]string{`t-worker-0 2 [a"b]`, `t-worker-1 1 [a"b]`, `t-ps-0 1 [a"b]`}, got); diff != "" {
		t.Errorf("jobs (-want +got):\n%s", diff)
	}
}
