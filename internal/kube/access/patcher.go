package access

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// patcher implements Patcher with JSON patches, whose test operations guard against stale caches.
type patcher struct{ client kubernetes.Interface }

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// jsonPatch encodes operations as a JSON patch (RFC 6902).
func jsonPatch(operations ...operation) []byte {
	data, _ := json.Marshal(operations) // strings and tolerations always marshal
	return data
}

func (p patcher) MayPatchPods(ctx context.Context) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "patch", Resource: "pods"},
	}}
	review, err := p.client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func (p patcher) Tolerate(ctx context.Context, pod *quotaguard.Pod, taint corev1.Taint) error {
	pods := p.client.CoreV1().Pods(pod.Namespace)
	add := func(step operation) error {
		patch := jsonPatch(operation{"test", "/metadata/uid", pod.UID}, step)
		_, err := pods.Patch(ctx, pod.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
		return err
	}
	toleration := nodegroup.ReservationToleration(taint)
	err := add(operation{"add", "/spec/tolerations/-", toleration})
	if apierrors.IsInvalid(err) {
		// The pod may have no tolerations to append to. If it has some, the API server refuses to replace them.
		return add(operation{"add", "/spec/tolerations", []corev1.Toleration{toleration}})
	}
	return err
}

func (p patcher) RemoveTaint(ctx context.Context, node *corev1.Node, key string) error {
	index := slices.IndexFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == key })
	path := fmt.Sprint("/spec/taints/", index)
	patch := jsonPatch(operation{"test", path + "/key", key}, operation{Op: "remove", Path: path})
	_, err := p.client.CoreV1().Nodes().Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	// The patch's test fails if the cached taints are stale. The next round tries again with the new ones.
	if apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return err
}
