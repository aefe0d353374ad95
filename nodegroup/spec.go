package nodegroup

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
)

const (
	// GroupLabel holds the group's name on its nodes and controllers.
	GroupLabel = "autoscaling.k8s.io/nodegroup"
	// TenantLabel holds the tenant's name on dedicated nodes, as a label and as a taint.
	TenantLabel = "quotamark/tenant"
	// TenantKindLabel says whether that tenant is a namespace, a clusterQuota or a clusterQueue.
	TenantKindLabel = "quotamark/tenant-kind"
	// ReservedTaint keeps a new node for the pods that justified it. Its value names the grant.
	ReservedTaint = "startup-taint.cluster-autoscaler.kubernetes.io/quotamark-reserved"
	// ProviderIDPrefix comes before a node's name in its provider ID.
	ProviderIDPrefix = "kubemark://"
)

// Tenant identifies the owner of a dedicated group. At most one field is set; the zero value stands for a shared group.
type Tenant struct {
	// Namespace is the name of a namespace.
	Namespace string `json:"namespace,omitempty"`
	// ClusterQuota is the name of a KubeSphere, OpenShift or Capsule cluster quota.
	ClusterQuota string `json:"clusterQuota,omitempty"`
	// ClusterQueue is the name of a Kueue ClusterQueue.
	ClusterQueue string `json:"clusterQueue,omitempty"`
}

// Name returns whichever of the names is set, or "" for no tenant.
func (t Tenant) Name() string { return t.Namespace + t.ClusterQuota + t.ClusterQueue }

// Kind returns the value of TenantKindLabel, which is the JSON name of the field that is set.
func (t Tenant) Kind() string {
	switch {
	case t.ClusterQuota != "":
		return "clusterQuota"
	case t.ClusterQueue != "":
		return "clusterQueue"
	}
	return "namespace"
}

// Devices describes the GPUs that a node offers through dynamic resource allocation. The zero value means none.
type Devices struct {
	Driver, Product string
	Count           int
}

// Spec describes a group. It must not change once it is in use.
type Spec struct {
	Name             string
	MinSize, MaxSize int
	// Tenant owns the group. It is the zero value for a shared group.
	Tenant Tenant
	// RoundUp lets the last node exceed a limit, as long as the footprint without that node is below it.
	RoundUp bool
	// Backend names the Backend that creates the nodes.
	Backend string
	// Resources is the capacity that the user named, GPUs included. Only these
	// resources can limit the group.
	Resources corev1.ResourceList
	Labels    map[string]string
	Taints    []corev1.Taint
	// Devices are published as a ResourceSlice. They can limit the group too.
	Devices Devices
	// Reserved is the part of the capacity that is not allocatable to pods.
	Reserved corev1.ResourceList
	// BootTime is the delay between a node's grant and its creation.
	BootTime time.Duration
	// Price is the cost of one node for one hour.
	Price float64
	// Budgets are those that cover the group.
	Budgets []*Budget
	// Upstream is set for a group of real nodes, which another provider creates.
	Upstream *Upstream
}

// Upstream is what is known of a group of real nodes. Its Spec's Resources are what a new node is charged, which may be
// more than Node offers to pods.
type Upstream struct {
	// Node is what a new node will look like, or nil if the provider has no template and the group no node.
	Node *corev1.Node
	// Slices holds the devices that it will publish.
	Slices []*resourceapi.ResourceSlice
	// HasPrice is set if the configuration gives the group a Price.
	HasPrice bool
	// ZeroOrMax is set if cluster-autoscaler only ever grows the group to its MaxSize.
	ZeroOrMax bool
}

// Dedicated reports whether the group belongs to one tenant.
func (s *Spec) Dedicated() bool { return s.Tenant != Tenant{} }

// Template returns the Node that the group would register under the given name.
func (s *Spec) Template(name string) *corev1.Node {
	var node *corev1.Node
	if s.Upstream != nil {
		node = cmp.Or(s.Upstream.Node, &corev1.Node{}).DeepCopy()
		node.Status.Conditions = readyConditions()
	} else {
		node = s.simulatedNode()
		node.Spec.ProviderID = ProviderIDPrefix + name
	}
	node.Name = name
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelHostname, name)
	if devices := s.Devices; devices.Count > 0 {
		node.Labels[dra.DriverLabel] = devices.Driver
		node.Labels[dra.CountLabel] = strconv.Itoa(devices.Count)
		node.Annotations = map[string]string{dra.ProductAnnotation: devices.Product}
	}
	return node
}

// UpstreamSlices returns the ResourceSlices of a new real node. A simulated node's follow from its labels instead.
func (s *Spec) UpstreamSlices() []*resourceapi.ResourceSlice {
	if s.Upstream == nil {
		return nil
	}
	return s.Upstream.Slices
}

// HasDevices reports whether its nodes offer devices through dynamic resource allocation.
func (s *Spec) HasDevices() bool { return s.Devices.Count > 0 || len(s.UpstreamSlices()) > 0 }

func readyConditions() []corev1.NodeCondition {
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
}

// simulatedNode returns the part of a simulated node that does not depend on its name.
func (s *Spec) simulatedNode() *corev1.Node {
	labels := map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, s.Labels)
	// The kubelet sets the beta labels too, and old manifests still select on them.
	labels["beta.kubernetes.io/os"] = labels[corev1.LabelOSStable]
	labels["beta.kubernetes.io/arch"] = labels[corev1.LabelArchStable]
	labels[GroupLabel] = s.Name
	if s.Dedicated() {
		labels[TenantLabel] = s.Tenant.Name()
		labels[TenantKindLabel] = s.Tenant.Kind()
	}

	// CPU and memory default to those of a stock hollow node.
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("1"),
		corev1.ResourceMemory:           resource.MustParse("3840Mi"),
		corev1.ResourcePods:             resource.MustParse("110"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
	}
	maps.Copy(capacity, s.Resources.DeepCopy())

	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec:       corev1.NodeSpec{Taints: slices.Clone(s.Taints)},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: allocatableOf(capacity, s.Reserved),
			Conditions:  readyConditions(),
		},
	}
}

// allocatableOf subtracts the reserved resources from the capacity and, as a kubelet does, huge pages from the memory.
func allocatableOf(capacity, reserved corev1.ResourceList) corev1.ResourceList {
	allocatable := resources.Subtract(capacity, reserved)
	memory := allocatable[corev1.ResourceMemory]
	for name, size := range capacity {
		if corehelper.IsHugePageResourceName(name) {
			memory.Sub(size)
		}
	}
	allocatable[corev1.ResourceMemory] = memory
	return allocatable
}
