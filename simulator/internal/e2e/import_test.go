package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
)

// cloudLabels holds how each cloud names a node's pool: in a label, or with @ in an annotation.
var cloudLabels = map[string]string{
	"GKE": "cloud.google.com/gke-nodepool", "EKS": "eks.amazonaws.com/nodegroup", "Karpenter": "karpenter.sh/nodepool",
	"AKS": "kubernetes.azure.com/agentpool", "OpenShift": "@machine.openshift.io/machine",
	"ClusterAPI": "@cluster.x-k8s.io/owner-name", "none": "",
}

// dumpAs writes what kubectl get would, with the nodes labelled as a cloud does.
func (w *world) dumpAs(poolKey string) string {
	var items []unstructured.Unstructured
	for _, name := range []string{
		"nodes.v1.", "namespaces.v1.", "resourcequotas.v1.", "pods.v1.", "configmaps.v1.", "deployments.v1.apps",
		"replicasets.v1.apps", "daemonsets.v1.apps", "statefulsets.v1.apps", "jobs.v1.batch",
		"persistentvolumeclaims.v1.", "pytorchjobs.v1.kubeflow.org",
	} {
		resource, _ := schema.ParseResourceArg(name)
		items = append(items, must(w.dynamic.Resource(*resource).List(w.t.Context(), metav1.ListOptions{})).Items...)
	}
	for i := range items {
		node := &items[i]
		own := node.GetLabels()
		pool := own[nodegroup.GroupLabel]
		if node.GetKind() != "Node" {
			continue
		}
		delete(own, nodegroup.GroupLabel)
		if key, isAnnotation := strings.CutPrefix(poolKey, "@"); isAnnotation {
			if strings.Contains(key, "openshift") {
				pool = fmt.Sprint("machines/", pool, "-x", i)
			}
			node.SetAnnotations(map[string]string{key: pool, "cluster.x-k8s.io/owner-kind": "MachineSet"})
		} else if key != "" {
			own[key] = pool
		}
		node.SetLabels(own)
	}
	list := &unstructured.UnstructuredList{Items: items}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("List"))
	return testfiles.One(w.t, "dump.yaml", string(must(yaml.JSONToYAML(must(list.MarshalJSON())))))
}

// state describes the nodes by their size, and the running pods by their namespace.
func (w *world) state() map[string]int {
	counts := map[string]int{}
	for _, node := range must(w.client.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})).Items {
		size := node.Status.Allocatable
		counts[fmt.Sprint("nodes of ", size.Cpu(), size.Memory(), size.Name("nvidia.com/gpu", ""))]++
	}
	for _, pod := range must(w.client.CoreV1().Pods("").List(w.t.Context(), metav1.ListOptions{})).Items {
		if pod.Status.Phase == corev1.PodRunning {
			counts["pods in "+pod.Namespace]++
		}
	}
	return counts
}

const agentAndDatabase = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
  spec: {selector: {matchLabels: {app: agent}}, template: {metadata: {labels: {app: agent}},
    spec: {nodeSelector: {cloud.google.com/gke-accelerator: a100}, tolerations: [{operator: Exists}],
      containers: [{name: main, image: none}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db},
  spec: {replicas: 2, selector: {matchLabels: {app: db}},
    volumeClaimTemplates: [{metadata: {name: data},
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
    template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: none}]}}}}`

func TestAnImportedClusterRunsToTheSameNodesAndPods(t *testing.T) {
	t.Parallel()
	groups := gpuGroup("gpu", "tenant: {namespace: train}") +
		", {name: cpu, maxSize: 9, backend: kwok, node: {resources: {cpu: 5, memory: 16Gi}, reserved: {cpu: 1}}}"
	held, original := simulateAndKeep(t, scenario(t, groups, `
steps:
- {apply: [web.yaml], in: [web]}
- {apply: [train.yaml], in: [train]}
- {expect: {nodes: 5, running: 14}, within: 3m}`, map[string]string{
		"web.yaml": quotaIn("web", "requests.cpu: 12") + "\n---\n" + deployment("shop", 9, "cpu: 2"),
		"train.yaml": strings.Join([]string{
			quotaIn("train", "requests.nvidia.com/gpu: 16"), agentAndDatabase,
			// These pods are of one size, so that they all fit in whichever order they are scheduled.
			pyTorchJob(1, 4), gpuJob("tune", 4), gpuJob("test", 4),
		}, "\n---\n"),
	}))
	want, sources := original.state(), map[string][]string{"live": {"--kubeconfig", original.Kubeconfig}}
	for cloud, key := range cloudLabels {
		sources[cloud] = []string{"-f", original.dumpAs(key)}
	}
	dirs := map[string]string{}
	for name, flags := range sources {
		dirs[name] = filepath.Join(t.TempDir(), "imported")
		start(t, "quotamark-sim", append([]string{"import", dirs[name]}, flags...)...).finish(0, "Left out:")
	}
	held.release()
	for name, dir := range dirs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run, w := simulateAndKeep(t, dir)
			testcheck.Equal(t, "nodes and running pods", want, w.state())
			equal(t, "peak nodes", 5, run.release().PeakNodes)
		})
	}
}
