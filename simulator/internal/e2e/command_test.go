package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// command is one of the programs, run with a temporary directory of its own.
type command struct {
	*exec.Cmd
	t   testing.TB
	tmp string
	// exited is closed once the program has ended and all its output is in.
	exited chan struct{}

	mu  sync.Mutex
	out bytes.Buffer
}

func (c *command) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Write(data)
}

func (c *command) output() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.String()
}

func start(t testing.TB, program string, args ...string) *command {
	t.Helper()
	return startPath(t, filepath.Join(bin, program), args...)
}

func startPath(t testing.TB, path string, args ...string) *command {
	t.Helper()
	c := &command{Cmd: exec.CommandContext(t.Context(), path, args...), t: t, tmp: must(os.MkdirTemp(scratch, "t"))}
	c.Env, c.Dir = append(os.Environ(), "TMPDIR="+c.tmp, "KUBECONFIG="+os.DevNull), t.TempDir()
	c.Stdout, c.Stderr = c, c
	check(t, c.Start())
	c.exited = make(chan struct{})
	go func() {
		_ = c.Wait() // finish checks the exit code
		close(c.exited)
	}()
	t.Cleanup(c.awaitExit)
	return c
}

func (c *command) awaitExit() { <-c.exited }

// awaitOutput waits longer than any scenario does, so that a slow scenario fails with its own error message.
func (c *command) awaitOutput(text string) {
	c.t.Helper()
	for deadline := time.After(4 * waitTimeout); !strings.Contains(c.output(), text); {
		select {
		case <-c.exited:
			if !strings.Contains(c.output(), text) {
				c.t.Fatalf("the program ended before %q:\n%s", text, c.output())
			}
		case <-deadline:
			c.t.Fatalf("the output still lacks %q:\n%s", text, c.output())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// finish waits for the exit code, and wants each of the texts in the output.
func (c *command) finish(code int, texts ...string) {
	c.t.Helper()
	c.awaitExit()
	if got := c.ProcessState.ExitCode(); got != code {
		c.t.Fatalf("exit code %d, want %d:\n%s", got, code, c.output())
	}
	testcheck.Contains(c.t, "the output", c.output(), texts...)
}

// children maps the command's descendants, found by their environment, to their command lines.
func (c *command) children() map[int]string {
	found := map[int]string{}
	for _, dir := range must(filepath.Glob("/proc/[0-9]*")) {
		if environment, _ := os.ReadFile(dir + "/environ"); bytes.Contains(environment, []byte("TMPDIR="+c.tmp)) {
			line, _ := os.ReadFile(dir + "/cmdline")
			found[must(strconv.Atoi(filepath.Base(dir)))] = string(line)
		}
	}
	return found
}

// leftovers counts the processes and temporary files that the command has left.
func (c *command) leftovers() int { return len(c.children()) + len(must(os.ReadDir(c.tmp))) }

// simulation is a run of quotamark-sim.
type simulation struct {
	*command
	out string
}

func simulate(t testing.TB, scenario string, flags ...string) *simulation {
	t.Helper()
	out := must(os.MkdirTemp(scratch, "run-"))
	return &simulation{start(t, "quotamark-sim", append([]string{"run", scenario, "--out", out}, flags...)...), out}
}

func example(t testing.TB, path string) string {
	return testfiles.InModule(t, filepath.Join("examples", path))
}

// scenario writes a scenario with its groups and its other files.
func scenario(t testing.TB, groups, body string, files map[string]string) string {
	all := map[string]string{
		"scenario.yaml": "apiVersion: quotamark/v1\nkind: Scenario\nconfig: config.yaml\n" + body,
		"config.yaml":   "apiVersion: quotamark/v1\nkind: Config\nnodeGroups: [" + groups + "]",
	}
	maps.Copy(all, files)
	return testfiles.Write(t, all)
}

// report waits for the run to end as finish does, and reads its report.
func (s *simulation) report(code int, texts ...string) *report.Report {
	s.t.Helper()
	s.finish(code, texts...)
	equal(s.t, "leftovers", 0, s.leftovers())
	r := &report.Report{}
	check(s.t, json.Unmarshal(must(os.ReadFile(filepath.Join(s.out, "report.json"))), r))
	equal(s.t, fmt.Sprint("the report's passed field, at exit code ", code), code == 0, r.Passed)
	return r
}

func TestExitCodes(t *testing.T) {
	demo := example(t, "demo")
	bad := testfiles.One(t, "bad.yaml",
		"{apiVersion: quotamark/v1, kind: Config, nodeGroups: [{name: g, minSize: 3, maxSize: 1}]}")
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"quotamark version", 0, "quotamark "},
		{"quotamark completion bash", 0, "bash completion"},
		{
			"quotamark plan --config " + demo + "/config.yaml -f " + demo + "/tenant.yaml --var GPUS=5",
			0, "1 nvidia.com/gpu   quota vision/gpus",
		},
		{"quotamark plan --config " + bad, 2, "bad.yaml:1: nodeGroups[0].minSize"},
		{"quotamark plan --nodes 0:1:g -f gone.yaml", 2, "gone.yaml: no such file"},
		{"quotamark plan --nodes 0:1:g -o xml", 2, "want table or json"},
		{"quotamark serve --config gone.yaml", 2, "gone.yaml: no such file"},
		{"quotamark serve --nodes 0:1:g --kubeconfig gone", 2, "kubeconfig gone"},
		{"quotamark serve --colour", 2, "unknown flag"},
		{"quotamark grow", 2, "unknown command"},
		{"quotamark-sim version", 0, "quotamark-sim "},
		{"quotamark-sim run " + bad, 2, "bad.yaml:1: kind: want Scenario"},
	} {
		words := strings.Fields(c.line)
		run := start(t, words[0], words[1:]...)
		run.finish(c.code, c.want)
		equal(t, "files made by "+c.line, 0, len(must(os.ReadDir(run.Dir)))+run.leftovers())
	}
}

func TestPlanReadsALiveCluster(t *testing.T) {
	w := newWorld(t)
	w.apply(quota("requests.cpu: 10"))
	plan := start(t, "quotamark", "plan", "--config", w.configFile(fourCores), "-o", "json")
	plan.finish(0, `"headroom": 2`, `"cpu": "2"`)
}
