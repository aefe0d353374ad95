package nodegroup

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// GroupLabel holds the group's name on its nodes and controllers.
	GroupLabel = "autoscaling.k8s.io/nodegroup"
	// TenantLabel holds the tenant's name on dedicated nodes, as a label and as a taint.
	TenantLabel = "quotamark/tenant"
	// TenantKindLabel says whether that tenant is a namespace or a clusterQuota.
	TenantKindLabel = "quotamark/tenant-kind"
	// ReservedTaint keeps a new node for the pods that justified it. Its value names the grant.
	ReservedTaint = "startup-taint.cluster-autoscaler.kubernetes.io/quotamark-reserved"
	// ProviderIDPrefix and a node's name make its provider ID.
	ProviderIDPrefix = "kubemark://"
)

// Tenant is who a dedicated group is for. At most one field is set; the zero
// value stands for a shared group.
type Tenant struct {
	// Namespace is the name of a namespace.
	Namespace string `json:"namespace,omitempty"`
	// ClusterQuota is the name of a KubeSphere or OpenShift cluster quota.
	ClusterQuota string `json:"clusterQuota,omitempty"`
}

// Name is the namespace's or the cluster quota's name, or "" for no tenant.
func (t Tenant) Name() string { return t.Namespace + t.ClusterQuota }

// Kind is the value of TenantKindLabel.
func (t Tenant) Kind() string {
	if t.ClusterQuota != "" {
		return "clusterQuota"
	}
	return "namespace"
}

// Spec describes a group. It must not change once it is in use.
type Spec struct {
	Name             string
	MinSize, MaxSize int
	Tenant           Tenant
	// RoundUp lets the last node pass a limit that the footprint is still below.
	RoundUp bool
	// Backend names what makes the nodes.
	Backend string
	// Resources is the capacity that the user named, GPUs included. Only these
	// resources can limit the group.
	Resources corev1.ResourceList
	Labels    map[string]string
	Taints    []corev1.Taint
}

// Dedicated reports whether the group belongs to one tenant.
func (s *Spec) Dedicated() bool { return s.Tenant != Tenant{} }

// Template returns the Node that the group would register under the given name.
func (s *Spec) Template(name string) *corev1.Node {
	labels := map[string]string{corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, s.Labels)
	// The kubelet sets the beta labels too, and old manifests still select on them.
	labels["beta.kubernetes.io/os"] = labels[corev1.LabelOSStable]
	labels["beta.kubernetes.io/arch"] = labels[corev1.LabelArchStable]
	labels[corev1.LabelHostname] = name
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
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       corev1.NodeSpec{ProviderID: ProviderIDPrefix + name, Taints: slices.Clone(s.Taints)},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: subtractHugePages(capacity),
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
}

func subtractHugePages(capacity corev1.ResourceList) corev1.ResourceList {
	allocatable := capacity.DeepCopy()
	memory := allocatable[corev1.ResourceMemory]
	for name, size := range capacity {
		if strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix) {
			memory.Sub(size)
		}
	}
	allocatable[corev1.ResourceMemory] = memory
	return allocatable
}
