package e2e

import (
	"bytes"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// links reports whether a program contains a package whose import path has the given part.
func links(program, part string) bool {
	return bytes.Contains(must(os.ReadFile(program)), []byte(part))
}

// withAutoscaler runs a test with the real cluster-autoscaler, each way that it can be reached.
func withAutoscaler(t *testing.T, test func(t *testing.T, flags []string)) {
	path := os.Getenv("AUTOSCALER_BIN")
	if path == "" {
		t.Skip("set AUTOSCALER_BIN to a cluster-autoscaler to run this test")
	}
	t.Parallel()
	t.Run(report.ExternalGRPC, func(t *testing.T) {
		t.Parallel()
		if !links(path, "/cloudprovider/externalgrpc") {
			t.Skip("AUTOSCALER_BIN was built without the externalgrpc provider")
		}
		test(t, []string{"--autoscaler", path})
	})
	t.Run(report.CompiledIn, func(t *testing.T) {
		t.Parallel()
		if !links(path, "quotamark/builder/internal/compiledin") {
			t.Skip("AUTOSCALER_BIN was built without the blank import")
		}
		test(t, []string{"--autoscaler", path, "--compiled-in"})
	})
}

func TestTheGuardHoldsBackProactiveScaleUp(t *testing.T) {
	t.Parallel()
	for kind, rule := range map[string]string{"dedicated": "ceiling", "shared": "demand"} {
		t.Run(kind, func(t *testing.T) {
			withAutoscaler(t, func(t *testing.T, flags []string) {
				path := example(t, "proactive/"+kind+".yaml")
				g := simulate(t, path, flags...).report(0).Groups[0]
				equal(t, "peak nodes, refusals and backoffs",
					[3]int{5, 0, 0}, [3]int{g.PeakNodes, g.Refusals, g.Backoffs})

				flags = append(flags, "--no-guard", "--var", "MAX_SIZE=12", "--var", "PATIENCE=30s")
				r := simulate(t, path, flags...).report(1)
				equal(t, "peak nodes without the guard", 12, r.PeakNodes)
				if !slices.ContainsFunc(r.Violations, func(v report.Violation) bool { return v.Rule == rule }) {
					t.Errorf("got violations %+v, want one of the %s rule", r.Violations, rule)
				}
			})
		})
	}
}

func TestAGPUGroupGrowsFromZeroAndShrinksBack(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		run := simulate(t, example(t, "demo"), append(flags, "--keep", longTimeouts)...)
		run.awaitOutput("stays up")
		core := run.world().client.CoreV1()
		eventually(t, "Nodes and controllers", 0, func() int {
			nodes := must(core.Nodes().List(t.Context(), metav1.ListOptions{}))
			controllers := must(core.ReplicationControllers("").List(t.Context(), metav1.ListOptions{}))
			return len(nodes.Items) + len(controllers.Items)
		})
		check(t, run.Process.Signal(os.Interrupt))
		r := run.report(0)
		equal(t, "peak nodes, refusals and backoffs",
			[3]int{4, 0, 0}, [3]int{r.PeakNodes, r.Groups[0].Refusals, r.Groups[0].Backoffs})
		t.Logf("steps %+v, events %+v", r.Steps[2], r.Events)
	})
}

func TestBalancedGroupsShareOneQuota(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		r := simulate(t, example(t, "balance"), flags...).report(0)
		equal(t, "peak nodes of each zone", [2]int{3, 3}, [2]int{r.Groups[0].PeakNodes, r.Groups[1].PeakNodes})
		wantNoRefusalOrBackoff(t, r)
	})
}

func TestTheRealAutoscalerNeitherRunsAwayNorStarves(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario func(testing.TB) string
		nodes    int
	}{"runaway": {runaway, 3}, "disk": {diskInAnEmptyZone, 2}} {
		t.Run(name, func(t *testing.T) {
			withAutoscaler(t, func(t *testing.T, flags []string) {
				r := simulate(t, c.scenario(t), flags...).report(0)
				equal(t, "peak nodes", c.nodes, r.PeakNodes)
				wantNoRefusalOrBackoff(t, r)
			})
		})
	}
}

func TestGroupsGrowWithCSINodeAwareScheduling(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		flags = append(flags, "--autoscaler-flag=--enable-csi-node-aware-scheduling=true")
		r := simulate(t, diskInAnEmptyZone(t), flags...).report(0)
		equal(t, "peak nodes", 2, r.PeakNodes)
		wantNoRefusalOrBackoff(t, r)
	})
}

// This shows that the tests which want no backoff would see one.
func TestABackoffOfTheRealAutoscalerIsCounted(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		r := simulate(t, scenario(t, "{name: pool, maxSize: 3, node: {resources: {cpu: 4}}}", `
steps:
- {apply: [host-is-full.yaml], in: [kubemark]}
- {apply: [work.yaml], in: [web]}
- wait: 20s`, map[string]string{
			"host-is-full.yaml": quotaIn("kubemark", "replicationcontrollers: 0"),
			"work.yaml":         deployment("work", 1, "cpu: 1"),
		}), flags...).report(1, "no workload pod ever ran")
		if got := r.Groups[0].Backoffs; got <= 0 {
			t.Errorf("got %d backoffs, want at least 1", got)
		}
	})
}

func TestARunSaysThatTheRealAutoscalerKeepsFailing(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		// With this flag its loop stops at a Node that has no CSINode.
		simulate(t, scenario(t, "{name: pool, maxSize: 3, backend: kwok, node: {resources: {cpu: 4}}}", `
autoscalerFlags: [--enable-csi-node-aware-scheduling=true]
steps:
- apply: [node.yaml]
- wait: 3s
- {apply: [work.yaml], in: [web]}
- {expect: {running: 1}, within: 20s}`, map[string]string{
			"node.yaml": `{apiVersion: v1, kind: Node, metadata: {name: other, annotations: {kwok.x-k8s.io/node: fake}},
  spec: {taints: [{key: other, effect: NoSchedule}]}}`,
			"work.yaml": deployment("work", 1, "cpu: 1"),
		}), flags...).report(1, "autoscaler failing", "loop keeps failing")
	})
}
