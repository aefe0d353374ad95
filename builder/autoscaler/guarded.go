package autoscaler

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
)

// guardedProvider puts the guard in front of another provider. The methods that it does not define are that provider's.
type guardedProvider struct {
	ca.CloudProvider
	guard *guarded.Guard
	stop  func()
}

func newGuardedProvider(config *builder.Config, inner ca.CloudProvider) ca.CloudProvider {
	guard, stop := compiledin.StartGuard(config, upstream{inner})
	return &guardedProvider{inner, guard, stop}
}

func (p *guardedProvider) Refresh() error {
	return p.guard.Refresh(context.Background(), func(context.Context) error { return p.CloudProvider.Refresh() })
}

func (p *guardedProvider) Cleanup() error {
	p.stop()
	return p.CloudProvider.Cleanup()
}

func (p *guardedProvider) NodeGroups() (groups []ca.NodeGroup) {
	for _, inner := range p.CloudProvider.NodeGroups() {
		groups = append(groups, guardGroup(p.guard, inner))
	}
	return groups
}

func (p *guardedProvider) NodeGroupForNode(node *corev1.Node) (ca.NodeGroup, error) {
	inner, err := p.CloudProvider.NodeGroupForNode(node)
	return guardGroup(p.guard, inner), err
}

func (p *guardedProvider) NewNodeGroup(
	machineType string, labels, systemLabels map[string]string, taints []corev1.Taint,
	extra map[string]resource.Quantity,
) (ca.NodeGroup, error) {
	inner, err := p.CloudProvider.NewNodeGroup(machineType, labels, systemLabels, taints, extra)
	return guardGroup(p.guard, inner), err
}

// guardedGroup is a group of the upstream provider. It is used by value, so that two of them compare equal if the
// provider's own groups do.
type guardedGroup struct {
	ca.NodeGroup
	guard *guarded.Guard
}

// guardGroup wraps a group. For "no group" some providers return a nil pointer, which it turns into a nil interface.
func guardGroup(guard *guarded.Guard, inner ca.NodeGroup) ca.NodeGroup {
	if value := reflect.ValueOf(inner); inner == nil || (value.Kind() == reflect.Pointer && value.IsNil()) {
		return nil
	}
	return guardedGroup{inner, guard}
}

func (g guardedGroup) bounds() (minSize, maxSize int) {
	return g.guard.Bounds(g.Id(), g.NodeGroup.MinSize(), g.NodeGroup.MaxSize())
}

func (g guardedGroup) MinSize() int {
	minSize, _ := g.bounds()
	return minSize
}

func (g guardedGroup) MaxSize() int {
	_, maxSize := g.bounds()
	return maxSize
}

func (g guardedGroup) IncreaseSize(delta int) error {
	call := func(context.Context) error { return g.NodeGroup.IncreaseSize(delta) }
	return g.guard.IncreaseSize(context.Background(), g.Id(), delta, call)
}

func (g guardedGroup) AtomicIncreaseSize(delta int) error {
	call := func(context.Context) error { return g.NodeGroup.AtomicIncreaseSize(delta) }
	return g.guard.AtomicIncreaseSize(context.Background(), g.Id(), delta, call, ca.ErrNotImplemented)
}

func (g guardedGroup) Create() (ca.NodeGroup, error) {
	inner, err := g.NodeGroup.Create()
	return guardGroup(g.guard, inner), err
}
