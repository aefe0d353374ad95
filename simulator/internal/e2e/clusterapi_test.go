package e2e

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"
)

var clusterAPI = schema.GroupVersion{Group: "cluster.x-k8s.io", Version: "v1beta2"}

func objectOf(text string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	must(0, yaml.Unmarshal([]byte(text), object))
	return object
}

// startClusterAPI stands in for Cluster API, with a MachineSet whose nodes have 4 cores. Each of its replicas first
// gets a Machine, and a second later a Node. The template has 0.1 more, for the kube-proxy that the provider assumes.
func (w *world) startClusterAPI() {
	definitions := w.dynamic.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	resources := map[string]dynamic.ResourceInterface{}
	for _, kind := range []string{"Machine", "MachineSet"} {
		plural := strings.ToLower(kind) + "s"
		must(definitions.Create(w.t.Context(), objectOf(fmt.Sprintf(`
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s},
  spec: {group: %[2]s, scope: Namespaced, names: {plural: %[1]s, kind: %[3]s}, versions: [{
    name: %s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}},
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}}]}}`,
			plural, clusterAPI.Group, kind, clusterAPI.Version)), metav1.CreateOptions{}))
		resources[kind] = w.dynamic.Resource(clusterAPI.WithResource(plural)).Namespace(w.name)
		eventually(w.t, "listing "+plural, nil, func() error {
			_, err := resources[kind].List(w.t.Context(), metav1.ListOptions{})
			return err
		})
	}
	set := must(resources["MachineSet"].Create(w.t.Context(), objectOf(fmt.Sprintf(`
{apiVersion: %s, kind: MachineSet, spec: {replicas: 0, selector: {matchLabels: {pool: pool}}},
  metadata: {name: pool, annotations: {
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0",
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "100",
    capacity.cluster-autoscaler.kubernetes.io/cpu: 4100m, capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi}}}`,
		clusterAPI)), metav1.CreateOptions{}))

	// A request fails only when the test is over, or else the test misses its nodes.
	machines, nodes := 0, 0
	go wait.UntilWithContext(w.t.Context(), func(ctx context.Context) {
		for ; nodes < machines; nodes++ {
			w.joinMachine(ctx, resources["Machine"], fmt.Sprint("pool-", nodes))
		}
		current, err := resources["MachineSet"].Get(ctx, "pool", metav1.GetOptions{})
		if err != nil {
			return
		}
		replicas, _, _ := unstructured.NestedInt64(current.Object, "spec", "replicas")
		for ; machines < int(replicas); machines++ {
			_, _ = resources["Machine"].Create(ctx, objectOf(fmt.Sprintf(`
{apiVersion: %s, kind: Machine, metadata: {name: pool-%d, labels: {pool: pool},
  ownerReferences: [{apiVersion: %[1]s, kind: MachineSet, name: pool, uid: %[3]s}]}}`,
				clusterAPI, machines, set.GetUID())), metav1.CreateOptions{})
		}
	}, time.Second)
}

// joinMachine gives a Machine its Node, which KWOK then runs.
func (w *world) joinMachine(ctx context.Context, machines dynamic.ResourceInterface, name string) {
	patch := fmt.Appendf(nil, `{"spec": {"providerID": "test://%s"}, "status": {"nodeRef": {"name": %[1]q}}}`, name)
	_, _ = machines.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	var node corev1.Node
	must(0, yaml.Unmarshal(fmt.Appendf(nil, `
{metadata: {name: %s, annotations: {kwok.x-k8s.io/node: fake}}, spec: {providerID: "test://%[1]s"},
  status: {capacity: {cpu: 4, memory: 16Gi, pods: 110}, allocatable: {cpu: 4, memory: 16Gi, pods: 110}}}`,
		name), &node))
	_, _ = w.client.CoreV1().Nodes().Create(ctx, &node, metav1.CreateOptions{})
}
