package runner

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// scale resizes a group as cluster-autoscaler would: it does not grow it above MaxSize, or shrink it below MinSize. It
// deletes the least used nodes first. A scale-up that the guard refuses is not an error.
func (r *Runner) scale(ctx context.Context, scale *scenario.Scale) error {
	group := r.Cluster.NodeGroup(scale.Group)
	if err := r.awaitMinSize(ctx, group); err != nil {
		return err
	}
	size := group.TargetSize()
	to := min(max(*scale.To, min(group.MinSize(), size)), max(group.MaxSize(), size))
	if to != *scale.To {
		r.progressf("  asking for %d, not %d: %s", to, *scale.To, group.Debug())
	}
	if to < size {
		// The autoscaler may have removed some meanwhile.
		nodes := LeastUsed(group, r.Recorder.PodsByNode())
		return group.DeleteNodes(ctx, nodes[:max(len(nodes)-to, 0)])
	}
	if to > size {
		// A refusal is an outcome, which the report counts.
		if err := group.IncreaseSize(ctx, to-size); err != nil {
			if _, refused := errors.AsType[*quotaguard.RefusalError](err); !refused {
				return err
			}
		}
	}
	return nil
}

// awaitMinSize refreshes the groups, and gives the autoscaler a grace period to grow this one to its minimum. Otherwise
// both the autoscaler and the step would ask for those nodes.
func (r *Runner) awaitMinSize(ctx context.Context, group NodeGroup) error {
	for deadline := r.Cluster.Now().Add(r.grace()); r.Cluster.Now().Before(deadline); {
		refreshed := r.Cluster.Refresh(ctx) == nil
		if refreshed && (!r.Settings.EnforceMinSize || group.TargetSize() >= group.MinSize()) {
			break
		}
		if err := r.await(ctx, deadline); err != nil {
			return err
		}
	}
	return nil
}

// LeastUsed returns a group's nodes, those with the fewest pods first, and omits those being deleted. Each Node has
// only the name and provider ID that DeleteNodes needs.
func LeastUsed(group NodeGroup, podsByNode map[string]int) (nodes []*corev1.Node) {
	instances := group.Nodes()
	slices.SortStableFunc(instances, func(a, b nodegroup.Instance) int {
		return podsByNode[a.NodeName] - podsByNode[b.NodeName]
	})
	for _, instance := range instances {
		if instance.State != nodegroup.Deleting {
			node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: instance.ProviderID()}}
			node.Name = instance.NodeName
			nodes = append(nodes, node)
		}
	}
	return nodes
}
