package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestTheClusterIsPrivateAndSIGKILLLeavesNothing(t *testing.T) {
	t.Parallel()
	run := simulate(t, example(t, "demo"), longTimeouts)
	run.awaitOutput("2 of 2 nodes Ready")
	w := run.world()
	anonymous := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(w.Config))
	if _, err := anonymous.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsUnauthorized(err) {
		t.Errorf("a request with no credentials: got the error %v, want Unauthorized", err)
	}
	if version := must(w.client.Discovery().ServerVersion()).GitVersion; !strings.HasPrefix(version, "v1.") {
		t.Errorf("the server's version: got %q, want v1.*", version)
	}
	equal(t, "the kubeconfig's mode", 0o600, must(os.Stat(w.Kubeconfig)).Mode().Perm())
	equal(t, "the sandbox's mode", 0o700, must(must(os.ReadDir(run.tmp))[0].Info()).Mode().Perm())
	if roots := must(filepath.Glob(filepath.Join(run.tmp, "*", "kubelet-*", "pods"))); len(roots) < 2 {
		t.Errorf("got the kubelets' directories %q in the sandbox, want one for each node", roots)
	}
	if got := run.leftovers(); got <= 6 {
		t.Errorf("got %d processes and temporary files before the kill, want more than 6", got)
	}

	check(t, run.Process.Kill())
	eventually(t, "leftovers", 0, run.leftovers)
}

func TestAChildThatDiesEndsTheRun(t *testing.T) {
	t.Parallel()
	run := simulate(t, scenario(t, "{name: pool, maxSize: 1}", "steps: [{wait: 1h}]", nil))
	run.awaitOutput("Step 1")
	for pid, line := range run.children() {
		if strings.Contains(line, "\x00kube-controller-manager\x00") {
			check(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	}
	run.report(1, "kube-controller-manager died (signal: killed)", "kube-controller-manager.log:\n    ")
}

func TestTooManyHollowKubeletsAreRefused(t *testing.T) {
	t.Parallel()
	const group = "{name: pool, maxSize: 100000}"
	run := simulate(t, scenario(t, group, "steps: [{expect: {nodes: 100000}}]", nil))
	run.finish(2, "steps[0]", "100000 hollow kubelets", "backend: kwok")
}

func TestAStarterRunsFromAnEmptyDirectoryWithoutRoot(t *testing.T) {
	t.Parallel()
	dir := must(os.MkdirTemp("", "starter-"))
	defer func() { check(t, os.RemoveAll(dir)) }()
	// Run a copy, since an unprivileged user may not be able to read the checkout.
	program := filepath.Join(dir, "quotamark-sim")
	check(t, exec.CommandContext(t.Context(), "cp", filepath.Join(bin, "quotamark-sim"), program).Run())
	check(t, os.Chmod(dir, 0o777))
	run := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, []string{"TMPDIR=" + dir}
		if os.Geteuid() == 0 {
			cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for _, args := range [][]string{{"init", "mine"}, {"run", "mine"}, {"demo"}} {
		if out, err := run(args...); err != nil {
			t.Fatalf("%s: %v\n%s", args, err, out)
		}
	}
	out, _ := run("init", "mine")
	testcheck.Contains(t, "the output of a second init", out, "exists")
}
