package objects

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubernetes/pkg/util/taints"
)

const (
	// ResyncAnnotation holds the time at which a Node was last resynced.
	ResyncAnnotation = "quotamark/resynced"
	// A Node is first resynced after initialResyncDelay. The delay then doubles each time, up to maxResyncDelay.
	initialResyncDelay = 10 * time.Second
	maxResyncDelay     = 5 * time.Minute
)

// Resyncer stands in for a kubelet's periodic status report, which a KWOK node lacks
// and a hollow one sends only every 5 minutes. KWOK and the node lifecycle controller
// both act on a Node only when it changes, and drop what they were doing if the API
// server goes away at that moment. The Node then never comes up, unless it changes again.
//
// The zero value is ready. It is not safe for concurrent use.
type Resyncer struct {
	// waiting holds the backoff of each Node that was half started at the last call.
	waiting map[types.UID]resyncBackoff
}

// resyncBackoff is when a Node's next resync is due, and the delay that led to that time.
type resyncBackoff struct {
	due   time.Time
	delay time.Duration
}

// isHalfStarted reports whether a Node has never reported its status, or is Ready but still has the not-ready
// taint.
func isHalfStarted(node *corev1.Node) bool {
	tainted := taints.TaintKeyExists(node.Spec.Taints, corev1.TaintNodeNotReady)
	return len(node.Status.Conditions) == 0 || (IsReady(node) && tainted)
}

// Resync annotates each Node that has stayed half started, with exponential backoff, so that its controllers process it
// again. After one patch fails, the remaining Nodes wait for the next call.
func (r *Resyncer) Resync(
	ctx context.Context, client coreclient.NodeInterface, nodes []*corev1.Node, now time.Time,
) error {
	var errs []error
	waiting := map[types.UID]resyncBackoff{}
	for _, node := range nodes {
		if !isHalfStarted(node) {
			continue
		}
		state, known := r.waiting[node.UID]
		switch {
		case !known:
			state = resyncBackoff{now.Add(initialResyncDelay), initialResyncDelay}
		case !now.Before(state.due) && len(errs) == 0:
			timestamp := now.UTC().Format(time.RFC3339)
			patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, ResyncAnnotation, timestamp)
			_, err := client.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if IgnoreNotFound(err) != nil {
				errs = append(errs, fmt.Errorf("node %s: %w", node.Name, err))
				break
			}
			state.delay = min(2*state.delay, maxResyncDelay)
			state.due = now.Add(state.delay)
		}
		waiting[node.UID] = state
	}
	r.waiting = waiting
	return errors.Join(errs...)
}

// IsReady reports whether a Node's Ready condition is true. It ignores taints.
func IsReady(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	return ready != nil && ready.Status == corev1.ConditionTrue
}
