package cloudprovider

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/nodegroup"
)

// DefaultGPUResource is the resource of a GPU whose group names no other.
const DefaultGPUResource corev1.ResourceName = "nvidia.com/gpu"

// GPUConfig describes a node's GPUs.
type GPUConfig struct {
	Label, Type string
	Resource    corev1.ResourceName
	// Driver names the driver of GPUs that are offered through dynamic resource allocation. Resource is then empty.
	Driver string
}

// GPULabel returns the key of the label that holds a node's GPU type.
func (p *Provider) GPULabel() string { return p.config.GPULabel }

// GetAvailableGPUTypes returns three default GPU types and those that the groups name.
func (p *Provider) GetAvailableGPUTypes() map[string]struct{} {
	types := map[string]struct{}{"nvidia-tesla-k80": {}, "nvidia-tesla-p100": {}, "nvidia-tesla-v100": {}}
	for _, group := range p.groups {
		if name := cmp.Or(group.spec.Labels[p.config.GPULabel], group.spec.Devices.Product); name != "" {
			types[name] = struct{}{}
		}
	}
	return types
}

// GetNodeGpuConfig describes a node's GPUs, from its labels and its allocatable resources. A node that has the GPU
// label but no allocatable GPU yet is assumed to have the default resource. It returns nil for a node without GPUs.
func (p *Provider) GetNodeGpuConfig(node *corev1.Node) *GPUConfig {
	if driver := node.Labels[dra.DriverLabel]; driver != "" {
		config := &GPUConfig{Label: p.config.GPULabel, Driver: driver}
		if group := p.byName[node.Labels[nodegroup.GroupLabel]]; group != nil {
			config.Type = group.spec.Devices.Product
		}
		return config
	}
	gpuType, labelled := node.Labels[p.config.GPULabel]
	config := &GPUConfig{Label: p.config.GPULabel, Type: gpuType, Resource: DefaultGPUResource}
	for _, name := range append([]corev1.ResourceName{DefaultGPUResource}, p.config.GPUResources...) {
		if count := node.Status.Allocatable[name]; !count.IsZero() {
			config.Resource = name
			return config
		}
	}
	if labelled {
		return config
	}
	return nil
}
