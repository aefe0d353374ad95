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

// scale asks as cluster-autoscaler would: for no more than MaxSize shows, and no less than MinSize.
func (r *Runner) scale(ctx context.Context, scale *scenario.Scale) error {
	group := r.Cluster.NodeGroup(scale.Group)
	if err := r.awaitMinSize(ctx, group); err != nil {
		return err
	}
	size := group.TargetSize()
	to := min(max(*scale.To, min(group.MinSize(), size)), max(group.MaxSize(), size))
	if to != *scale.To {
		r.say("  asking for %d, not %d: %s", to, *scale.To, group.Debug())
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

// awaitMinSize gives the autoscaler time to grow a group to its minimum, or both would ask for those nodes.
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

// LeastUsed lists a group's nodes for DeleteNodes, those with the fewest pods first.
func LeastUsed(group NodeGroup, podsByNode map[string]int) (nodes []*corev1.Node) {
	instances := group.Nodes()
	slices.SortStableFunc(instances, func(a, b nodegroup.Instance) int {
		return podsByNode[a.NodeName] - podsByNode[b.NodeName]
	})
	for _, instance := range instances {
		if instance.State != nodegroup.Deleting {
			node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: instance.ProviderID()}}
			node.Name, nodes = instance.NodeName, append(nodes, node)
		}
	}
	return nodes
}
