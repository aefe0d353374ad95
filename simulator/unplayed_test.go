package simulator

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// change is what a test adds to a scenario that passes.
type change struct{ objects, config, scenario, columns, cells string }

func (c change) write(t *testing.T) string {
	return testfiles.Write(t, map[string]string{
		"config.yaml":   testjobs.Config("name: gpu, maxSize: 9, "+testjobs.Node) + c.config,
		"scenario.yaml": testjobs.Scenario(c.scenario + "\nsteps: [{apply: [a.yaml]}, {replay: {trace: jobs.csv}}]"),
		"a.yaml":        testjobs.Quota("a", 8) + "---\n" + c.objects,
		"jobs.csv":      "tenant,submit,duration,gpus" + c.columns + "\na,0,60,1" + c.cells,
	})
}

// run returns the verdict, and the error of the same run under --strict.
func (c change) run(t *testing.T) (verdict string, strictErr error) {
	t.Helper()
	dir := c.write(t)
	strict, err := New(Options{Scenario: dir, Engine: "virtual", Out: t.TempDir(), Strict: true})
	testcheck.NoError(t, err)
	return reportOf(t, dir).Verdict(), strict.Run(t.Context())
}

func kueueObject(kind, metadata, spec string) string {
	return "{apiVersion: kueue.x-k8s.io/v1beta2, kind: " + kind + ", metadata: {name: x, " + metadata + "}, " +
		"spec: {" + spec + "}}"
}

func TestWhatIsNotSimulatedMakesARunIncomplete(t *testing.T) {
	for name, c := range map[string]change{
		"Gizmo":                     {objects: kueueObject("Gizmo", "", "")},
		"ResourceFlavor spec.gizmo": {objects: kueueObject("ResourceFlavor", "", "gizmo: 1")},
		"kueue.x-k8s.io/gizmo":      {objects: kueueObject("Cohort", "annotations: {kueue.x-k8s.io/gizmo: a}", "")},
		"--gizmo":                   {scenario: "autoscalerFlags: [--gizmo=1]"},
		"--expander":                {scenario: "autoscalerFlags: [--expander=grpc]"},
		"--max-nodes-total":         {config: "autoscalerFlags: [--max-nodes-total 5]"},
		"column gpu_memory":         {columns: ",gpu_memory", cells: ",16"},
	} {
		verdict, strictErr := c.run(t)
		testcheck.Equal(t, name, "INCOMPLETE: every step held, and the auditor found no violation. "+
			"Not simulated: "+name+".", verdict)
		testfiles.WantError(t, strictErr, "--strict: these are not simulated: "+name+" (1)")
	}
}

func TestWhatOnlySeveralObjectsShowMakesARunIncomplete(t *testing.T) {
	const priorities = "---\n{apiVersion: v1, kind: ConfigMap, " +
		"metadata: {name: cluster-autoscaler-priority-expander, namespace: %s}, data: {priorities: '%d: [gpu]'}}\n"
	const queuedPod = "---\n{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: a, " +
		"labels: {kueue.x-k8s.io/queue-name: main}}, spec: {containers: [{name: c}]}}\n"
	for want, objects := range map[support.Case]string{
		support.ChangedPriorities:   fmt.Sprintf(priorities+priorities, "a", 1, "b", 2),
		support.DefaultIntegrations: testjobs.Flavor + testjobs.Queue("a", 8, "") + testjobs.FairSharing + queuedPod,
	} {
		verdict, _ := change{objects: objects}.run(t)
		testcheck.Contains(t, "verdict", verdict, "INCOMPLETE", string(want))
	}
}

func TestAJobThatKueueWouldRefuseIsBadInput(t *testing.T) {
	for annotation, want := range map[string]string{
		`job-min-parallelism: "2"`:                  "want a number above 0 and below the Job's 2 pods",
		`job-completions-equal-parallelism: "true"`: "needs completionMode: Indexed",
		`job-completions-equal-parallelism: "sure"`: "want true or false",
	} {
		job := strings.Replace(queuedJob(2), "name: j,", "name: j, annotations: {kueue.x-k8s.io/"+annotation+"},", 1)
		_, err := New(Options{Scenario: change{objects: job}.write(t), Engine: "virtual"})
		testfiles.WantError(t, err, "a.yaml", "metadata.annotations[kueue.x-k8s.io/job-", want)
	}
}

func TestWhatIsHarmlessPassesEvenIfStrict(t *testing.T) {
	verdict, strictErr := change{
		objects: "{apiVersion: v1, kind: Service, metadata: {name: s}}", columns: ",user", cells: ",u1",
		scenario: "autoscalerFlags: [--v=4, --scan_interval=5s]",
		config:   "autoscalerFlags: [--scan-interval=1m, --v=2]",
	}.run(t)
	testcheck.Contains(t, "verdict", verdict, "PASSED")
	testcheck.NoError(t, strictErr)
}

func TestStrictFailsForBadInput(t *testing.T) {
	queue := func(flavor, quota string) string {
		spec := "resourceGroups: [{coveredResources: [cpu], " +
			"flavors: [{name: " + flavor + ", resources: [{name: cpu, nominalQuota: " + quota + "}]}]}]"
		return testjobs.Flavor + "---\n" + kueueObject("ClusterQueue", "", spec)
	}
	for want, c := range map[string]change{
		`"96x" is not a quantity`:  {objects: queue("any", "96x")},
		`ResourceFlavor "missing"`: {objects: queue("missing", "96")},
		"Pod p names a queue, but the files have no ClusterQueue": {objects: "{apiVersion: v1, kind: Pod, " +
			"metadata: {name: p, labels: {kueue.x-k8s.io/queue-name: q}}, spec: {containers: [{name: c}]}}"},
		"so nothing limits them: b; these": {cells: "\nb,0,60,1"},
	} {
		verdict, strictErr := c.run(t)
		testcheck.Contains(t, want, verdict, "PASSED")
		testfiles.WantError(t, strictErr, "about bad input", want)
	}
}

func TestASweepsRowSaysIncomplete(t *testing.T) {
	dir := change{scenario: "autoscalerFlags: ['--enable-provisioning-requests=${B}']"}.write(t)
	out := t.TempDir()
	options := SweepOptions{Options: Options{Scenario: dir, Out: out}, Vary: []string{"B=false,true"}}
	sweep, err := NewSweep(t.Context(), options)
	testcheck.NoError(t, err)
	var table bytes.Buffer
	testcheck.NoError(t, sweep.Run(t.Context(), &table))
	rows := strings.Split(table.String(), "\n")
	testcheck.Contains(t, "the first row", rows[1], "passed")
	testcheck.Contains(t, "the second row", rows[2], "INCOMPLETE")
	second, err := report.Read(filepath.Join(out, "run-2"))
	testcheck.NoError(t, err)
	testcheck.Equal(t, "its report", map[string]int{"--enable-provisioning-requests": 1}, second.Unplayed)
}
