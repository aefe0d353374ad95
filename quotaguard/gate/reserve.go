package gate

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/rbac"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// permissionLife is how long the answer to whether pods may be patched is kept.
const permissionLife = time.Minute

// reserver gives pods the toleration for their reserved nodes, and takes the taint off again.
type reserver struct {
	client     kubernetes.Interface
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

func newReserver(client kubernetes.Interface) *reserver {
	return &reserver{client: client, permission: &rbac.Optional{
		Permission: "patch pods",
		Without:    "no node is reserved; beside pods over their quota, a pod justifies one node in 15 minutes",
	}}
}

// mayPatchPods keeps its last answer if the API server gives none.
func (r *reserver) mayPatchPods(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.checked) < permissionLife {
		return r.allowed
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods"},
	}}
	review, err := r.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return r.allowed
	}
	r.allowed, r.checked = review.Status.Allowed, time.Now()
	if !r.allowed {
		r.permission.Missing(ctx)
	}
	return r.allowed
}

func isReservedTaint(taint corev1.Taint) bool { return taint.Key == nodegroup.ReservedTaint }

// keepReservations runs until ctx ends. It reads the cluster only while a Node is reserved.
func (g *Gate) keepReservations(ctx context.Context) {
	// The warning should come at the start, and not with the first pods over their quota.
	g.reserver.mayPatchPods(ctx)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		reserved := map[string]*corev1.Node{}
		for _, node := range g.cache.Nodes() {
			if slices.ContainsFunc(node.Spec.Taints, isReservedTaint) {
				reserved[node.Name] = node
			}
		}
		if len(reserved) == 0 || !g.config.Leading() {
			g.reserver.patched.Clear()
			return
		}
		work, cancel := context.WithTimeout(ctx, 6*bookLife)
		defer cancel()
		reading, err := g.Look(work)
		if err == nil {
			err = g.reserver.carryOut(work, reading.Reservations(), reserved)
		}
		if err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot look after the reserved nodes yet")
		}
	}, period/2)
}

func (r *reserver) carryOut(ctx context.Context, reservations []quotaguard.Reservation, nodes map[string]*corev1.Node) error {
	var calls errgroup.Group
	calls.SetLimit(workersPerQueue)
	for _, reservation := range reservations {
		for _, pod := range reservation.Pods {
			calls.Go(func() error { return r.tolerate(ctx, pod, reservation.Taint) })
		}
		for _, name := range reservation.Release {
			if node := nodes[name]; node != nil {
				calls.Go(func() error { return r.release(ctx, node) })
			}
		}
	}
	return calls.Wait()
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

func jsonPatch(operations ...operation) []byte {
	data, _ := json.Marshal(operations) // strings and tolerations have no way to fail
	return data
}

func (r *reserver) tolerate(ctx context.Context, pod *quotaguard.Pod, taint corev1.Taint) error {
	key := toleration{pod.UID, taint.Value}
	if _, done := r.patched.Load(key); done || !r.mayPatchPods(ctx) {
		return nil
	}
	add := func(step operation) error {
		patch := jsonPatch(operation{"test", "/metadata/uid", pod.UID}, step)
		_, err := r.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	}
	added := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	err := add(operation{"add", "/spec/tolerations/-", added})
	if apierrors.IsInvalid(err) {
		// The pod may have no list to add to. The API server would refuse to replace one.
		err = add(operation{"add", "/spec/tolerations", []corev1.Toleration{added}})
	}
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

func (r *reserver) release(ctx context.Context, node *corev1.Node) error {
	path := fmt.Sprint("/spec/taints/", slices.IndexFunc(node.Spec.Taints, isReservedTaint))
	patch := jsonPatch(operation{"test", path + "/key", nodegroup.ReservedTaint}, operation{Op: "remove", Path: path})
	_, err := r.client.CoreV1().Nodes().Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	// The test fails if the taints have changed since the cache saw them, and the next round sees how.
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return err
}
