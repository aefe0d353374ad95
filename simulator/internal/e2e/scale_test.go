package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
)

func TestTheScaleExamplesAtASmallSize(t *testing.T) {
	paths := must(filepath.Glob(example(t, "scale/[0-9]-*.yaml")))
	equal(t, "examples", 7, len(paths))
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			r := simulate(t, path, "--var", "SIZE=20").report(0)
			equal(t, "peak nodes and refusals", [2]int{20, 0}, [2]int{r.PeakNodes, r.Totals().Refusals})
		})
	}
}

func TestAnExistingClusterIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	w := ownCluster(t).world(t)
	w.host()
	w.apply(deployment("bystander", 1, "cpu: 64"))
	inventory := func() string {
		var names []string
		for _, resource := range []string{
			"namespaces", "nodes", "pods", "replicationcontrollers", "resourcequotas", "serviceaccounts",
		} {
			objects := w.dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource))
			for _, item := range must(objects.List(t.Context(), metav1.ListOptions{})).Items {
				names = append(names, resource+"/"+item.GetName())
			}
		}
		byName := metav1.ListOptions{FieldSelector: "metadata.name=quotamark-ledger"}
		ledgers := must(w.client.CoreV1().ConfigMaps("").List(t.Context(), byName))
		definitions := must(w.dynamic.Resource(crds.Definitions).List(t.Context(), metav1.ListOptions{}))
		return fmt.Sprint(names, len(ledgers.Items), len(definitions.Items))
	}
	eventuallyContains(t, "the cluster's objects", "pods/bystander", inventory)
	before := inventory()

	config := w.configFile(
		"{name: @-hollow, maxSize: 5, tenant: {namespace: guest}, node: {resources: {cpu: 4}}}",
		"{name: @-fake, maxSize: 5, backend: kwok, tenant: {namespace: @}, node: {resources: {cpu: 4}}}")
	run := func(steps string) *simulation {
		return simulate(t, testfiles.Write(t, map[string]string{
			"scenario.yaml": w.expand(
				"{apiVersion: quotamark/v1, kind: Scenario, config: " + config + ", steps: [" + steps + "]}"),
			"profile.yaml": `{apiVersion: kubeflow.org/v1, kind: Profile, metadata: {name: guest},
  spec: {resourceQuotaSpec: {hard: {cpu: 10}}}}`,
			"work.yaml": strings.Replace(deployment("work", 5, "cpu: 2"),
				"spec: {containers", "spec: {serviceAccountName: own, containers", 1),
			"bystander.yaml": deployment("bystander", 0, ""),
		}), "--kubeconfig", w.Kubeconfig)
	}
	const grow = "{apply: [profile.yaml, work.yaml], in: [guest]}, {apply: [work.yaml], in: [@]}, " +
		"{expect: {nodes: 5, running: 9, pending: 1}}"

	r := run(grow+", {apply: [bystander.yaml], in: [@]}").report(1, "step 4", "was in the cluster before the run")
	equal(t, "peak hollow and kwok nodes", [2]int{2, 3}, [2]int{r.Groups[0].PeakNodes, r.Groups[1].PeakNodes})
	eventually(t, "the cluster after a run", before, inventory)

	interrupted := run(grow + ", {wait: 1h}")
	interrupted.awaitOutput("Step 4")
	run("{wait: 1s}").report(1, "has nodes already")
	check(t, interrupted.Process.Signal(os.Interrupt))
	interrupted.report(1)
	eventually(t, "the cluster after an interrupt", before, inventory)
}
