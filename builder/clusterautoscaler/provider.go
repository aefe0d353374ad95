package clusterautoscaler

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	caerrors "sigs.k8s.io/cluster-autoscaler/pkg/utils/errors"

	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider"
)

// provider adapts a cloudprovider.Provider to cluster-autoscaler's CloudProvider interface.
type provider struct {
	inner   *cloudprovider.Provider
	limiter *ca.ResourceLimiter
}

func (p *provider) Name() string                      { return p.inner.Name() }
func (p *provider) GPULabel(context.Context) string   { return p.inner.GPULabel() }
func (p *provider) Cleanup(context.Context) error     { return p.inner.Cleanup() }
func (p *provider) Refresh(ctx context.Context) error { return compiledin.Call(ctx, p.inner.Refresh) }

func (p *provider) GetAvailableGPUTypes(context.Context) map[string]struct{} {
	return p.inner.GetAvailableGPUTypes()
}

func (p *provider) NodeGroups(context.Context) (groups []ca.NodeGroup) {
	for _, inner := range p.inner.NodeGroups() {
		groups = append(groups, group{inner})
	}
	return groups
}

// NodeGroupForNode returns the node's group. For any other node it returns a nil interface, not a wrapped nil pointer.
func (p *provider) NodeGroupForNode(_ context.Context, node *corev1.Node) (ca.NodeGroup, error) {
	if inner := p.inner.NodeGroupForNode(node); inner != nil {
		return group{inner}, nil
	}
	return nil, nil
}

func (p *provider) HasInstance(_ context.Context, node *corev1.Node) (bool, error) {
	has, err := p.inner.HasInstance(node)
	if errors.Is(err, cloudprovider.ErrNotImplemented) {
		return has, ca.ErrNotImplemented // callers compare with ==
	}
	return has, err
}

func (p *provider) GetNodeGpuConfig(_ context.Context, node *corev1.Node) *ca.GpuConfig {
	if gpu := p.inner.GetNodeGpuConfig(node); gpu != nil {
		return &ca.GpuConfig{
			Label: gpu.Label, Type: gpu.Type, ExtendedResourceName: gpu.Resource, DraDriverName: gpu.Driver,
		}
	}
	return nil
}

func (p *provider) GetResourceLimiter(context.Context) (*ca.ResourceLimiter, error) {
	return p.limiter, nil
}

// Pricing returns the pricing model, or ErrNotImplemented if no group has a price.
func (p *provider) Pricing(context.Context) (ca.PricingModel, caerrors.AutoscalerError) {
	if p.inner.Pricing() != nil {
		return nil, ca.ErrNotImplemented
	}
	return prices{p.inner}, nil
}

// prices adapts a Provider to cluster-autoscaler's PricingModel interface.
type prices struct{ provider *cloudprovider.Provider }

func (p prices) NodePrice(_ context.Context, node *corev1.Node, start, end time.Time) (float64, error) {
	return p.provider.NodePrice(node, end.Sub(start))
}

func (p prices) PodPrice(_ context.Context, pod *corev1.Pod, start, end time.Time) (float64, error) {
	return p.provider.PodPrice(pod, end.Sub(start)), nil
}

func (p *provider) GetAvailableMachineTypes(context.Context) ([]string, error) {
	return nil, ca.ErrNotImplemented
}

func (p *provider) NewNodeGroup(
	context.Context, string, map[string]string, map[string]string, []corev1.Taint, map[string]resource.Quantity,
) (ca.NodeGroup, error) {
	return nil, ca.ErrNotImplemented
}
