package simulator

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// scale asks as cluster-autoscaler would: for no more than MaxSize shows, and no less than MinSize.
func (r *run) scale(ctx context.Context, scale *scenario.Scale) error {
	provider := r.server.Provider
	group := provider.NodeGroup(scale.Group)
	// Let the autoscaler grow the group to its minimum first, or both would ask for those nodes.
	_ = wait.PollUntilContextTimeout(ctx, expectPeriod, 5*r.settings.ScanInterval+5*time.Second, true, func(ctx context.Context) (bool, error) {
		return provider.Refresh(ctx) == nil && (!r.settings.EnforceMinSize || group.TargetSize() >= group.MinSize()), nil
	})
	size := group.TargetSize()
	to := min(max(*scale.To, min(group.MinSize(), size)), max(group.MaxSize(), size))
	if to != *scale.To {
		r.recorder.Say("  asking for %d, not %d: %s", to, *scale.To, group.Debug())
	}
	if to < size {
		// The autoscaler may have removed some meanwhile.
		nodes := r.leastUsed(group)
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

// leastUsed lists a group's nodes, those with the fewest pods first.
func (r *run) leastUsed(group *cloudprovider.NodeGroup) []*corev1.Node {
	load := map[string]int{}
	for _, object := range r.informers.Core().V1().Pods().Informer().GetStore().List() {
		if pod := object.(*corev1.Pod); !pods.IsFinished(pod) {
			load[nodegroup.ProviderIDPrefix+pod.Spec.NodeName]++
		}
	}
	var nodes []*corev1.Node
	for _, instance := range group.Nodes() {
		if instance.State != nodegroup.Deleting {
			nodes = append(nodes, &corev1.Node{Spec: corev1.NodeSpec{ProviderID: instance.ProviderID()}})
		}
	}
	slices.SortStableFunc(nodes, func(a, b *corev1.Node) int { return load[a.Spec.ProviderID] - load[b.Spec.ProviderID] })
	return nodes
}
