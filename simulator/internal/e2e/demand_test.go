package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

func quotaIn(namespace, hard string) string { return strings.ReplaceAll(quota(hard), "@", namespace) }

// runaway lowers a quota under 30 pending pods. Another tenant then asks for one pod of the same size.
func runaway(t testing.TB) string {
	// The backlog builds up while a DaemonSet leaves no room on a new node.
	agent := func(selector string) string {
		return strings.NewReplacer(
			"Deployment", "DaemonSet",
			"replicas: 0, ", "",
			"spec: {containers", "spec: {"+selector+"containers",
		).Replace(deployment("agent", 0, "cpu: 3"))
	}
	return scenario(t, "{name: pool, maxSize: 25, backend: kwok, node: {resources: {cpu: 3}}}", `
autoscalerFlags: [--scale-down-unneeded-time=1h]
steps:
- {apply: [agent.yaml], in: [agents]}
- {apply: [backlog.yaml], in: [render]}
- {expect: {namespace: render, pending: 30}, within: 3m}
- {apply: [lowered.yaml], in: [render]}
- {apply: [agent-off.yaml], in: [agents]}
- {expect: {namespace: render, running: 2}, within: 3m}
- {apply: [one.yaml], in: [search]}
- {expect: {namespace: search, running: 1}, within: 3m}
- {expect: {group: pool, nodes: 3}, within: 10s, for: 4s}`, map[string]string{
		"agent.yaml": agent(""), "agent-off.yaml": agent("nodeSelector: {absent: label}, "),
		"backlog.yaml": quotaIn("render", "requests.cpu: 90") + "\n---\n" + deployment("frames", 30, "cpu: 3"),
		"lowered.yaml": quotaIn("render", "requests.cpu: 6"),
		"one.yaml":     quotaIn("search", "requests.cpu: 3") + "\n---\n" + deployment("index", 1, "cpu: 3"),
	})
}

// diskInAnEmptyZone returns a scenario with one pod for the east zone, and one whose disk is in the west.
func diskInAnEmptyZone(t testing.TB) string {
	var groups []string
	for _, zone := range []string{"east", "north", "west"} {
		groups = append(groups, fmt.Sprintf(`{name: %s, maxSize: 9, backend: kwok,
  node: {resources: {cpu: 8}, labels: {topology.kubernetes.io/zone: %[1]s}}}`, zone))
	}
	with := func(fields, workload string) string {
		return strings.Replace(workload, "spec: {containers", "spec: {"+fields+", containers", 1)
	}
	return scenario(t, strings.Join(groups, ", "), `
steps:
- {apply: [tenant.yaml], in: [shop]}
- {expect: {nodes: 2, running: 2}, within: 3m}`, map[string]string{"tenant.yaml": strings.Join([]string{
		quotaIn("shop", "requests.cpu: 2"),
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: orders}, spec: {capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], csi: {driver: disk.example.org, volumeHandle: orders},
  nodeAffinity: {required: {nodeSelectorTerms: [
    {matchExpressions: [{key: topology.kubernetes.io/zone, operator: In, values: [west]}]}]}}}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders},
  spec: {accessModes: [ReadWriteOnce], storageClassName: "", volumeName: orders,
    resources: {requests: {storage: 1Gi}}}}`,
		with("nodeSelector: {topology.kubernetes.io/zone: east}", deployment("web", 1, "cpu: 1")),
		with("volumes: [{name: data, persistentVolumeClaim: {claimName: orders}}]",
			deployment("database", 1, "cpu: 1")),
	}, "\n---\n")})
}

func wantNoRefusalOrBackoff(t testing.TB, r *report.Report) {
	t.Helper()
	equal(t, "refusals and backoffs", [2]int{0, 0}, [2]int{r.Totals().Refusals, r.Totals().Backoffs})
}

func TestPodsOverQuotaCauseNoRunaway(t *testing.T) {
	t.Parallel()
	r := simulate(t, runaway(t)).report(0)
	equal(t, "peak nodes", 3, r.PeakNodes)
	wantNoRefusalOrBackoff(t, r)
}

func TestADiskInAnEmptyZoneGetsItsNode(t *testing.T) {
	t.Parallel()
	r := simulate(t, diskInAnEmptyZone(t)).report(0)
	equal(t, "peak nodes of each zone",
		[3]int{1, 0, 1}, [3]int{r.Groups[0].PeakNodes, r.Groups[1].PeakNodes, r.Groups[2].PeakNodes})
	wantNoRefusalOrBackoff(t, r)
}

func TestTheSharedScenarios(t *testing.T) {
	for _, name := range []string{"runaway", "volume-in-empty-zone"} {
		t.Run(name, func(t *testing.T) {
			wantNoRefusalOrBackoff(t, simulate(t, testfiles.Shared(t, "regressions/scenarios/"+name)).report(0))
		})
	}
}

// addCompetingPods leaves three pending pods over their quota in namespace @, and one within quota in @-other.
func (w *world) addCompetingPods() {
	w.apply(deployment("over", 3, "cpu: 4"), namespace("@-other", ""),
		strings.Replace(deployment("within", 1, "cpu: 4"), "name: within", "name: within, namespace: @-other", 1))
	eventually(w.t, "unschedulable pods", 4, func() (count int) {
		for _, pod := range must(w.client.CoreV1().Pods("").List(w.t.Context(), metav1.ListOptions{})).Items {
			count += len(pod.Status.Conditions)
		}
		return count
	})
	w.apply(quota("requests.cpu: 0"))
}

// taintKeys lists the keys of the Nodes' taints.
func taintKeys(nodes ...*corev1.Node) (keys []string) {
	for _, node := range nodes {
		for _, taint := range node.Spec.Taints {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

func TestAReservationOutlivesItsProvider(t *testing.T) {
	t.Parallel()
	w := ownCluster(t).world(t)
	w.addCompetingPods()
	config := w.config("{name: pool, maxSize: 9, backend: kwok, node: {resources: {cpu: 4}}}")
	check(t, w.provider(config, builder.Options{Passive: true}).NodeGroups()[0].IncreaseSize(t.Context(), 1))

	// Without KWOK the Node stays unready, so the second provider cannot finish either.
	second := w.provider(config, builder.Options{})
	poll(t, "a reserved Node", func() string {
		if keys := taintKeys(w.nodes("pool")...); !slices.Contains(keys, nodegroup.ReservedTaint) {
			return fmt.Sprintf("got the taints %v, want %s", keys, nodegroup.ReservedTaint)
		}
		return ""
	})
	check(t, second.Cleanup())
	check(t, w.StartKwok())
	if keys := taintKeys(w.awaitNodes("pool", 1)[0]); !slices.Contains(keys, nodegroup.ReservedTaint) {
		t.Errorf("the Ready Node has the taints %v, want it still to have %s", keys, nodegroup.ReservedTaint)
	}

	w.provider(config, builder.Options{})
	eventuallyLacks(t, "the Node's taints", nodegroup.ReservedTaint, func() string {
		return fmt.Sprint(taintKeys(w.nodes("pool")[0]))
	})
	for _, pod := range must(w.client.CoreV1().Pods("").List(t.Context(), metav1.ListOptions{})).Items {
		tolerations := fmt.Sprint(pod.Spec.Tolerations)
		if overQuota := pod.Namespace == w.name; overQuota {
			equal(t, "the node of "+pod.Name+", which is over quota", "", pod.Spec.NodeName)
			testcheck.Lacks(t, "the tolerations of "+pod.Name, tolerations, nodegroup.ReservedTaint)
			continue
		}
		if pod.Spec.NodeName == "" {
			t.Errorf("%s has no node, want it bound since it is within quota", pod.Name)
		}
		testcheck.Contains(t, "the tolerations of "+pod.Name, tolerations, nodegroup.ReservedTaint)
	}
}
