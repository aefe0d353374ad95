package e2e

import (
	"net/http"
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
)

func TestTheClusterIsPrivateAndSIGKILLLeavesNothing(t *testing.T) {
	t.Parallel()
	run := simulate(t, example(t, "demo"), patient)
	run.awaitOutput("2 of 2 nodes Ready")
	w := run.world()
	_, err := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(w.Config)).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	equal(t, "a request with no credentials is "+http.StatusText(http.StatusUnauthorized), true, apierrors.IsUnauthorized(err))
	equal(t, "the server's version", true, strings.HasPrefix(must(w.client.Discovery().ServerVersion()).GitVersion, "v1."))
	equal(t, "the kubeconfig's mode", 0o600, must(os.Stat(w.Kubeconfig)).Mode().Perm())
	equal(t, "the sandbox's mode", 0o700, must(must(os.ReadDir(run.tmp))[0].Info()).Mode().Perm())
	equal(t, "there is something to leave behind", true, run.leftovers() > 6)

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
	simulate(t, scenario(t, group, "steps: [{expect: {nodes: 100000}}]", nil)).finish(2, "steps[0]", "100000 hollow kubelets", "backend: kwok")
}

func TestAStarterRunsFromAnEmptyFolderWithoutRoot(t *testing.T) {
	t.Parallel()
	dir := must(os.MkdirTemp("", "starter-"))
	defer func() { check(t, os.RemoveAll(dir)) }()
	// A copy, since the user may have no way into the checkout.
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
	equal(t, "init overwrites nothing", true, strings.Contains(out, "exists"))
}
