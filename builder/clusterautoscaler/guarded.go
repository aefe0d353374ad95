package clusterautoscaler

import (
	"context"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"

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

func (p *guardedProvider) Refresh(ctx context.Context) error {
	return p.guard.Refresh(ctx, p.CloudProvider.Refresh)
}

func (p *guardedProvider) Cleanup(ctx context.Context) error {
	p.stop()
	return p.CloudProvider.Cleanup(ctx)
}

func (p *guardedProvider) NodeGroups(ctx context.Context) (groups []ca.NodeGroup) {
	for _, inner := range p.CloudProvider.NodeGroups(ctx) {
		groups = append(groups, guardGroup(p.guard, inner))
	}
	return groups
}

func (p *guardedProvider) NodeGroupForNode(ctx context.Context, node *corev1.Node) (ca.NodeGroup, error) {
	inner, err := p.CloudProvider.NodeGroupForNode(ctx, node)
	return guardGroup(p.guard, inner), err
}

func (p *guardedProvider) NewNodeGroup(
	ctx context.Context, machineType string, labels, systemLabels map[string]string, taints []corev1.Taint,
	extra map[string]resource.Quantity,
) (ca.NodeGroup, error) {
	inner, err := p.CloudProvider.NewNodeGroup(ctx, machineType, labels, systemLabels, taints, extra)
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

func (g guardedGroup) bounds(ctx context.Context) (minSize, maxSize int) {
	return g.guard.Bounds(g.Id(), g.NodeGroup.MinSize(ctx), g.NodeGroup.MaxSize(ctx))
}

func (g guardedGroup) MinSize(ctx context.Context) int {
	minSize, _ := g.bounds(ctx)
	return minSize
}

func (g guardedGroup) MaxSize(ctx context.Context) int {
	_, maxSize := g.bounds(ctx)
	return maxSize
}

func (g guardedGroup) IncreaseSize(ctx context.Context, delta int) error {
	call := func(ctx context.Context) error { return g.NodeGroup.IncreaseSize(ctx, delta) }
	return g.guard.IncreaseSize(ctx, g.Id(), delta, call)
}

func (g guardedGroup) AtomicIncreaseSize(ctx context.Context, delta int) error {
	call := func(ctx context.Context) error { return g.NodeGroup.AtomicIncreaseSize(ctx, delta) }
	return g.guard.AtomicIncreaseSize(ctx, g.Id(), delta, call, ca.ErrNotImplemented)
}

func (g guardedGroup) Create(ctx context.Context) (ca.NodeGroup, error) {
	inner, err := g.NodeGroup.Create(ctx)
	return guardGroup(g.guard, inner), err
}
