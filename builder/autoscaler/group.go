package autoscaler

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/config"
	"k8s.io/autoscaler/cluster-autoscaler/simulator/framework"

	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider"
)

// group adapts a cloudprovider.NodeGroup to cluster-autoscaler's NodeGroup interface. Id, Debug, MinSize, MaxSize,
// Exist and Autoprovisioned need no translation. It is used by value, so that two adapters of the same group compare
// equal.
type group struct{ *cloudprovider.NodeGroup }

func (g group) TargetSize() (int, error) { return g.NodeGroup.TargetSize(), nil }

func (g group) IncreaseSize(delta int) error {
	return compiledin.CallWith(context.Background(), g.NodeGroup.IncreaseSize, delta)
}

func (g group) AtomicIncreaseSize(delta int) error {
	return compiledin.CallWith(context.Background(), g.NodeGroup.AtomicIncreaseSize, delta)
}

func (g group) DecreaseTargetSize(delta int) error {
	return compiledin.CallWith(context.Background(), g.NodeGroup.DecreaseTargetSize, delta)
}

func (g group) DeleteNodes(nodes []*corev1.Node) error {
	return compiledin.CallWith(context.Background(), g.NodeGroup.DeleteNodes, nodes)
}

func (g group) ForceDeleteNodes(nodes []*corev1.Node) error {
	return compiledin.CallWith(context.Background(), g.NodeGroup.ForceDeleteNodes, nodes)
}

// Nodes converts the group's instances, whose state and error class already use cluster-autoscaler's numbers.
func (g group) Nodes() (instances []ca.Instance, _ error) {
	for _, instance := range g.NodeGroup.Nodes() {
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

func (g group) TemplateNodeInfo() (*framework.NodeInfo, error) {
	info := framework.NewNodeInfo(g.NodeGroup.TemplateNodeInfo(), g.TemplateResourceSlices())
	return info.SetCSINode(g.TemplateCSINode()), nil
}

func (g group) Create() (ca.NodeGroup, error) { return nil, ca.ErrNotImplemented }

func (g group) Delete() error { return ca.ErrNotImplemented }

func (g group) GetOptions(config.NodeGroupAutoscalingOptions) (*config.NodeGroupAutoscalingOptions, error) {
	return nil, ca.ErrNotImplemented
}
