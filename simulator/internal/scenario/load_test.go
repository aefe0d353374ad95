package scenario

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// writeScenario writes a scenario with the given body, and the files that it may name, into a new directory.
func writeScenario(t *testing.T, body string) (dir string) {
	t.Helper()
	return testfiles.Write(t, map[string]string{
		"scenario.yaml": "apiVersion: quotamark/v1\nkind: Scenario\nconfig: config.yaml\n" + body,
		"config.yaml":   "{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: pool, maxSize: 5}]}",
		"map.yaml":      "{apiVersion: v1, kind: ConfigMap, metadata: {name: m-${A}, namespace: own}}",
	})
}

func load(t *testing.T, body string, vars map[string]string) (*Scenario, error) {
	t.Helper()
	return Load(writeScenario(t, body), vars)
}

func TestStepsExpand(t *testing.T) {
	s, err := load(t, `
vars: {A: default, N: 10}
steps:
- apply: [map.yaml]
- {apply: [map.yaml], in: [x-${INDEX}, y], repeat: 2, vars: {A: step${INDEX}}}
- expect: {group: pool, nodes: ${N*7/10}, running: {min: 2}}
`, map[string]string{"A": "flag"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, objects := range s.Objects {
		for _, object := range objects {
			got = append(got, object.Namespace+"/"+object.Name)
		}
	}
	got = append(got, s.Steps[2].Expect.Nodes.String(), s.Steps[2].Expect.Running.String())
	want := []string{"own/m-flag", "x-0/m-step0", "y/m-step0", "x-1/m-step1", "y/m-step1", "7", "at least 2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the objects, then the expected counts (-want +got):\n%s", diff)
	}
}

func TestBadScenarios(t *testing.T) {
	for step, want := range map[string]string{
		"{aply: [map.yaml]}":                     `steps[0].aply: unknown field; did you mean "apply"`,
		"{apply: [gone.yaml]}":                   "steps[0].apply[0]: ",
		"{apply: [map.yaml]}":                    "map.yaml:1: metadata.name: variable A is not set",
		"{apply: [map.yaml], wait: 1s}":          "exactly one of",
		"{wait: 10}":                             "steps[0].wait: want a duration with its unit",
		"{wait: 1s, within: 1s}":                 "steps[0].within: goes only with expect",
		"{expect: {group: typo, nodes: 1}}":      "steps[0].expect.group: names no group",
		"{expect: {namespace: a}}":               "needs nodes, running, pending or succeeded",
		"{expect: {nodes: {min: 3, max: 2}}}":    "min 3 is above max 2",
		"{expect: {nodes: {least: 3}}}":          "want a whole number or {min: 1, max: 2}",
		"{scale: {group: pool}}":                 "steps[0].scale.to: needs a size",
		"{apply: [map.yaml], in: ['t${INDEX}']}": "it needs repeat",
	} {
		t.Run(step, func(t *testing.T) {
			_, err := load(t, "steps:\n- "+step, nil)
			testfiles.WantError(t, err, want)
		})
	}
}

func TestEveryFormGivesTheCleanScenario(t *testing.T) {
	config := testfiles.One(t, "config.yaml",
		"{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: pool, maxSize: 5}]}")
	head := "apiVersion: quotamark/v1\nkind: Scenario\nconfig: " + config + "\nvars:\n  SIZE: \"2\"\nsteps:\n"
	const step = "\n  expect:\n    nodes: ${SIZE}\n  within: 9s\n"
	want, err := Load(testfiles.One(t, "s.yaml", head+"-"+step+"-"+step), nil)
	if err != nil {
		t.Fatal(err)
	}
	forms := testfiles.Forms(t, head+"-"+step+"-"+step)
	forms["anchors"] = head + "- &step" + step + "- *step\n"
	for name, text := range forms {
		if got, err := Load(testfiles.One(t, "s.yaml", text), nil); err != nil {
			t.Errorf("%s: got the error %v, want none", name, err)
		} else if diff := cmp.Diff(want.File, got.File); diff != "" {
			t.Errorf("%s (-clean +got):\n%s", name, diff)
		}
	}
}

// FuzzLoad checks that every error starts with the path of the file that is at fault.
func FuzzLoad(f *testing.F) {
	f.Add("steps: [{apply: [map.yaml], repeat: 2, in: ['a${INDEX}'], vars: {A: b}}, " +
		"{expect: {nodes: {min: 1}}, for: 1s}, {scale: {group: pool, to: 1}}]")
	f.Add("steps: [")
	f.Add("steps: []")
	f.Add("steps: [{apply: [map.yaml]}]")
	f.Add("steps: [{apply: [missing.yaml]}]")
	f.Fuzz(func(t *testing.T, body string) {
		dir := writeScenario(t, body)
		_, err := Load(dir, nil)
		if err == nil {
			return
		}
		namesFile := func(name string) bool { return strings.HasPrefix(err.Error(), filepath.Join(dir, name)+":") }
		if !slices.ContainsFunc([]string{"scenario.yaml", "config.yaml", "map.yaml"}, namesFile) {
			t.Errorf("got the error %q, want one that starts with a file in %s", err, dir)
		}
	})
}

func TestALimitIsCheckedBeforeTheWorkThatItBounds(t *testing.T) {
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: 'd${INDEX}'}, spec: {replicas: ${N}}}"
	// A later repetition would be an error of its own, so the limit must be found before it is read.
	const three = "{apiVersion: v1, kind: List, items: [" +
		"{apiVersion: v1, kind: Namespace, metadata: {name: 'a${INDEX}'}}," +
		"{apiVersion: v1, kind: Namespace, metadata: {name: 'b${INDEX}'}}," +
		"{apiVersion: v1, kind: Namespace, metadata: {name: 'c${INDEX*1000000}'}}]}"
	for _, c := range []struct{ objects, step, want string }{
		{deployment, "repeat: 1, vars: {N: 50000000}", "a.yaml:1: spec: takes step 1 past 500000 pods"},
		{deployment, "repeat: 3, vars: {N: 200000}", "past 500000 pods, which is the limit (in Deployment default/d2)"},
		{strings.Repeat("kind: [\n", 200_001), "name: x", "takes the scenario past 200000 objects"},
		{three, "repeat: 100000", "steps[0].apply: takes the scenario past 200000 objects"},
	} {
		path := testfiles.One(t, "a.yaml", c.objects)
		_, err := load(t, "steps: [{apply: ["+path+"], "+c.step+"}]", nil)
		testfiles.WantError(t, err, c.want)
	}
}
