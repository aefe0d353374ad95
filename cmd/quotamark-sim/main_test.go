package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

// No test here starts a cluster: each either has its input rejected, or uses the virtual engine.

// The exit codes that the help text documents.
const (
	exitPassed   = 0
	exitFailed   = 1
	exitBadInput = 2
)

// execute runs the command in this process, checks its exit code, and returns what it printed.
func execute(t *testing.T, wantCode int, args ...string) (stdout, stderr string) {
	t.Helper()
	var out, errOut strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetErr(&errOut)
	root.SetIn(strings.NewReader(""))
	root.SetArgs(args)
	if code := cli.Main(root); code != wantCode {
		t.Fatalf("%q: got exit code %d, want %d:\n%s", args, code, wantCode, errOut.String())
	}
	return out.String(), errOut.String()
}

// writeScenario writes a scenario with four jobs of an hour and 8 GPUs each, under a quota of ${GPUS}, by default 32.
// Its goal is that no job waits more than 90 minutes, which takes a quota of at least 16.
func writeScenario(t *testing.T) string {
	t.Helper()
	return testfiles.Write(t, map[string]string{
		"config.yaml": testjobs.Config("name: gpu, maxSize: 9, price: 10, bootTime: 1m, " + testjobs.Node),
		"quota.yaml":  strings.Replace(testjobs.Quota("a", 0), "gpu: 0", `gpu: "${GPUS}"`, 1),
		"jobs.csv":    "tenant,submit,duration,gpus\n" + strings.Repeat("a,0,1h,8\n", 4),
		"scenario.yaml": testjobs.Scenario(`vars: {GPUS: "32"}
timers: stock
goals: [{tenant: a, maxWait: 90m}]
steps: [{apply: [quota.yaml]}, {replay: {trace: jobs.csv}}]`),
	})
}

func TestBadInputExits2AndWritesNothing(t *testing.T) {
	scenario := writeScenario(t)
	for name, c := range map[string]struct{ args, want string }{
		"unknown command":           {"launch", `unknown command "launch"`},
		"unknown flag":              {"run SCENARIO --engine virtual --fast", "see quotamark-sim run --help"},
		"no scenario":               {"run", "accepts 1 arg(s), received 0"},
		"missing scenario":          {"run missing.yaml --engine virtual", "missing.yaml"},
		"variable with no value":    {"run SCENARIO --engine virtual --var GPUS", "want NAME=VALUE"},
		"unknown engine":            {"run SCENARIO --engine fast", `want live or virtual, got "fast"`},
		"demo on an unknown engine": {"demo --engine fast", `want live or virtual, got "fast"`},
		"virtual with keep":         {"run SCENARIO --engine virtual --keep", "--keep needs"},
		"virtual with autoscaler":   {"run SCENARIO --engine virtual --autoscaler ca", "--autoscaler needs"},
		"virtual with compiled-in":  {"run SCENARIO --engine virtual --compiled-in", "--compiled-in needs"},
		"virtual with kubeconfig":   {"run SCENARIO --engine virtual --kubeconfig none", "--kubeconfig needs"},
		"sweep with no variable":    {"sweep SCENARIO", "give at least one --vary"},
		"sweep in another format":   {"sweep SCENARIO --vary GPUS=8 -o xml", `want table or json, got "xml"`},
		"compare one run":           {"compare first", "requires at least 2 arg(s)"},
		"compare missing runs":      {"compare first second", "quotamark-sim: first: "},
		"tolerance with no unit":    {"compare first second --tolerance 10", "want a percentage, such as 10%"},
		"negative tolerance":        {"compare first second --tolerance -1%", "want a percentage"},
		"tolerance for three runs":  {"compare a b c --tolerance 10%", "it takes two runs, not 3"},
		"a flag that is no flag":    {"run SCENARIO --autoscaler-flag fast", "--autoscaler-flag: want a flag"},
		"a flag with a bad value":   {"run SCENARIO --autoscaler-flag --scan-interval=x", "--autoscaler-flag: "},
		"import with no source":     {"import mine", "give either -f DUMP or --kubeconfig FILE"},
		"import of a missing dump":  {"import mine -f missing.yaml", "missing.yaml"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			t.Chdir(dir)
			args := strings.Fields(c.args)
			for i, arg := range args {
				if arg == "SCENARIO" {
					args[i] = scenario
				}
			}
			_, stderr := execute(t, exitBadInput, args...)
			testcheck.Contains(t, "stderr", stderr, c.want)
			written, err := os.ReadDir(dir)
			testcheck.NoError(t, err)
			testcheck.Equal(t, "files in the working directory", 0, len(written))
		})
	}
}

func TestRunFlagsDecideTheReportAndTheExitCode(t *testing.T) {
	type outcome struct {
		Passed bool `json:"passed"`
		Guard  bool `json:"guard"`
	}
	scenario := writeScenario(t)
	// This example uses a flag that only a real autoscaler supports, so a virtual run of it is incomplete.
	incomplete := testfiles.InModule(t, "examples/proactive/dedicated.yaml")
	for name, c := range map[string]struct {
		args     []string
		wantCode int
		want     outcome
	}{
		"the goal is met":           {[]string{scenario}, exitPassed, outcome{Passed: true, Guard: true}},
		"a variable misses it":      {[]string{scenario, "--var", "GPUS=8"}, exitFailed, outcome{Guard: true}},
		"no guard":                  {[]string{scenario, "--no-guard"}, exitPassed, outcome{Passed: true}},
		"an incomplete run passes":  {[]string{incomplete}, exitPassed, outcome{Passed: true, Guard: true}},
		"strict fails the same run": {[]string{incomplete, "--strict"}, exitFailed, outcome{Guard: true}},
	} {
		t.Run(name, func(t *testing.T) {
			out := t.TempDir()
			execute(t, c.wantCode, append([]string{"run", "--engine", "virtual", "--out", out}, c.args...)...)
			data, err := os.ReadFile(filepath.Join(out, "report.json"))
			testcheck.NoError(t, err)
			var got outcome
			testcheck.NoError(t, json.Unmarshal(data, &got))
			testcheck.Equal(t, "report.json", c.want, got)
		})
	}
}

func TestAForeignFileInTheOutputFolderIsBadInput(t *testing.T) {
	out := testfiles.Write(t, map[string]string{"report.json": "mine"})
	_, stderr := execute(t, exitBadInput, "run", writeScenario(t), "--engine", "virtual", "--out", out)
	testcheck.Contains(t, "stderr", stderr, filepath.Join(out, "report.json"))
}

func TestASweepFailsOnlyIfNoRunPasses(t *testing.T) {
	scenario := writeScenario(t)
	for vary, wantCode := range map[string]int{"GPUS=8,16": exitPassed, "GPUS=8": exitFailed} {
		t.Run(vary, func(t *testing.T) {
			out := t.TempDir()
			stdout, stderr := execute(t, wantCode, "sweep", scenario, "--vary", vary, "--out", out, "-o", "json")
			testcheck.Equal(t, "stdout is only JSON", true, json.Valid([]byte(stdout)))
			testcheck.Contains(t, "the progress on stderr", stderr, "1 of ")
		})
	}
}

func TestInitWritesARunnableScenarioOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "mine")
	stdout, _ := execute(t, exitPassed, "init", dir)
	testcheck.Contains(t, "stdout", stdout, "quotamark-sim run "+filepath.Join(dir, "scenario.yaml"))
	execute(t, exitPassed, "run", dir, "--engine", "virtual", "--out", t.TempDir())
	_, stderr := execute(t, exitBadInput, "init", dir)
	testcheck.Contains(t, "stderr", stderr, "file already exists")
}

func TestAToleranceDecidesTheExitCodeOfCompare(t *testing.T) {
	run := func(scenario string, flags ...string) string {
		out := t.TempDir()
		execute(t, exitPassed, append([]string{"run", scenario, "--engine", "virtual", "--out", out}, flags...)...)
		return out
	}
	burst := testfiles.InModule(t, "examples/scale/1-burst.yaml")
	base, same := run(burst), run(burst)
	slow := run(burst, "--autoscaler-flag", "--new-pod-scale-up-delay=20s")

	stdout, _ := execute(t, exitPassed, "compare", base, same, "--tolerance", "10%")
	testcheck.Contains(t, "two equal runs", stdout, "95th percentile scale-up", "PASSED")
	execute(t, exitPassed, "compare", slow, base, "--tolerance", "10%")
	execute(t, exitPassed, "compare", base, slow)
	for format, want := range map[string]string{
		"table": "Regressions:\n  p95PodWait went from",
		"json":  `"passed": false`,
		"html":  "<p>p95ScaleUp went from",
		"junit": `<failure message="p95ScaleUp went from`,
	} {
		stdout, stderr := execute(t, exitFailed, "compare", base, slow, "--tolerance", "10%", "-o", format)
		testcheck.Contains(t, format, stdout, want)
		testcheck.Contains(t, "stderr", stderr, "p95ScaleUp")
	}
	_, stderr := execute(t, exitBadInput, "compare", base, run(burst, "--var", "SIZE=5"), "--tolerance", "10%")
	testcheck.Contains(t, "a run of another size", stderr, "different scenarios: step 2")
}
