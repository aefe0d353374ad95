package e2e

import (
	"os"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
)

// realKueue returns the flags that start a real Kueue, or skips the test.
func realKueue(t *testing.T) []string {
	t.Helper()
	manager, crds := os.Getenv("KUEUE_BIN"), os.Getenv("KUEUE_CRDS")
	if manager == "" || crds == "" {
		t.Skip("set KUEUE_BIN to Kueue's manager, and KUEUE_CRDS to the folder of its CRDs")
	}
	return []string{"--kueue", manager, "--kueue-crds", crds}
}

func TestTheKueueExampleHoldsWithTheRealKueue(t *testing.T) {
	t.Parallel()
	simulate(t, testfiles.InModule(t, "examples/kueue"), realKueue(t)...).report(0)
}

func TestAPodThatTheRealKueueAdmitsGetsItsQueuesNode(t *testing.T) {
	t.Parallel()
	flags := realKueue(t)
	simulate(t, scenario(t, gpuGroup("gpu", "tenant: {clusterQueue: a}"), `
steps:
- {apply: [queues.yaml]}
- {apply: [pod.yaml], in: [a]}
- {expect: {running: 1}, within: 2m}`, map[string]string{
		"queues.yaml": testjobs.Flavor + testjobs.Queue("a", 8, ""),
		"pod.yaml": `{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {kueue.x-k8s.io/queue-name: main}},
  spec: {containers: [{name: c, image: c, resources: {limits: {nvidia.com/gpu: 8}}}]}}`,
	}), flags...).report(0)
}
