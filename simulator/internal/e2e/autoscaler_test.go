package e2e

import (
	"bytes"
	"os"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// withAutoscaler runs a test with the real cluster-autoscaler, each way that it can be reached.
func withAutoscaler(t *testing.T, test func(t *testing.T, flags []string)) {
	path := os.Getenv("AUTOSCALER_BIN")
	if path == "" {
		t.Skip("set AUTOSCALER_BIN to a cluster-autoscaler to run this test")
	}
	t.Run(report.ExternalGRPC, func(t *testing.T) {
		t.Parallel()
		test(t, []string{"--autoscaler", path})
	})
	t.Run(report.CompiledIn, func(t *testing.T) {
		t.Parallel()
		if !bytes.Contains(must(os.ReadFile(path)), []byte("quotamark/builder/autoscaler")) {
			t.Skip("AUTOSCALER_BIN was built without the blank import")
		}
		test(t, []string{"--autoscaler", path, "--compiled-in"})
	})
}

func TestTheGuardHoldsBackProactiveScaleUp(t *testing.T) {
	for kind, rule := range map[string]string{"dedicated": "ceiling", "shared": "demand"} {
		t.Run(kind, func(t *testing.T) {
			withAutoscaler(t, func(t *testing.T, flags []string) {
				path := example(t, "proactive/"+kind+".yaml")
				g := simulate(t, path, flags...).report(0).Groups[0]
				equal(t, "peak nodes, refusals and backoffs", [3]int{5, 0, 0}, [3]int{g.PeakNodes, g.Refusals, g.Backoffs})

				r := simulate(t, path, append(flags, "--no-guard", "--var", "MAX_SIZE=12", "--var", "PATIENCE=30s")...).report(1)
				equal(t, "peak nodes without the guard", 12, r.PeakNodes)
				equal(t, "the auditor names the rule", true, slices.ContainsFunc(r.Violations, func(v report.Violation) bool { return v.Rule == rule }))
			})
		})
	}
}

func TestAGPUGroupGrowsFromZeroAndShrinksBack(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		run := simulate(t, example(t, "demo"), append(flags, "--keep", patient)...)
		run.awaitOutput("stays up")
		core := run.world().client.CoreV1()
		eventually(t, "Nodes and controllers", 0, func() int {
			return len(must(core.Nodes().List(t.Context(), metav1.ListOptions{})).Items) + len(must(core.ReplicationControllers("").List(t.Context(), metav1.ListOptions{})).Items)
		})
		check(t, run.Process.Signal(os.Interrupt))
		r := run.report(0)
		equal(t, "peak nodes, refusals and backoffs", [3]int{4, 0, 0}, [3]int{r.PeakNodes, r.Groups[0].Refusals, r.Groups[0].Backoffs})
		t.Logf("steps %+v, events %+v", r.Steps[2], r.Events)
	})
}

func TestBalancedGroupsShareOneQuota(t *testing.T) {
	withAutoscaler(t, func(t *testing.T, flags []string) {
		r := simulate(t, example(t, "balance"), flags...).report(0)
		equal(t, "peak nodes", 6, r.PeakNodes)
		t.Logf("events: %+v", r.Events)
	})
}
