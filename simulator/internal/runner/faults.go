package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// preemptTimeout bounds the wait for preempted nodes to go.
const preemptTimeout = 3 * time.Minute

// stockOut goes through the ledger, so that it reaches a provider in another process too.
func (r *Runner) stockOut(ctx context.Context, s *scenario.StockOut) error {
	until := r.Cluster.Now().Add(s.For.Duration)
	if until.After(r.inStock) {
		r.inStock = until
	}
	for {
		book, err := r.Cluster.Ledger().Read(ctx)
		if err != nil {
			return err
		}
		book = book.Clone()
		book.StockOut(s.Group, until)
		if err := r.Cluster.Ledger().Write(ctx, book); !errors.Is(err, ledger.ErrConflict) {
			return err
		}
	}
}

// preempt returns once the nodes have gone, so that the next step cannot see their pods as running.
func (r *Runner) preempt(ctx context.Context, p *scenario.Preempt) error {
	group := r.Cluster.Provider().NodeGroup(p.Group)
	isAbsent := func(node *corev1.Node) bool { return !r.Recorder.HasNode(node.Name) }
	nodes := slices.DeleteFunc(LeastUsed(group, r.Recorder.PodsByNode()), isAbsent)
	if len(nodes) < p.Nodes {
		r.record(recorder.Warning(fmt.Sprintf("preempt: group %s had %s, and not %d",
			p.Group, plan.Plural(len(nodes), "node"), p.Nodes)))
	}
	nodes = nodes[max(len(nodes)-p.Nodes, 0):]
	if err := group.ForceDeleteNodes(ctx, nodes); err != nil {
		return err
	}
	r.record(recorder.Preempted{Group: p.Group, Nodes: len(nodes)})
	for deadline := r.Cluster.Now().Add(preemptTimeout); ; {
		if nodes = slices.DeleteFunc(nodes, isAbsent); len(nodes) == 0 {
			return nil
		}
		if r.Cluster.Now().After(deadline) {
			return fmt.Errorf("node %s is still there after %s", nodes[0].Name, preemptTimeout)
		}
		if err := r.sleep(ctx, expectPeriod); err != nil {
			return err
		}
	}
}
