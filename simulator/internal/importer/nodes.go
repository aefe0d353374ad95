package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	quotalib "k8s.io/apiserver/pkg/quota/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/nodepools"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// perNodeLabels holds the labels that are not copied to a group: they differ from node to node, change with a rollout,
// or are set by the provider.
var perNodeLabels = sets.New(
	corev1.LabelHostname, "beta.kubernetes.io/os", "beta.kubernetes.io/arch", "alpha.eksctl.io/instance-id",
	"nvidia.com/gfd.timestamp", "nvidia.com/gpu-driver-upgrade-state", "karpenter.sh/initialized",
	"karpenter.sh/registered", "karpenter.k8s.aws/capacity-reservation-id", "eks.amazonaws.com/nodegroup-image",
	"eks.amazonaws.com/sourceLaunchTemplateId", "eks.amazonaws.com/sourceLaunchTemplateVersion",
	"kubernetes.azure.com/node-image-version", "kubernetes.azure.com/consolidated-additional-properties",
	nodegroup.GroupLabel, nodegroup.TenantLabel, nodegroup.TenantKindLabel, dra.DriverLabel, dra.CountLabel,
	pods.RunLabel,
)

// transientTaints holds the prefixes of the taints that describe a node's state, and not its pool.
var transientTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable, corev1.TaintNodeOutOfService,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
	corev1.TaintNodeNetworkUnavailable, "node.cloudprovider.kubernetes.io/", "node.cluster.x-k8s.io/",
	caoptions.ToBeDeletedTaint, caoptions.CandidateTaint,
	caoptions.IgnoreTaintPrefix, caoptions.StartupTaintPrefix, caoptions.StatusTaintPrefix,
	"NodeWithImpairedVolumes", "cloud.google.com/impending-node-termination",
	"karpenter.sh/disrupt", "karpenter.sh/unregistered", nodegroup.TenantLabel, pods.RunLabel,
}

// gpuTypeLabels holds the labels that name a GPU's type, in order of precedence. AKS's name only the vendor.
var gpuTypeLabels = []string{
	"cloud.google.com/gke-accelerator", "k8s.amazonaws.com/accelerator", "cluster-api/accelerator",
	"karpenter.k8s.aws/instance-gpu-name", "nvidia.com/gpu.product", "kubernetes.azure.com/accelerator", "accelerator",
}

// groupOfOne describes a single node as a node group, without its per-node labels and transient taints. published holds
// the node's ResourceSlices.
func groupOfOne(node *corev1.Node, published []*resourceapi.ResourceSlice) builder.NodeGroup {
	group := builder.NodeGroup{Backend: builder.Kwok, Node: builder.Node{Labels: maps.Clone(node.Labels)}}
	shape := &group.Node
	maps.DeleteFunc(shape.Labels, func(key, _ string) bool { return perNodeLabels.Has(key) })
	for _, taint := range node.Spec.Taints {
		if !startsWithAny(taint.Key, transientTaints) && !strings.HasSuffix(taint.Key, "/agent-not-ready") {
			shape.Taints = append(shape.Taints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
		}
	}
	slices.SortFunc(shape.Taints, func(a, b corev1.Taint) int { return cmp.Compare(a.ToString(), b.ToString()) })
	shape.Resources, shape.Reserved = sizeOf(node)
	shape.GPU = takeGPUs(shape, published)

	if name := node.Labels[nodegroup.TenantLabel]; name != "" {
		tenants := []nodegroup.Tenant{{Namespace: name}, {ClusterQuota: name}, {ClusterQueue: name}}
		isOfKind := func(t nodegroup.Tenant) bool { return t.Kind() == node.Labels[nodegroup.TenantKindLabel] }
		group.Tenant = &tenants[max(slices.IndexFunc(tenants, isOfKind), 0)]
		if !taints.TaintKeyExists(node.Spec.Taints, nodegroup.TenantLabel) {
			group.Isolate = new(false)
		}
	}
	return group
}

// sizeOf returns the resources and reservations that give a group's nodes the same allocatable as this node.
func sizeOf(node *corev1.Node) (size, reserved corev1.ResourceList) {
	size, reserved = corev1.ResourceList{}, corev1.ResourceList{}
	for name, amount := range quotalib.RemoveZeros(quotalib.Max(node.Status.Capacity, node.Status.Allocatable)) {
		isSize := corehelper.IsExtendedResourceName(name) || corehelper.IsHugePageResourceName(name)
		if isSize || name == corev1.ResourcePods || slices.Contains(reservable, name) {
			size[name] = amount
		}
	}
	// The template's allocatable already excludes huge pages from memory, so they do not count as a reservation.
	unreserved := (&nodegroup.Spec{Resources: size}).Template("").Status.Allocatable
	for _, name := range reservable {
		left, allocatable := unreserved[name], node.Status.Allocatable[name]
		left.Sub(allocatable)
		if left.Sign() > 0 && allocatable.Sign() > 0 {
			reserved[name] = left
		}
	}
	if pods := node.Status.Allocatable.Pods(); !pods.IsZero() {
		size[corev1.ResourcePods] = *pods
	}
	return size, reserved
}

var reservable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

// takeGPUs removes a node's GPUs from its resources, and returns them. If it has no GPU resource that
// cluster-autoscaler knows, it counts the GPUs in the DRA slices. It returns nil if there are none either.
func takeGPUs(shape *builder.Node, published []*resourceapi.ResourceSlice) *builder.GPU {
	for _, name := range resources.KnownGPUs {
		if count, has := shape.Resources[corev1.ResourceName(name)]; has {
			delete(shape.Resources, corev1.ResourceName(name))
			model := nodepools.FirstOf(shape.Labels, gpuTypeLabels...)
			gpu := &builder.GPU{Type: cmp.Or(model, "gpu"), Count: count.Value()}
			if name != string(cloudprovider.DefaultGPUResource) {
				gpu.Resource = corev1.ResourceName(name)
			}
			return gpu
		}
	}
	var gpu *builder.GPU
	for _, slice := range published {
		for i := range slice.Spec.Devices {
			if product, isGPU := dra.ProductOf(&slice.Spec.Devices[i]); isGPU {
				gpu = cmp.Or(gpu, &builder.GPU{Type: cmp.Or(product, "gpu"), Driver: slice.Spec.Driver})
				gpu.Count++
			}
		}
	}
	return gpu
}
