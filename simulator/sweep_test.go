package simulator

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// fourJobSweep returns a scenario with four jobs of an hour. Each fills a node that costs 10 an hour and boots in a
// minute.
func fourJobSweep(t *testing.T) SweepOptions {
	dir := testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config(`name: gpu, maxSize: 9, price: "${PRICE}", bootTime: 1m, ` + testjobs.Node),
		"quota.yaml":  strings.Replace(testjobs.Quota("a", 0), "gpu: 0", `gpu: "${GPUS}"`, 1),
		"jobs.csv":    "tenant,submit,duration,gpus\n" + strings.Repeat("a,0,1h,8\n", 4),
		"scenario.yaml": testjobs.Scenario(`vars: {PRICE: "10", OLD: "1"}
timers: stock
goals: [{tenant: a, maxWait: 90m}]
steps: [{apply: [quota.yaml]}, {replay: {trace: jobs.csv}}]`),
	})
	return SweepOptions{Options: Options{Scenario: dir, Out: t.TempDir()}}
}

func sweep(t *testing.T, options SweepOptions, vary ...string) (string, error) {
	t.Helper()
	options.Vary = vary
	s, err := NewSweep(t.Context(), options)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = s.Run(t.Context(), &out)
	return out.String(), err
}

func TestASweepNamesTheCheapestRunThatMeetsTheGoals(t *testing.T) {
	options := fourJobSweep(t)
	table, err := sweep(t, options, "GPUS=32,8,16,4", "PRICE=20, 10")
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the table", table, "GPUS=16 PRICE=10, at ", "is the cheapest that meets the goals")

	options.JSON = true
	text, err := sweep(t, options, "GPUS=32,8,16,4")
	testcheck.NoError(t, err)
	var result report.Sweep
	testcheck.NoError(t, json.Unmarshal([]byte(text), &result))
	var runs []string
	for _, run := range result.Runs {
		runs = append(runs, fmt.Sprint(run.Vars["GPUS"], " ", run.Passed, " ", run.PeakNodes, " ", run.Jobs.Finished))
	}
	testcheck.Equal(t, "runs", []string{"32 true 4 4", "8 false 1 4", "16 true 2 4", "4 false 0 0"}, runs)
	testcheck.Equal(t, "the best", result.Runs[2], result.Best)

	alone, err := report.Read(runVirtual(t, options.Scenario, result.Best.Vars))
	testcheck.NoError(t, err)
	kept, err := report.Read(filepath.Join(options.Out, "run-3"))
	testcheck.NoError(t, err)
	testcheck.Equal(t, "its costs", [2]float64{alone.Cost, alone.Cost}, [2]float64{result.Best.Cost, kept.Cost})
	reports, _ := filepath.Glob(filepath.Join(options.Out, "run-*", "report.json"))
	testcheck.Equal(t, "reports, after a longer sweep into the same folder", 4, len(reports))
	page, err := os.ReadFile(filepath.Join(options.Out, "sweep.html"))
	testcheck.NoError(t, err)
	testcheck.Contains(t, "the page", string(page),
		"<svg", "against maxWait of a", `<tr class="best"><td class="whole">3`)
}

func TestASweepInWhichNoRunPassesFails(t *testing.T) {
	options := fourJobSweep(t)
	options.JSON = true
	text, err := sweep(t, options, "GPUS=8")
	testfiles.WantError(t, err, "no run passed")
	testcheck.Contains(t, "the result", text, `"best": null`)
}

func TestABadSweepIsRefusedBeforeItsFirstRun(t *testing.T) {
	many := strings.Trim(strings.ReplaceAll(fmt.Sprint(rand.Perm(101)), " ", ","), "[]")
	for want, vary := range map[string][]string{
		"give at least one --vary":              nil,
		"--vary GPUS: want NAME=A,B,C":          {"GPUS"},
		"with no value left empty":              {"GPUS=8,,16"},
		"a value is given twice":                {"GPUS=8,8"},
		"the variable is given twice":           {"GPUS=8", "GPUS=16"},
		"do not use ${PRIZE}":                   {"GPUS=8", "PRIZE=1,2"},
		"do not use ${OLD}":                     {"GPUS=8", "OLD=1,2"},
		"with GPUS=8 PRICE=-1: ":                {"GPUS=8", "PRICE=1,-1"},
		"to 10201 runs, and the limit is 10000": {"GPUS=" + many, "PRICE=" + many},
	} {
		options := fourJobSweep(t)
		_, err := sweep(t, options, vary...)
		testfiles.WantError(t, err, want)
		written, _ := os.ReadDir(options.Out)
		testcheck.Equal(t, want+": files", 0, len(written))
	}
}

func TestAnInterruptedSweepNamesNoBestRun(t *testing.T) {
	options := fourJobSweep(t)
	options.Vary = []string{"GPUS=16,32"}
	s, err := NewSweep(t.Context(), options)
	testcheck.NoError(t, err)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	testfiles.WantError(t, s.Run(ctx, io.Discard), "interrupted after 0 of 2 runs")
	written, _ := os.ReadDir(options.Out)
	testcheck.Equal(t, "files", 0, len(written))
}
