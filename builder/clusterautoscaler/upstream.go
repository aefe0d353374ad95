package clusterautoscaler

import (
	"cmp"
	"context"
	"errors"

	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	"sigs.k8s.io/cluster-autoscaler/pkg/config"

	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/nodegroup"
)

// upstream lets the guard read one of cluster-autoscaler's providers.
type upstream struct{ provider ca.CloudProvider }

func (u upstream) Groups(ctx context.Context) (groups []guarded.Group, _ error) {
	for _, inner := range u.provider.NodeGroups(ctx) {
		groups = append(groups, upstreamGroup{inner})
	}
	return groups, nil
}

type upstreamGroup struct{ inner ca.NodeGroup }

func (g upstreamGroup) ID() string { return g.inner.Id() }

func (g upstreamGroup) Bounds(ctx context.Context) (minSize, maxSize int) {
	return g.inner.MinSize(ctx), g.inner.MaxSize(ctx)
}

func (g upstreamGroup) TargetSize(ctx context.Context) (int, error) { return g.inner.TargetSize(ctx) }

// Instances converts the group's instances, whose states have the same numbers in both packages.
func (g upstreamGroup) Instances(ctx context.Context) ([]guarded.Instance, error) {
	listed, err := g.inner.Nodes(ctx)
	instances := make([]guarded.Instance, len(listed))
	for i, instance := range listed {
		instances[i].ProviderID = instance.Id
		if status := instance.Status; status != nil {
			instances[i].State = nodegroup.State(status.State)
			if info := status.ErrorInfo; info != nil {
				instances[i].Failure = cmp.Or(info.ErrorMessage, info.ErrorCode, info.ErrorClass.String())
			}
		}
	}
	return instances, err
}

func (g upstreamGroup) Template(ctx context.Context) (guarded.Template, error) {
	info, err := g.inner.TemplateNodeInfo(ctx)
	if err != nil || info == nil {
		return guarded.Template{}, err
	}
	return guarded.Template{Node: info.Node(), Slices: info.LocalResourceSlices}, nil
}

func (g upstreamGroup) IsZeroOrMax(ctx context.Context) (bool, error) {
	options, err := g.inner.GetOptions(ctx, config.NodeGroupAutoscalingOptions{})
	if errors.Is(err, ca.ErrNotImplemented) {
		return false, nil
	}
	return options != nil && options.ZeroOrMaxNodeScaling, err
}
