package simulator

import (
	"encoding/json"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// sweepJSON returns a sweep's result, and how many runs it has made.
func sweepJSON(t *testing.T, options SweepOptions, vary ...string) (result report.Sweep, runs int) {
	t.Helper()
	var progress strings.Builder
	options.JSON, options.Progress = true, &progress
	text, err := sweep(t, options, vary...)
	testcheck.NoError(t, err)
	testcheck.NoError(t, json.Unmarshal([]byte(text), &result))
	return result, strings.Count(progress.String(), ": GPUS=")
}

func TestASweepResumesOnlyFromTheSameInputs(t *testing.T) {
	options := fourJobSweep(t)
	options.Seeds = 2
	first, runs := sweepJSON(t, options, "GPUS=8,16,32")
	testcheck.Equal(t, "runs, of which two on the second seed", 5, runs)
	again, runs := sweepJSON(t, options, "GPUS=8,16,32")
	testcheck.Equal(t, "runs when it resumes", 0, runs)
	testcheck.Equal(t, "its result", first, again)

	own := programDigest
	t.Cleanup(func() { programDigest = own })
	for name, change := range map[string]func(){
		"the trace":   func() { replaceIn(t, filepath.Join(options.Scenario, "jobs.csv"), "1h", "50m") },
		"a manifest":  func() { replaceIn(t, filepath.Join(options.Scenario, "quota.yaml"), "{api", "#\n{api") },
		"a variable":  func() { options.Vars = map[string]string{"PRICE": "11"} },
		"a flag":      func() { options.AutoscalerFlags = []string{"--scan-interval=5s"} },
		"the seed":    func() { options.Seed = 1 },
		"the program": func() { programDigest = func() ([]byte, error) { return []byte("another"), nil } },
	} {
		change()
		_, runs = sweepJSON(t, options, "GPUS=8,16,32")
		testcheck.Equal(t, "runs after a change of "+name, 5, runs)
	}
}

func TestShardsAddUpToTheWholeSweep(t *testing.T) {
	options := fourJobSweep(t)
	options.Seeds = 1
	whole, _ := sweepJSON(t, options, "GPUS=8,16,24,32,40")
	for _, shards := range [][]string{{"0/2", "1/2"}, {"1/3", "2/3", "3/3"}} {
		options.Out = t.TempDir()
		total := 0
		for _, options.Shard = range shards {
			_, runs := sweepJSON(t, options, "GPUS=8,16,24,32,40")
			total += runs
		}
		options.Shard = ""
		merged, runs := sweepJSON(t, options, "GPUS=8,16,24,32,40")
		testcheck.Equal(t, "runs of the shards, and of the merge", [2]int{5, 0}, [2]int{total, runs})
		testcheck.Equal(t, "the result", whole, merged)
	}
	options.Shard = "3/2"
	_, err := sweep(t, options, "GPUS=8")
	testfiles.WantError(t, err, "--shard 3/2: want I/N")
}

func TestACandidateMustPassInEveryCaseAndCostsTheirMean(t *testing.T) {
	options := fourJobSweep(t)
	withSecondWeek(t, options.Scenario)
	cost := func(trace string) float64 {
		result, err := report.Read(runVirtual(t, options.Scenario, map[string]string{"GPUS": "32", "TRACE": trace}))
		testcheck.NoError(t, err)
		return result.Cost
	}
	options.Over, options.Seeds = []string{"TRACE=jobs.csv,busy.csv"}, 1
	result, _ := sweepJSON(t, options, "GPUS=16,32")
	testcheck.Equal(t, "the first fails with", "TRACE=busy.csv", result.Runs[0].FailedWith)
	testcheck.Equal(t, "tied", []int{2}, result.Tied)
	testcheck.Equal(t, "the cost", cost("jobs.csv")/2+cost("busy.csv")/2, result.Best.Cost)
}

func TestAVariableThatReachesOnlyWhatIsUnplayedIsRefused(t *testing.T) {
	for name, c := range map[string]struct{ file, old, replacement string }{
		"a flag": {"scenario.yaml", "timers:", `autoscalerFlags: ["--max-bulk-soft-taint-count=${X}"]` + "\ntimers:"},
		"a kind": {"quota.yaml", "{apiVersion", "{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, " +
			`metadata: {name: c}, spec: {controllerName: "c${X}"}}` + "\n---\n{apiVersion"},
		"a field": {"quota.yaml", "{apiVersion", "{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, " +
			`metadata: {name: f}, spec: {topologyName: "t${X}"}}` + "\n---\n{apiVersion"},
	} {
		t.Run(name, func(t *testing.T) {
			options := fourJobSweep(t)
			replaceIn(t, filepath.Join(options.Scenario, c.file), c.old, c.replacement)
			_, err := sweep(t, options, "GPUS=16", "X=1,2")
			want := "--vary X: ${X} reaches only what is not simulated"
			if name == "a kind" {
				want = "do not use ${X} in anything that is read"
			}
			testfiles.WantError(t, err, want)
		})
	}
}

func TestAWindowOutsideTheRunIsAnError(t *testing.T) {
	options := fourJobSweep(t)
	replaceIn(t, filepath.Join(options.Scenario, "scenario.yaml"), "timers:", "window: {from: 99h}\ntimers:")
	_, err := sweep(t, options, "GPUS=16")
	testcheck.Is(t, "the error", ErrEmptyWindow, err)
	testfiles.WantError(t, err, "window.from: the run has ended after")
}

func TestAFileThatChangesDuringASweepEndsIt(t *testing.T) {
	options := fourJobSweep(t)
	options.Vary = []string{"GPUS=16"}
	s, err := NewSweep(t.Context(), options)
	testcheck.NoError(t, err)
	replaceIn(t, filepath.Join(options.Scenario, "config.yaml"), "1m", "10s")
	testfiles.WantError(t, s.Run(t.Context(), io.Discard), "has changed during the sweep")
}

func TestAVariableThatChangesNothingIsRefused(t *testing.T) {
	options := fourJobSweep(t)
	replaceIn(t, filepath.Join(options.Scenario, "scenario.yaml"), "[quota.yaml]", `[quota.yaml], vars: {Q: "${X}"}`)
	_, err := sweep(t, options, "GPUS=16", "X=1,2")
	testfiles.WantError(t, err, "--vary X: 1 and 2 give the same run")
}
