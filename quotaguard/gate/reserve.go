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
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// permissionTTL is how long to cache whether RBAC allows patching pods.
const permissionTTL = time.Minute

// reserver gives pods the toleration for their reserved nodes, and takes the taint off again.
type reserver struct {
	patcher    access.Patcher
	clock      clock.PassiveClock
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

func newReserver(patcher access.Patcher, clock clock.PassiveClock) *reserver {
	return &reserver{patcher: patcher, clock: clock, permission: &rbac.Optional{
		Permission: "patch pods",
		Without:    "no node is reserved; beside pods over their quota, a pod justifies one node in 15 minutes",
	}}
}

// mayPatchPods keeps its last answer if the API server gives none.
func (r *reserver) mayPatchPods(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clock.Since(r.checked) < permissionTTL {
		return r.allowed
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	allowed, err := r.patcher.MayPatchPods(ctx)
	if err != nil {
		return r.allowed
	}
	r.allowed, r.checked = allowed, r.clock.Now()
	if !allowed {
		r.permission.Missing(ctx)
	}
	return allowed
}

// keepReservations reads the cluster only while a Node is reserved.
func (g *Gate) keepReservations(ctx context.Context) {
	isReservation := func(t corev1.Taint) bool { return t.Key == nodegroup.ReservedTaint }
	reserved := map[string]*corev1.Node{}
	for _, node := range g.cluster.Cache.Nodes() {
		if slices.ContainsFunc(node.Spec.Taints, isReservation) {
			reserved[node.Name] = node
		}
	}
	if len(reserved) == 0 {
		g.reserver.patched.Clear()
		return
	}
	work, cancel := context.WithTimeout(ctx, 6*bookTTL)
	defer cancel()
	reading, err := g.Peek(work)
	if err == nil {
		err = g.reserver.carryOut(work, reading.Reservations(), reserved)
	}
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot look after the reserved nodes yet")
	}
}

func (r *reserver) carryOut(
	ctx context.Context, reservations []quotaguard.Reservation, nodes map[string]*corev1.Node,
) error {
	var calls errgroup.Group
	calls.SetLimit(workersPerQueue)
	for _, reservation := range reservations {
		for _, pod := range reservation.Pods {
			calls.Go(func() error { return r.tolerate(ctx, pod, reservation.Taint) })
		}
		for _, name := range reservation.Release {
			if node := nodes[name]; node != nil {
				calls.Go(func() error { return r.patcher.RemoveTaint(ctx, node, nodegroup.ReservedTaint) })
			}
		}
	}
	return calls.Wait()
}

func (r *reserver) tolerate(ctx context.Context, pod *quotaguard.Pod, taint corev1.Taint) error {
	key := toleration{pod.UID, taint.Value}
	if _, done := r.patched.Load(key); done || !r.mayPatchPods(ctx) {
		return nil
	}
	err := r.patcher.Tolerate(ctx, pod, taint)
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
