package objects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	// ResyncAnnotation holds the time at which a Node was last resynced.
	ResyncAnnotation = "quotamark/resynced"
	// A Node is resynced after firstResync, and then after twice as long each time, up to lastResync.
	firstResync = 10 * time.Second
	lastResync  = 5 * time.Minute
)

// Resyncer stands in for a kubelet's periodic status report, which a KWOK node lacks
// and a hollow one sends only every 5 minutes. KWOK and the node lifecycle controller
// both act on a Node only when it changes, and drop what they were doing if the API
// server goes away at that moment. The Node then never comes up, unless it changes again.
//
// The zero value is ready. It is not safe for concurrent use.
type Resyncer struct {
	// waiting holds the Nodes that were half started at the last call.
	waiting map[types.UID]halfStarted
}

type halfStarted struct {
	due   time.Time
	delay time.Duration
}

// isHalfStarted reports whether a Node has never reported its status, or is Ready but still has the not-ready
// taint.
func isHalfStarted(node *corev1.Node) bool {
	tainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeNotReady
	})
	return len(node.Status.Conditions) == 0 || (IsReady(node) && tainted)
}

// Resync annotates each Node that has stayed half started, so that its controllers look at it again.
func (r *Resyncer) Resync(
	ctx context.Context, client coreclient.NodeInterface, nodes []*corev1.Node, now time.Time,
) error {
	var errs []error
	waiting := map[types.UID]halfStarted{}
	for _, node := range nodes {
		if !isHalfStarted(node) {
			continue
		}
		state, known := r.waiting[node.UID]
		switch {
		case !known:
			state = halfStarted{now.Add(firstResync), firstResync}
		case !now.Before(state.due) && len(errs) == 0:
			timestamp := now.UTC().Format(time.RFC3339)
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, ResyncAnnotation, timestamp)
			_, err := client.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("node %s: %w", node.Name, err))
				break
			}
			state.delay = min(2*state.delay, lastResync)
			state.due = now.Add(state.delay)
		}
		waiting[node.UID] = state
	}
	r.waiting = waiting
	return errors.Join(errs...)
}

// IsReady checks the Ready condition only, and ignores taints.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
