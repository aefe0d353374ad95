package simulator

import (
	"bytes"
	"context"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// runVirtual runs a scenario that must pass on the virtual engine, and returns the directory of its report.
func runVirtual(t testing.TB, scenario string, vars map[string]string) string {
	t.Helper()
	out := t.TempDir()
	simulation, err := New(Options{Scenario: scenario, Engine: "virtual", Vars: vars, Out: out})
	testcheck.NoError(t, err)
	testcheck.NoError(t, simulation.Run(t.Context()))
	return out
}

func reportOf(t testing.TB, scenario string) *report.Report {
	t.Helper()
	result, err := report.Read(runVirtual(t, scenario, nil))
	testcheck.NoError(t, err)
	return result
}

func within(t *testing.T, what string, want, got, share float64) {
	t.Helper()
	if math.Abs(got-want) > want*share {
		t.Errorf("%s: got %v, want %v to within %v%%", what, got, want, 100*share)
	}
}

func TestTheExamplesPassAndGiveTheSameReportTwice(t *testing.T) {
	refused := map[string]string{
		"addon": "a proportional autoscaler", "dra": "the kind ResourceClaimTemplate", "katib": "the kind Experiment",
	}
	started := regexp.MustCompile(`"started": "[^"]+"`)
	simulated := 0
	paths, _ := filepath.Glob(testfiles.InModule(t, "examples/*/*.yaml"))
	for _, path := range paths {
		if text, _ := os.ReadFile(path); !bytes.Contains(text, []byte("\nkind: Scenario\n")) {
			continue
		}
		if why := refused[filepath.Base(filepath.Dir(path))]; why != "" {
			_, err := New(Options{Scenario: path, Engine: "virtual"})
			testfiles.WantError(t, err, "the virtual engine cannot ", why, "--engine live")
			continue
		}
		var reports [2]string
		for i := range reports {
			text, err := os.ReadFile(filepath.Join(runVirtual(t, path, nil), "report.json"))
			testcheck.NoError(t, err)
			reports[i] = started.ReplaceAllString(string(text), "")
		}
		testcheck.Equal(t, path, reports[0], reports[1])
		testcheck.Contains(t, path, reports[0], `"engine": "virtual"`)
		// The examples of what only a real autoscaler does say that they need one.
		text, _ := os.ReadFile(path)
		needsOne := bytes.Contains(text, []byte("--autoscaler"))
		testcheck.Equal(t, path+" is incomplete", needsOne, strings.Contains(reports[0], `"unplayed"`))
		testcheck.Lacks(t, path, reports[0], `"badInput"`)
		simulated++
	}
	if simulated < 16 {
		t.Errorf("got %d examples, want 16 or more", simulated)
	}
}

func TestWhatNeedsAControlPlaneIsRefusedByName(t *testing.T) {
	for want, options := range map[string]Options{
		"--autoscaler needs a real control plane": {Engine: "virtual", Autoscaler: "ca"},
		"--keep needs":                     {Engine: "virtual", Keep: true},
		"--kubeconfig needs":               {Engine: "virtual", Kubeconfig: "file"},
		`want live or virtual, got "fast"`: {Engine: "fast"},
	} {
		options.Scenario = testfiles.InModule(t, "examples/demo")
		_, err := New(options)
		testfiles.WantError(t, err, want)
	}
}

func TestAnInterruptedRunWritesItsReport(t *testing.T) {
	out := t.TempDir()
	simulation, err := New(Options{Scenario: testfiles.InModule(t, "examples/demo"), Engine: "virtual", Out: out})
	testcheck.NoError(t, err)
	// The default of a second is too short on a busy machine, or under the race detector.
	simulation.interruptGrace = time.Minute
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	testfiles.WantError(t, simulation.Run(ctx), "interrupted")
	result, err := report.Read(out)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "verdict", "FAILED: interrupted", result.Verdict())
}

// helios writes a scenario with the tenants' real quotas, and so many nodes that only the quotas limit the jobs.
func helios(t testing.TB, strategy string) string {
	more := "queueingStrategy: " + strategy
	return testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config("name: gpu, minSize: 200, maxSize: 200, " + testjobs.Node),
		"queues.yaml": testjobs.Flavor + testjobs.Queue("vcvgl", 160, more) + testjobs.Queue("vcvly", 16, more),
		"scenario.yaml": testjobs.Scenario(`steps:
- apply: [queues.yaml]
- replay:
    trace: ` + testfiles.Shared(t, "traces/helios_venus_2vc_sept.csv") + `
    columns: {submit: submit_time, gpus: num_chips, pods: num_nodes, duration: duration_s}
    units: {submit: us}
    totals: true
    queue: main`),
	})
}

func TestTheHeliosSliceAgreesWithAPlainCountOfGPUs(t *testing.T) {
	for strategy, want := range map[string][2]float64{"StrictFIFO": {10877.6, 21786}, "BestEffortFIFO": {251.6, 4}} {
		result := reportOf(t, helios(t, strategy))
		totals := result.Totals()
		within(t, strategy+": GPU-hours", 118317.8, totals.GPUHours-totals.IdleGPUHours, 0.001)
		within(t, strategy+": mean wait", want[0], result.Jobs.MeanWait, 0.001)
		within(t, strategy+": p95 wait", want[1], result.Jobs.P95Wait, 0.001)
	}
}

func TestTheAlibabaTraceGivesItsGPUHours(t *testing.T) {
	path := os.Getenv("DLRM_TRACE")
	if path == "" {
		t.Skip("set DLRM_TRACE to Alibaba's disaggregated_DLRM_trace.csv to run this test")
	}
	result := reportOf(t, testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config(
			"name: cpu, maxSize: 9000, node: {resources: {cpu: 192, memory: 1024Gi}}",
			"name: gpu, maxSize: 9000, node: {resources: {cpu: 192, memory: 1024Gi}, gpu: {type: a100, count: 8}}"),
		"scenario.yaml": testjobs.Scenario(`timers: stock
steps:
- replay:
    trace: ` + path + `
    columns: {tenant: app_name, name: instance_sn, submit: creation_time, start: scheduled_time, end: deletion_time,
      cpu: cpu_request, memory: memory_request, gpus: gpu_request}
    units: {memory: Gi}`),
	}))
	totals := result.Totals()
	t.Logf("%.1f GPU-hours, on at most %d nodes", totals.GPUHours-totals.IdleGPUHours, result.PeakNodes)
	within(t, "GPU-hours", 2_375_875.5, totals.GPUHours-totals.IdleGPUHours, 0.005)
	testcheck.Equal(t, "finished jobs", 23_871, result.Jobs.Finished)
}

func TestAReplayHasStockTimersUnlessItSaysOtherwise(t *testing.T) {
	for fields, want := range map[string]string{"": "with stock timers", "timers: short\n": "with short timers"} {
		result := reportOf(t, testfiles.Write(t, map[string]string{
			"config.yaml":   testjobs.Config("name: gpu, maxSize: 9, price: 60, " + testjobs.Node),
			"scenario.yaml": testjobs.Scenario(fields + "steps: [{replay: {trace: jobs.csv}}]"),
			"jobs.csv":      "tenant,submit,duration,gpus\na,0,1h,8",
		}))
		testcheck.Contains(t, "the summary", result.Summary(), want)
		testcheck.Equal(t, "the node idles for ten minutes, "+want, fields == "", result.IdleCost >= 10)
	}
}
