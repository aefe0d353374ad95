package gate

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

const (
	// permissionTTL is how long to cache whether RBAC allows patching pods.
	permissionTTL = time.Minute
	// maxPatchesInFlight bounds the concurrent calls to the API server.
	maxPatchesInFlight = 8
)

// reserver gives pods the toleration for their reserved nodes, and takes the taint off again.
type reserver struct {
	cluster    *access.Cluster
	guard      *Guard
	permission *rbac.Optional

	mu      sync.Mutex
	allowed bool
	checked time.Time
	// patched keeps a pod from getting a toleration twice while the cache lags.
	patched sync.Map
}

type toleration struct {
	pod   types.UID
	grant string
}

func newReserver(cluster *access.Cluster, guard *Guard) *reserver {
	return &reserver{cluster: cluster, guard: guard, permission: &rbac.Optional{
		Permission: "patch pods",
		Without:    "no node is reserved; beside pods over their quota, a pod justifies one node in 15 minutes",
	}}
}

// mayPatchPods reports whether RBAC lets the provider patch pods. If the API server does not answer, the last answer
// stands.
func (r *reserver) mayPatchPods(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cluster.Clock.Since(r.checked) < permissionTTL {
		return r.allowed
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	allowed, err := r.cluster.Patcher.MayPatchPods(ctx)
	if err != nil {
		return r.allowed
	}
	r.allowed = allowed
	r.checked = r.cluster.Clock.Now()
	if !allowed {
		r.permission.Missing(ctx)
	}
	return allowed
}

// reconcile adds the tolerations and removes the taints that are due. It evaluates the rules only while some Node is
// reserved.
func (r *reserver) reconcile(ctx context.Context) error {
	isReservation := func(t corev1.Taint) bool { return t.Key == nodegroup.ReservedTaint }
	reserved := map[string]*corev1.Node{}
	for _, node := range r.cluster.Cache.Nodes() {
		if slices.ContainsFunc(node.Spec.Taints, isReservation) {
			reserved[node.Name] = node
		}
	}
	if len(reserved) == 0 {
		r.patched.Clear()
		return nil
	}
	reading, err := r.guard.Peek(ctx)
	if err == nil {
		err = r.patch(ctx, reading.Reservations(), reserved)
	}
	if err != nil {
		return fmt.Errorf("cannot update the reserved nodes and their pods: %w", err)
	}
	return nil
}

func (r *reserver) patch(
	ctx context.Context, reservations []quotaguard.Reservation, nodes map[string]*corev1.Node,
) error {
	var calls errgroup.Group
	calls.SetLimit(maxPatchesInFlight)
	for _, reservation := range reservations {
		for _, pod := range reservation.Pods {
			calls.Go(func() error { return r.tolerate(ctx, pod, reservation.Taint) })
		}
		for _, name := range reservation.Release {
			if node := nodes[name]; node != nil {
				calls.Go(func() error { return r.cluster.Patcher.RemoveTaint(ctx, node, nodegroup.ReservedTaint) })
			}
		}
	}
	return calls.Wait()
}

// tolerate adds the toleration of a taint to a pod, once.
func (r *reserver) tolerate(ctx context.Context, pod *quotaguard.Pod, taint corev1.Taint) error {
	key := toleration{pod.UID, taint.Value}
	if _, done := r.patched.Load(key); done || !r.mayPatchPods(ctx) {
		return nil
	}
	err := r.cluster.Patcher.Tolerate(ctx, pod, taint)
	switch {
	case err == nil, apierrors.IsNotFound(err):
		r.patched.Store(key, true)
		return nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		// An admission policy may refuse this pod alone, so the others are still tried.
		r.patched.Store(key, true)
	}
	return fmt.Errorf("pod %s: %w", pod, err)
}
