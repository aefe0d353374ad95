package simulator

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func optimize(t *testing.T, options OptimizeOptions) (found report.Optimum, progress string, _ error) {
	t.Helper()
	var out, lines strings.Builder
	options.JSON, options.Progress = true, &lines
	o, err := NewOptimization(t.Context(), options)
	if err == nil {
		err = o.Run(t.Context(), &out)
	}
	if err == nil {
		err = json.Unmarshal([]byte(out.String()), &found)
	}
	return found, lines.String(), err
}

// withSecondWeek adds the variable TRACE to a fourJobSweep, and a trace of eight such jobs, busy.csv.
func withSecondWeek(t *testing.T, dir string) {
	busy := "tenant,submit,duration,gpus\n" + strings.Repeat("a,0,1h,8\n", 8)
	testcheck.NoError(t, os.WriteFile(filepath.Join(dir, "busy.csv"), []byte(busy), 0o600))
	replaceIn(t, filepath.Join(dir, "scenario.yaml"), "jobs.csv", `"${TRACE}"`)
}

func replaceIn(t *testing.T, path, old, replacement string) {
	text, err := os.ReadFile(path)
	testcheck.NoError(t, err)
	testcheck.Contains(t, path, string(text), old)
	testcheck.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
}

func TestOptimizeFindsTheLowestQuotaThatMeetsTheGoals(t *testing.T) {
	options := OptimizeOptions{Options: fourJobSweep(t).Options, Minimize: []string{"GPUS=4:64:4"}, Seeds: 2}
	found, progress, err := optimize(t, options)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the values", map[string]string{"GPUS": "16"}, found.Vars)
	testcheck.Contains(t, "the progress", progress, "GPUS=12: failed: a goal can no longer be met: maxWait of a")

	withSecondWeek(t, options.Scenario)
	options.Over = []string{"TRACE=jobs.csv,busy.csv"}
	found, _, err = optimize(t, options)
	testcheck.NoError(t, err)
	testcheck.Equal(t, "the values for both weeks", map[string]string{"GPUS": "32"}, found.Vars)

	options.Minimize = []string{"GPUS=4:24:4"}
	_, _, err = optimize(t, options)
	testfiles.WantError(t, err, "even the highest values fail")
	testfiles.WantError(t, err, "with TRACE=busy.csv")
}

func TestABadRangeIsRefused(t *testing.T) {
	for given, want := range map[string]string{
		"GPUS=8:4:4":     "--minimize GPUS: the range 8:4:4 is empty",
		"GPUS=4:8:0":     "is empty",
		"GPUS=4:10:4":    "is not whole steps; try a high of 12",
		"GPUS=4:8":       "want NAME=LOW:HIGH:STEP",
		"GPUS=1.5:8:1":   "in whole numbers",
		"GPUS=1Gi:8Mi:1": "with one unit or none",
		"OLD=4:8:4":      "do not use ${OLD}",
	} {
		options := OptimizeOptions{Options: fourJobSweep(t).Options, Minimize: []string{given}}
		if !strings.HasPrefix(given, "GPUS") {
			options.Vars = map[string]string{"GPUS": "8"}
		}
		_, _, err := optimize(t, options)
		testfiles.WantError(t, err, want)
	}
}

// A run that is stopped early must be one that would have failed.
func TestOnlyARunThatWouldFailIsStoppedEarly(t *testing.T) {
	stopped := 0
	for seed := range uint64(24) {
		mix := testjobs.Mix{
			Seed: seed, Jobs: 60, Tenants: []string{"a"}, Span: 10 * time.Hour, MeanRun: time.Hour, Sizes: []int{4, 8},
		}
		goal := []string{"p95Wait: 20m", "meanWait: 10m", "maxWait: 1h", "cost: 400"}[seed%4]
		e, err := newExperiment(Options{Scenario: testfiles.Write(t, map[string]string{
			"config.yaml": testjobs.Config("name: g, maxSize: 99, price: 10, " + testjobs.Node),
			"quota.yaml":  testjobs.Quota("a", 32+8*int(seed/4)), "jobs.csv": mix.CSV(),
			"scenario.yaml": testjobs.Scenario("goals: [{tenant: a, " + goal + "}]\n" +
				"steps: [{apply: [quota.yaml]}, {replay: {trace: jobs.csv}}]"),
		})}, 1, nil, nil)
		testcheck.NoError(t, err)
		whole, err := e.simulate(t.Context(), trial{}, func(*Simulation) error { return nil })
		testcheck.NoError(t, err)
		watched, err := e.simulate(t.Context(), trial{}, stopWhenGoalIsLost)
		testcheck.NoError(t, err)
		testcheck.Equal(t, goal+" is met", whole.Passed, watched.Passed)
		if watched.Seconds == 0 {
			stopped++
		}
	}
	if stopped < 3 || stopped > 21 {
		t.Errorf("%d of 24 runs were stopped, want some of each kind", stopped)
	}
}
