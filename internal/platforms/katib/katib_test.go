package katib

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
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

func TestOnlyThePrimaryPodGetsTheCollector(t *testing.T) {
	const pod = `template: {spec: {containers: [{name: c, args: ["${trialParameters.x}"]}]}}`
	for collector, want := range map[string][]string{
		"{}": {`1 t-worker: 2 [a"b]`, `2 t-worker-rest: 1 [a"b]`, `1 t-ps: 1 [a"b]`},
		"{kind: Custom, customCollector: {name: own}}": {
			`1 t-worker: 2 [a"b]`, `2 t-worker-rest: 1 [a"b]`, `1 t-ps: 1 [a"b]`,
		},
		"{kind: Push}": {`3 t-worker: 1 [a"b]`, `1 t-ps: 1 [a"b]`},
		"{kind: None}": {`3 t-worker: 1 [a"b]`, `1 t-ps: 1 [a"b]`},
	} {
		e := experiment(t, `metricsCollectorSpec: {collector: `+collector+`},
			trialTemplate: {trialParameters: [{name: x, reference: p}],
			trialSpec: {kind: TFJob, spec: {tfReplicaSpecs: {PS: {`+pod+`}, Worker: {replicas: 3, `+pod+`}}}}}`)
		trial, err := e.Trial("t", []Assignment{{"p", `a"b`}})
		testcheck.NoError(t, err)
		w, err := trial.Workload()
		testcheck.NoError(t, err)
		var got []string
		for _, set := range w.PodSets {
			containers := set.Template.Spec.Containers
			got = append(got, fmt.Sprintf("%d %s: %d %v", set.Count, set.Name, len(containers), containers[0].Args))
		}
		testcheck.Equal(t, "pod sets with the collector "+collector, want, got)
	}
}
