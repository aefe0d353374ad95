package virtual

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/runner"
	"github.com/quotamark/quotamark/simulator/internal/virtual/provider"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Refresh asks the guard about every group.
func (c *Cluster) Refresh(context.Context) error {
	c.record(recorder.LimitsOf(c.provider.Refresh(c.provider.FullSnapshot())))
	return nil
}

// StockOut makes the nodes that a group is granted from now on fail, until the given time.
func (c *Cluster) StockOut(_ context.Context, name string, until time.Time) error {
	g := c.state.Group(name)
	c.provider.StockOut(g, until)
	c.workloads.RetryGangs(g)
	c.isUnsettled = true
	c.timeline.After(until.Sub(c.Now()), timeline.Arrival, func() { c.workloads.RetryGangs(g) })
	return nil
}

// NodeGroup returns a group of the configuration, for the steps that resize one by hand.
func (c *Cluster) NodeGroup(name string) runner.NodeGroup { return nodeGroup{c, c.state.Group(name)} }

// nodeGroup answers as a live provider's node group does.
type nodeGroup struct {
	cluster *Cluster
	group   *state.Group
}

func (g nodeGroup) MaxSize() int { return g.cluster.provider.MaxSize(g.group) }

func (g nodeGroup) MinSize() int { return min(g.group.MinSize, g.MaxSize()) }

func (g nodeGroup) TargetSize() int { return len(g.group.Nodes) }

func (g nodeGroup) Nodes() []nodegroup.Instance { return provider.Instances(g.group.Nodes) }

func (g nodeGroup) Debug() string {
	return g.group.Name + " is limited by " + g.cluster.provider.Limit(g.group).String()
}

func (g nodeGroup) IncreaseSize(_ context.Context, delta int) error {
	c := g.cluster
	c.scanner.MarkGroup(g.group)
	return c.provider.Grant(g.group, delta, c.provider.FullSnapshot())
}

// DeleteNodes does not check the minimum size. Its caller has, and here nothing can happen in between.
func (g nodeGroup) DeleteNodes(ctx context.Context, nodes []*corev1.Node) error {
	return g.ForceDeleteNodes(ctx, nodes)
}

func (g nodeGroup) ForceDeleteNodes(_ context.Context, nodes []*corev1.Node) error {
	c := g.cluster
	for _, object := range nodes {
		c.state.DeleteNode(c.state.Node(object.Name))
		c.isUnsettled = true
	}
	return nil
}
