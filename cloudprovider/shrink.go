package cloudprovider

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// DeleteNodes deletes nodes and lowers the target size, all or none. It refuses to go below the configured minimum,
// unless all of the nodes failed to start. Nodes that are already deleted, or being deleted, are ignored.
func (g *NodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteNodes(ctx, nodes, g.spec.MinSize)
}

// ForceDeleteNodes is like DeleteNodes, but ignores the minimum size.
func (g *NodeGroup) ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.deleteNodes(ctx, nodes, 0)
}

// deleteNodes asks the gate to remove the instances behind nodes. It fails if a node belongs to another group or
// provider, or if fewer than minSize would remain and one of the nodes has not failed.
func (g *NodeGroup) deleteNodes(ctx context.Context, nodes []*corev1.Node, minSize int) error {
	names := sets.New[string]()
	for _, node := range nodes {
		name, ours := nodeName(node)
		if owner := g.provider.NodeGroupForNode(node); !ours || (owner != nil && owner != g) {
			return fmt.Errorf("%w: node %s is not in group %s", ErrInvalid, node.Name, g.spec.Name)
		}
		names.Insert(name)
	}
	choose := func(instances []nodegroup.Instance) ([]nodegroup.Instance, error) {
		size := nodegroup.Size(instances)
		chosen := slices.DeleteFunc(instances, func(i nodegroup.Instance) bool {
			return i.State == nodegroup.Deleting || (!names.Has(i.NodeName) && !names.Has(i.Name))
		})
		healthy := slices.ContainsFunc(chosen, func(i nodegroup.Instance) bool { return i.Failure == nil })
		if healthy && size-len(chosen) < minSize {
			return nil, fmt.Errorf("%w: deleting %d of %d would take group %s below its minimum of %d",
				ErrTooFew, len(chosen), size, g.spec.Name, minSize)
		}
		return chosen, nil
	}
	return g.provider.config.Gate.Release(ctx, g.spec, choose)
}

// DecreaseTargetSize cancels -delta nodes that have not registered, all or none: failed ones first, and then the
// newest. delta must be negative. It never removes a registered node.
func (g *NodeGroup) DecreaseTargetSize(ctx context.Context, delta int) error {
	if delta >= 0 {
		return fmt.Errorf("%w: group %s cannot shrink by %d; the number must be negative",
			ErrInvalid, g.spec.Name, delta)
	}
	registered, err := g.provider.config.Gate.Registered(ctx)
	if err != nil {
		return err
	}
	choose := func(instances []nodegroup.Instance) ([]nodegroup.Instance, error) {
		unregistered := slices.DeleteFunc(instances, func(i nodegroup.Instance) bool {
			return i.State != nodegroup.Creating || i.Node != nil || registered.Has(i.NodeName)
		})
		if len(unregistered) < -delta {
			return nil, fmt.Errorf("%w: cannot cancel %d in group %s, where only %d have not registered",
				ErrTooFew, -delta, g.spec.Name, len(unregistered))
		}
		slices.SortStableFunc(unregistered, failedThenNewestFirst)
		return unregistered[:-delta], nil
	}
	return g.provider.config.Gate.Release(ctx, g.spec, choose)
}

// failedThenNewestFirst orders instances for cancellation.
func failedThenNewestFirst(a, b nodegroup.Instance) int {
	switch {
	case a.Failure != nil && b.Failure == nil:
		return -1
	case a.Failure == nil && b.Failure != nil:
		return 1
	}
	return b.Ordered.Compare(a.Ordered)
}
