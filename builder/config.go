package builder

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// APIVersion is the version of the configuration's format.
const APIVersion = "quotamark/v1"

// The backends that a group can name.
const (
	Kubemark = "kubemark"
	Kwok     = "kwok"
)

// The values of NodeGroup.Rounding.
const (
	roundDown = "down"
	roundUp   = "up"
)

// The values of Config.Mode.
const (
	Enforce = "enforce"
	Observe = "observe"
)

// The values of Config.FailurePolicy.
const (
	Fail   = "Fail"
	Ignore = "Ignore"
)

// Config is the content of the provider's configuration file.
type Config struct {
	APIVersion string `json:"apiVersion" jsonschema:"enum=quotamark/v1"`
	Kind       string `json:"kind" jsonschema:"enum=Config"`
	// GPULabel is the node label that holds the GPU type.
	GPULabel string `json:"gpuLabel,omitempty"`
	// NodeGroups lists the groups that cluster-autoscaler may scale.
	NodeGroups []NodeGroup `json:"nodeGroups,omitempty"`
	// Upstream takes the place of NodeGroups, to guard the real nodes of another provider.
	Upstream *Upstream `json:"upstream,omitempty"`
	// Budgets cap the whole nodes of some groups together.
	Budgets []nodegroup.Budget `json:"budgets,omitempty"`
	// Mode is enforce, the default, or observe, which only counts the nodes that the guard would have withheld.
	Mode string `json:"mode,omitempty" jsonschema:"enum=enforce,enum=observe"`
	// FailurePolicy is Fail, the default, which adds no node while a source cannot be read, or Ignore.
	FailurePolicy string `json:"failurePolicy,omitempty" jsonschema:"enum=Fail,enum=Ignore"`
	// Cluster is the cluster under test, which the nodes join. The ledger is stored in its namespace.
	Cluster Connection `json:"cluster,omitzero"`
	// Host is the cluster that runs the hollow nodes' pods, in its namespace. Without a kubeconfig, context or
	// inCluster, it is the cluster under test.
	Host Connection `json:"host,omitzero"`
	// Kubemark defines the pod that runs a hollow node. If it is omitted, an existing hollow node's pod is cloned.
	Kubemark HollowNode `json:"kubemark,omitzero"`
	// Profiles describes the quota that the platform gives every Kubeflow Profile.
	Profiles *Profiles `json:"profiles,omitempty"`
	// KueueConfig names a file with Kueue's Configuration, bare or in its ConfigMap, relative to this file.
	KueueConfig string `json:"kueueConfig,omitempty"`
	// Kueue is the content of that file, or nil. Load and Start read it, so a program need not set it.
	Kueue *kueue.Configuration `json:"-"`
	// AutoscalerFlags is cluster-autoscaler's command line. Flags that do not affect the guard are ignored.
	AutoscalerFlags []string `json:"autoscalerFlags,omitempty"`
	// ExtendedResourceToleration simulates the admission plugin of that name, in plan -f and in the simulator.
	ExtendedResourceToleration bool `json:"extendedResourceToleration,omitempty"`
	// Unguarded turns the guard off, to show what it prevents. Only maxSize then limits a group.
	Unguarded bool `json:"unguarded,omitempty"`

	// document is the file that the configuration was read from, or nil.
	document *yamlfile.Document
}

// Errorf returns an error about a field, with the file's name and the field's line if the configuration has a file.
func (c *Config) Errorf(field, format string, args ...any) error {
	if c.document == nil {
		return fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...))
	}
	return c.document.Errorf(field, format, args...)
}

// RequireSimulated returns an error if the configuration has an upstream provider. user names what needs nodeGroups.
func (c *Config) RequireSimulated(user string) error {
	if c.Upstream == nil {
		return nil
	}
	return c.Errorf("upstream", "%s needs nodeGroups, since only a running provider knows its groups; "+
		"quotamark-sim import writes them from a cluster's Nodes", user)
}

// Enforcement returns how strictly Mode and FailurePolicy apply the rules.
func (c *Config) Enforcement() quotaguard.Enforcement {
	return quotaguard.Enforcement{Observe: c.Mode == Observe, IgnoreFailures: c.FailurePolicy == Ignore}
}

// NodeGroup is one group of identical nodes.
type NodeGroup struct {
	Name    string `json:"name"`
	MinSize int    `json:"minSize,omitempty" jsonschema:"minimum=0"`
	MaxSize int    `json:"maxSize" jsonschema:"minimum=0"`
	// Tenant dedicates the group to one tenant. If it is omitted, the group is shared.
	Tenant *nodegroup.Tenant `json:"tenant,omitempty"`
	// Rounding says whether the last node may exceed a quota's limit (up) or not (down). The default is down.
	Rounding string `json:"rounding,omitempty" jsonschema:"enum=down,enum=up"`
	// Isolate taints a dedicated group's nodes with the tenant's name. The default is true.
	Isolate *bool `json:"isolate,omitempty"`
	// Backend names the backend that creates the nodes. The default is kubemark.
	Backend string `json:"backend,omitempty" jsonschema:"enum=kubemark,enum=kwok"`
	// Price is the cost of one node for one hour, in a currency that all groups share.
	Price *float64 `json:"price,omitempty" jsonschema:"minimum=0"`
	// BootTime is how long a node takes from its grant to Ready.
	BootTime metav1.Duration `json:"bootTime,omitzero"`
	Node     Node            `json:"node,omitzero"`
}

// Node describes each node of a group.
type Node struct {
	// Resources is the node's capacity. Quotas limit the group only by the resources named here and by the GPUs.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// Reserved is the CPU, memory and ephemeral storage that the system keeps. The rest is allocatable to pods.
	Reserved corev1.ResourceList `json:"reserved,omitempty"`
	GPU      *GPU                `json:"gpu,omitempty"`
	Labels   map[string]string   `json:"labels,omitempty"`
	Taints   []corev1.Taint      `json:"taints,omitempty"`
}

// GPU describes a node's accelerators.
type GPU struct {
	// Type is the value of the GPU label or, with a driver, each device's productName.
	Type  string `json:"type"`
	Count int64  `json:"count" jsonschema:"minimum=1"`
	// Resource is the extended resource that the GPUs appear as. The default is nvidia.com/gpu.
	Resource corev1.ResourceName `json:"resource,omitempty"`
	// Driver names a driver that offers the GPUs through dynamic resource allocation, instead of the extended resource
	// and the GPU label.
	Driver string `json:"driver,omitempty"`
}

// resource returns the GPUs' extended resource name, or the default one.
func (g *GPU) resource() corev1.ResourceName {
	return cmp.Or(g.Resource, cloudprovider.DefaultGPUResource)
}

// Specs converts the configured groups to specs. It fills in the defaults, turns node.gpu into devices or into a
// resource and a label, and adds the tenant's taint to each isolated group.
func (c *Config) Specs() []*nodegroup.Spec {
	specs := make([]*nodegroup.Spec, len(c.NodeGroups))
	for i, group := range c.NodeGroups {
		spec := &nodegroup.Spec{
			Name:      group.Name,
			MinSize:   group.MinSize,
			MaxSize:   group.MaxSize,
			RoundUp:   group.Rounding == roundUp,
			Backend:   cmp.Or(group.Backend, Kubemark),
			Resources: corev1.ResourceList{},
			Labels:    map[string]string{},
			Taints:    slices.Clone(group.Node.Taints),
			Reserved:  maps.Clone(group.Node.Reserved),
			BootTime:  group.BootTime.Duration,
			Price:     ptr.Deref(group.Price, 0),
			Budgets:   nodegroup.BudgetsOf(group.Name, c.Budgets),
		}
		maps.Copy(spec.Resources, group.Node.Resources)
		maps.Copy(spec.Labels, group.Node.Labels)
		if gpu := group.Node.GPU; gpu != nil && gpu.Driver != "" {
			spec.Devices = nodegroup.Devices{Driver: gpu.Driver, Product: gpu.Type, Count: int(gpu.Count)}
		} else if gpu != nil {
			spec.Labels[c.gpuLabel()] = gpu.Type
			spec.Resources[gpu.resource()] = *resource.NewQuantity(gpu.Count, resource.DecimalSI)
		}
		if group.Tenant != nil {
			spec.Tenant = *group.Tenant
			if ptr.Deref(group.Isolate, true) {
				spec.Taints = append(spec.Taints, corev1.Taint{
					Key:    nodegroup.TenantLabel,
					Value:  spec.Tenant.Name(),
					Effect: corev1.TaintEffectNoSchedule,
				})
			}
		}
		specs[i] = spec
	}
	return specs
}

// gpuLabel returns the key of the GPU label, or the default one.
func (c *Config) gpuLabel() string { return cmp.Or(c.GPULabel, resources.DefaultGPULabel) }
