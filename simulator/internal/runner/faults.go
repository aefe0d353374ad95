package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// preemptTimeout bounds the wait for preempted nodes to be deleted.
const preemptTimeout = 3 * time.Minute

// stockOut makes a group's new nodes fail for a time, and records when the last stock-out ends.
func (r *Runner) stockOut(ctx context.Context, s *scenario.StockOut) error {
	until := r.Cluster.Now().Add(s.For.Duration)
	if until.After(r.stockOutEnd) {
		r.stockOutEnd = until
	}
	return r.Cluster.StockOut(ctx, s.Group, until)
}

// preempt deletes a group's busiest registered nodes. It returns once they are gone, so that the next step cannot see
// their pods as running. If the group has too few nodes, it deletes all of them and warns.
func (r *Runner) preempt(ctx context.Context, p *scenario.Preempt) error {
	group := r.Cluster.NodeGroup(p.Group)
	isAbsent := func(node *corev1.Node) bool { return !r.Recorder.HasNode(node.Name) }
	nodes := slices.DeleteFunc(LeastUsed(group, r.Recorder.PodsByNode()), isAbsent)
	if len(nodes) < p.Nodes {
		r.record(recorder.Warning(fmt.Sprintf("preempt: group %s had %s, and not %d",
			p.Group, display.Plural(len(nodes), "node"), p.Nodes)))
	}
	nodes = nodes[max(len(nodes)-p.Nodes, 0):]
	if err := group.ForceDeleteNodes(ctx, nodes); err != nil {
		return err
	}
	r.record(recorder.Preempted{Group: p.Group, Nodes: len(nodes)})
	deadline := r.Cluster.Now().Add(preemptTimeout)
	for {
		nodes = slices.DeleteFunc(nodes, isAbsent)
		if len(nodes) == 0 {
			return nil
		}
		if !r.Cluster.Now().Before(deadline) {
			return fmt.Errorf("node %s is still there after %s", nodes[0].Name, preemptTimeout)
		}
		if err := r.await(ctx, deadline); err != nil {
			return err
		}
	}
}
