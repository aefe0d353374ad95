package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// longTimeouts gives an example longer timeouts, since other tests load the machine.
const longTimeouts = "--var=PATIENCE=3m"

func TestTheDemoPasses(t *testing.T) {
	t.Parallel()
	r := simulate(t, example(t, "demo"), longTimeouts).report(0, "4 of 5 taken")
	g := r.Groups[0]
	equal(t, "autoscaler", report.Builtin, r.Autoscaler)
	equal(t, "peak, final, refusals and violations",
		[4]int{4, 0, 0, 0}, [4]int{g.PeakNodes, g.FinalNodes, g.Refusals, len(r.Violations)})
}

func TestWithoutTheGuardTheAuditorFailsTheDemo(t *testing.T) {
	t.Parallel()
	r := simulate(t, example(t, "demo"), "--no-guard").report(1, "wanted 2 Ready nodes")
	if len(r.Violations) != 1 {
		t.Fatalf("got violations %+v, want one", r.Violations)
	}
	v := r.Violations[0]
	want := "node " + v.Node + " takes quota vision/gpus to 6 of requests.nvidia.com/gpu, past its limit of 5"
	equal(t, "violation", want, v.Message)
	if !strings.HasPrefix(v.Node, "vision-v100-") {
		t.Errorf("the violation's node: got %q, want vision-v100-*", v.Node)
	}
}

func TestAFailedExpectationSaysWhatWasSeen(t *testing.T) {
	t.Parallel()
	path := scenario(t, "{name: pool, minSize: 1, maxSize: 1, backend: kwok}", `
steps:
- {expect: {nodes: 1}, within: 3m}
- {expect: {group: pool, nodes: 2}, within: 1s}`, nil)
	simulate(t, path).report(1, "step 2: wanted 2 Ready nodes in pool within 1s, but saw 1 Ready nodes in pool")
}

func TestAnInterruptLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for _, moment := range []string{"Starting etcd", "2 of 2 nodes Ready"} {
		run := simulate(t, example(t, "demo"), longTimeouts)
		run.awaitOutput(moment)
		check(t, run.Process.Signal(os.Interrupt))
		run.report(1, "interrupted")
	}
}

func TestTheAuditorFailsANodeWithNoGrant(t *testing.T) {
	t.Parallel()
	path := scenario(t, "{name: pool, maxSize: 1}", "steps: [{apply: [node.yaml]}, {wait: 1s}]", map[string]string{
		"node.yaml": `{apiVersion: v1, kind: Node,
  metadata: {name: stray, labels: {autoscaling.k8s.io/nodegroup: pool}}}`,
	})
	r := simulate(t, path).report(1, "node stray joined group pool with no grant")
	equal(t, "violations", 1, len(r.Violations))
}

func TestTheAuditorChecksDemandOnASharedGroup(t *testing.T) {
	t.Parallel()
	path := scenario(t, "{name: pool, maxSize: 6, node: {resources: {cpu: 4}}}", `
steps:
- {apply: [tenant.yaml], in: [web]}
- expect: {nodes: 2, running: 4}
- scale: {group: pool, to: 6}
- wait: 1s`, map[string]string{
		"tenant.yaml": quotaIn("web", "requests.cpu: 8") + "\n---\n" + deployment("work", 20, "cpu: 2"),
	})
	equal(t, "peak nodes with the guard", 2, simulate(t, path).report(0, "asking for 2, not 6").PeakNodes)
	unguarded := simulate(t, path, "--no-guard").report(1, "granted to group pool")
	equal(t, "the rule that is broken without it", "demand", unguarded.Violations[0].Rule)
}
