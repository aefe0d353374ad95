package clusterautoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	schedulerframework "k8s.io/kubernetes/pkg/scheduler/framework"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"
	"sigs.k8s.io/cluster-autoscaler/pkg/simulator/framework"

	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider"
)

// group adapts a cloudprovider.NodeGroup to cluster-autoscaler's NodeGroup interface. It is used by value, so that two
// adapters of the same group compare equal.
type group struct{ inner *cloudprovider.NodeGroup }

func (g group) Id() string                              { return g.inner.Id() }
func (g group) Debug(context.Context) string            { return g.inner.Debug() }
func (g group) MinSize(context.Context) int             { return g.inner.MinSize() }
func (g group) MaxSize(context.Context) int             { return g.inner.MaxSize() }
func (g group) TargetSize(context.Context) (int, error) { return g.inner.TargetSize(), nil }
func (g group) Exist(context.Context) bool              { return g.inner.Exist() }
func (g group) Autoprovisioned(context.Context) bool    { return g.inner.Autoprovisioned() }

func (g group) IncreaseSize(ctx context.Context, delta int) error {
	return compiledin.CallWith(ctx, g.inner.IncreaseSize, delta)
}

func (g group) AtomicIncreaseSize(ctx context.Context, delta int) error {
	return compiledin.CallWith(ctx, g.inner.AtomicIncreaseSize, delta)
}

func (g group) DecreaseTargetSize(ctx context.Context, delta int) error {
	return compiledin.CallWith(ctx, g.inner.DecreaseTargetSize, delta)
}

func (g group) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return compiledin.CallWith(ctx, g.inner.DeleteNodes, nodes)
}

func (g group) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return compiledin.CallWith(ctx, g.inner.ForceDeleteNodes, nodes)
}

// Nodes converts the group's instances, whose state and error class already use cluster-autoscaler's numbers.
func (g group) Nodes(context.Context) (instances []ca.Instance, _ error) {
	for _, instance := range g.inner.Nodes() {
		status := &ca.InstanceStatus{State: ca.InstanceState(instance.State)}
		if failure := instance.Failure; failure != nil {
			status.ErrorInfo = &ca.InstanceErrorInfo{
				ErrorClass:   ca.InstanceErrorClass(failure.Class()),
				ErrorCode:    failure.Code,
				ErrorMessage: failure.Message,
			}
		}
		instances = append(instances, ca.Instance{Id: instance.ProviderID(), Status: status})
	}
	return instances, nil
}

// TemplateNodeInfo does not call framework.NewNodeInfo, whose arguments differ between snapshots of 1.37.
func (g group) TemplateNodeInfo(context.Context) (*framework.NodeInfo, error) {
	info := &framework.NodeInfo{
		NodeInfo:            schedulerframework.NewNodeInfo(),
		LocalResourceSlices: g.inner.TemplateResourceSlices(),
		CSINode:             g.inner.TemplateCSINode(),
	}
	info.SetNode(g.inner.TemplateNodeInfo())
	return info, nil
}

func (g group) Create(context.Context) (ca.NodeGroup, error) { return nil, ca.ErrNotImplemented }

func (g group) Delete(context.Context) error { return ca.ErrNotImplemented }

func (g group) GetOptions(
	context.Context, config.NodeGroupAutoscalingOptions,
) (*config.NodeGroupAutoscalingOptions, error) {
	return nil, ca.ErrNotImplemented
}
