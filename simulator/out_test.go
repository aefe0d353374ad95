package simulator

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/live/process/controlplane"
	"github.com/quotamark/quotamark/simulator/internal/outdir"
)

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	testcheck.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var data []byte
			data, err = os.ReadFile(filepath.Join(dir, name))
			files[name] = string(data)
		}
		return err
	}))
	return files
}

// wantRefusal runs a command on a directory that holds the files. The command must fail with ErrForeignFile, name the
// given file, and change nothing.
func wantRefusal(t *testing.T, files map[string]string, name string, command func(out string) error) {
	t.Helper()
	out := testfiles.Write(t, files)
	err := command(out)
	testcheck.Is(t, name, ErrForeignFile, err)
	testfiles.WantError(t, err, filepath.Join(out, name))
	testcheck.Equal(t, name+": the files", files, filesIn(t, out))
}

func with(files map[string]string, name, content string) map[string]string {
	files = maps.Clone(files)
	files[name] = content
	return files
}

func TestARunReplacesOnlyItsOwnFiles(t *testing.T) {
	run := func(engine string) func(string) error {
		return func(out string) error {
			simulation, err := New(Options{Scenario: testfiles.InModule(t, "examples/demo"), Engine: engine, Out: out})
			testcheck.NoError(t, err)
			return simulation.Run(t.Context())
		}
	}
	own := filesIn(t, runVirtual(t, testfiles.InModule(t, "examples/demo"), nil))
	for _, name := range []string{"report.json", "report.html", "junit.xml", "logs/provider.log"} {
		wantRefusal(t, with(own, name, "mine"), name, run("virtual"))
	}
	wantRefusal(t, map[string]string{"logs/provider.log": "mine"}, "logs/provider.log", run("virtual"))
	wantRefusal(t, map[string]string{"logs/etcd.log": "mine"}, "logs/etcd.log", run("live"))
	wantRefusal(t, with(own, "kubeconfig", "mine"), "kubeconfig", run("live"))
	wantRefusal(t, map[string]string{"kubeconfig": "mine"}, "kubeconfig", func(out string) error {
		return Up(t.Context(), out, nil)
	})

	out := testfiles.Write(t, with(with(own, "kubeconfig", "mine"), "report.json.partial", "mine"))
	testcheck.NoError(t, run("virtual")(out))
	after := filesIn(t, out)
	testcheck.Equal(t, "files that a virtual run does not write", "mine mine",
		after["kubeconfig"]+" "+after["report.json.partial"])
}

func TestAKubeconfigIsARunsOwnUntilSomethingIsAddedToIt(t *testing.T) {
	out, live := t.TempDir(), outdir.Run{Kubeconfig: true}
	config := &rest.Config{Host: "https://127.0.0.1:4433", BearerToken: "T0KEN"}
	config.CAData = []byte("authority")
	testcheck.NoError(t, controlplane.WriteKubeconfig(filepath.Join(out, "kubeconfig"), config))
	written := filesIn(t, out)
	testcheck.NoError(t, live.Prepare(out))
	testcheck.Equal(t, "files that are left", nil, filesIn(t, out))
	written["kubeconfig"] += "- name: production\n  user: {token: other}\n"
	wantRefusal(t, written, "kubeconfig", live.Prepare)
}

func TestASweepReplacesOnlyAnEarlierSweep(t *testing.T) {
	options := fourJobSweep(t)
	sweepInto := func(out string) error {
		options.Out = out
		_, err := sweep(t, options, "GPUS=16")
		return err
	}
	testcheck.NoError(t, sweepInto(options.Out))
	own := filesIn(t, options.Out)
	ofRun := filesIn(t, runVirtual(t, options.Scenario, map[string]string{"GPUS": "16"}))["report.json"]
	for name, content := range map[string]string{
		"sweep.json": "mine", "sweep.html": "mine", "run-1/report.json": "mine", "run-2026/report.json": ofRun,
	} {
		wantRefusal(t, with(own, name, content), name, sweepInto)
	}
	withCopy := testfiles.Write(t, with(own, "run-1-keep/report.json", own["run-1/report.json"]))
	testcheck.NoError(t, sweepInto(withCopy))
	testcheck.Equal(t, "the copy", own["run-1/report.json"], filesIn(t, withCopy)["run-1-keep/report.json"])
	// The last release wrote no mark, and no results of trials.
	maps.DeleteFunc(own, func(name, _ string) bool { return strings.Contains(name, "trial-") })
	unmarked := strings.Replace(own["run-1/report.json"], "  \"sweepRun\": 1,\n", "", 1)
	testcheck.NoError(t, sweepInto(testfiles.Write(t, with(own, "run-1/report.json", unmarked))))
}
