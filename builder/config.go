package builder

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// APIVersion is the version of the configuration's format.
const APIVersion = "quotamark/v1"

// The backends that a group can name.
const (
	Kubemark = "kubemark"
	Kwok     = "kwok"
)

const (
	roundDown = "down"
	roundUp   = "up"
)

// Config is the configuration file.
type Config struct {
	APIVersion string `json:"apiVersion" jsonschema:"enum=quotamark/v1"`
	Kind       string `json:"kind" jsonschema:"enum=Config"`
	// GPULabel is the node label that holds the GPU type.
	GPULabel   string      `json:"gpuLabel,omitempty"`
	NodeGroups []NodeGroup `json:"nodeGroups,omitempty"`
	// Cluster is the cluster under test. Its namespace holds the ledger.
	Cluster Connection `json:"cluster,omitzero"`
	// Host is the cluster that runs the hollow nodes' pods, in its namespace.
	// Without a kubeconfig, context or inCluster, it is the cluster under test.
	Host Connection `json:"host,omitzero"`
	// Kubemark says what a hollow node's pod is. Left out, an existing one is cloned.
	Kubemark HollowNode `json:"kubemark,omitzero"`
	// Profiles describes the platform that Kubeflow Profiles are on.
	Profiles *Profiles `json:"profiles,omitempty"`
	// AutoscalerFlags is cluster-autoscaler's command line. The flags that do not matter to the guard are ignored.
	AutoscalerFlags []string `json:"autoscalerFlags,omitempty"`
	// ExtendedResourceToleration plays that admission plugin in plan -f and in the simulator.
	ExtendedResourceToleration bool `json:"extendedResourceToleration,omitempty"`
	// Unguarded turns the guard off, to show what it prevents. Only maxSize then limits a group.
	Unguarded bool `json:"unguarded,omitempty"`
}

// NodeGroup is one group of identical nodes.
type NodeGroup struct {
	Name    string `json:"name"`
	MinSize int    `json:"minSize,omitempty" jsonschema:"minimum=0"`
	MaxSize int    `json:"maxSize" jsonschema:"minimum=0"`
	// Tenant makes the group dedicated. Left out, it is shared.
	Tenant *nodegroup.Tenant `json:"tenant,omitempty"`
	// Rounding up lets the last node pass a limit. The default is down.
	Rounding string `json:"rounding,omitempty" jsonschema:"enum=down,enum=up"`
	// Isolate taints a dedicated group's nodes. The default is true.
	Isolate *bool `json:"isolate,omitempty"`
	// Backend makes the nodes. The default is kubemark.
	Backend string `json:"backend,omitempty" jsonschema:"enum=kubemark,enum=kwok"`
	// Price is for a node and an hour, in any one currency.
	Price *float64 `json:"price,omitempty" jsonschema:"minimum=0"`
	// BootTime is how long a node takes from its grant to Ready.
	BootTime metav1.Duration `json:"bootTime,omitzero"`
	Node     Node            `json:"node,omitzero"`
}

// Node is the shape of a group's nodes.
type Node struct {
	// Resources is the capacity. Only resources named here, and the GPUs, can limit the group.
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// Reserved is the CPU, memory and ephemeral storage that the system keeps. Pods can have the rest.
	Reserved corev1.ResourceList `json:"reserved,omitempty"`
	GPU      *GPU                `json:"gpu,omitempty"`
	Labels   map[string]string   `json:"labels,omitempty"`
	Taints   []corev1.Taint      `json:"taints,omitempty"`
}

// GPU is a node's accelerators.
type GPU struct {
	// Type is the value of the GPU label or, with a driver, each device's productName.
	Type  string `json:"type"`
	Count int64  `json:"count" jsonschema:"minimum=1"`
	// Resource defaults to nvidia.com/gpu.
	Resource corev1.ResourceName `json:"resource,omitempty"`
	// Driver offers the GPUs through dynamic resource allocation, in place of the resource and the label.
	Driver string `json:"driver,omitempty"`
}

func (g *GPU) resource() corev1.ResourceName {
	return cmp.Or(g.Resource, cloudprovider.DefaultGPUResource)
}

// Specs returns the groups with all defaults filled in.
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
			if group.Isolate == nil || *group.Isolate {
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

func (c *Config) gpuLabel() string { return cmp.Or(c.GPULabel, resources.DefaultGPULabel) }
