package virtual

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/runner"
)

// Refresh asks the guard about every group.
func (c *Cluster) Refresh(context.Context) error {
	c.refresh(c.wholeSnapshot())
	return nil
}

// StockOut holds for the nodes that are granted from now on.
func (c *Cluster) StockOut(_ context.Context, name string, until time.Time) error {
	if g := c.group(name); until.After(g.inStock) {
		g.inStock = until
	}
	return nil
}

// NodeGroup returns a group of the configuration.
func (c *Cluster) NodeGroup(name string) runner.NodeGroup { return nodeGroup{c, c.group(name)} }

// nodeGroup answers as the provider's does.
type nodeGroup struct {
	cluster *Cluster
	group   *group
}

func (g nodeGroup) MaxSize() int { return g.group.publishedMaxSize() }

func (g nodeGroup) MinSize() int { return min(g.group.MinSize, g.MaxSize()) }

func (g nodeGroup) TargetSize() int { return len(g.group.nodes) }

func (g nodeGroup) Nodes() []nodegroup.Instance { return instancesOf(g.group.nodes) }

func (g nodeGroup) Debug() string {
	return g.group.Name + " is limited by " + g.group.published.Limit.String()
}

func (g nodeGroup) IncreaseSize(_ context.Context, delta int) error {
	g.cluster.touch(g.group)
	return g.cluster.grant(g.group, delta, g.cluster.wholeSnapshot())
}

// DeleteNodes leaves the minimum to its caller, between whose look and call nothing can happen here.
func (g nodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.ForceDeleteNodes(ctx, nodes)
}

func (g nodeGroup) ForceDeleteNodes(_ context.Context, nodes []*corev1.Node) error {
	for _, object := range nodes {
		g.cluster.removeNode(g.cluster.nodes[object.Name])
	}
	return nil
}
