package autoscaler

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	caerrors "k8s.io/autoscaler/cluster-autoscaler/utils/errors"

	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider"
)

// provider adapts a cloudprovider.Provider to cluster-autoscaler's CloudProvider interface. Name, GPULabel,
// GetAvailableGPUTypes and Cleanup need no translation.
type provider struct {
	*cloudprovider.Provider
	limiter *ca.ResourceLimiter
}

func (p *provider) Refresh() error { return compiledin.Call(context.Background(), p.Provider.Refresh) }

func (p *provider) NodeGroups() (groups []ca.NodeGroup) {
	for _, inner := range p.Provider.NodeGroups() {
		groups = append(groups, group{inner})
	}
	return groups
}

// NodeGroupForNode returns the node's group. For any other node it returns a nil interface, not a wrapped nil pointer.
func (p *provider) NodeGroupForNode(node *corev1.Node) (ca.NodeGroup, error) {
	if inner := p.Provider.NodeGroupForNode(node); inner != nil {
		return group{inner}, nil
	}
	return nil, nil
}

func (p *provider) HasInstance(node *corev1.Node) (bool, error) {
	has, err := p.Provider.HasInstance(node)
	if errors.Is(err, cloudprovider.ErrNotImplemented) {
		return has, ca.ErrNotImplemented // callers compare with ==
	}
	return has, err
}

func (p *provider) GetNodeGpuConfig(node *corev1.Node) *ca.GpuConfig {
	if gpu := p.Provider.GetNodeGpuConfig(node); gpu != nil {
		return &ca.GpuConfig{
			Label: gpu.Label, Type: gpu.Type, ExtendedResourceName: gpu.Resource, DraDriverName: gpu.Driver,
		}
	}
	return nil
}

func (p *provider) GetResourceLimiter() (*ca.ResourceLimiter, error) { return p.limiter, nil }

// Pricing returns the pricing model, or ErrNotImplemented if no group has a price.
func (p *provider) Pricing() (ca.PricingModel, caerrors.AutoscalerError) {
	if p.Provider.Pricing() != nil {
		return nil, ca.ErrNotImplemented
	}
	return prices{p.Provider}, nil
}

// prices adapts a Provider to cluster-autoscaler's PricingModel interface.
type prices struct{ provider *cloudprovider.Provider }

func (p prices) NodePrice(node *corev1.Node, start, end time.Time) (float64, error) {
	return p.provider.NodePrice(node, end.Sub(start))
}

func (p prices) PodPrice(pod *corev1.Pod, start, end time.Time) (float64, error) {
	return p.provider.PodPrice(pod, end.Sub(start)), nil
}

func (p *provider) GetAvailableMachineTypes() ([]string, error) { return nil, ca.ErrNotImplemented }

func (p *provider) NewNodeGroup(
	string, map[string]string, map[string]string, []corev1.Taint, map[string]resource.Quantity,
) (ca.NodeGroup, error) {
	return nil, ca.ErrNotImplemented
}
