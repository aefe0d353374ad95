package autoscaler

import (
	"cmp"
	"context"
	"errors"

	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/config"

	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/nodegroup"
)

// upstream lets the guard read one of cluster-autoscaler's providers.
type upstream struct{ provider ca.CloudProvider }

func (u upstream) Groups(context.Context) (groups []guarded.Group, _ error) {
	for _, inner := range u.provider.NodeGroups() {
		groups = append(groups, upstreamGroup{inner})
	}
	return groups, nil
}

type upstreamGroup struct{ inner ca.NodeGroup }

func (g upstreamGroup) ID() string { return g.inner.Id() }

func (g upstreamGroup) Bounds(context.Context) (minSize, maxSize int) {
	return g.inner.MinSize(), g.inner.MaxSize()
}

func (g upstreamGroup) TargetSize(context.Context) (int, error) { return g.inner.TargetSize() }

// Instances converts the group's instances, whose states have the same numbers in both packages.
func (g upstreamGroup) Instances(context.Context) ([]guarded.Instance, error) {
	listed, err := g.inner.Nodes()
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

func (g upstreamGroup) Template(context.Context) (guarded.Template, error) {
	info, err := g.inner.TemplateNodeInfo()
	if err != nil || info == nil {
		return guarded.Template{}, err
	}
	return guarded.Template{Node: info.Node(), Slices: info.LocalResourceSlices}, nil
}

func (g upstreamGroup) IsZeroOrMax(context.Context) (bool, error) {
	options, err := g.inner.GetOptions(config.NodeGroupAutoscalingOptions{})
	if errors.Is(err, ca.ErrNotImplemented) {
		return false, nil
	}
	return options != nil && options.ZeroOrMaxNodeScaling, err
}
