package applier

import (
	"context"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/fake"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// newScope returns the scope of the run "this", and a client for three pods: "ours" belongs to that run,
// "theirs" to another, and "plain" to none.
func newScope() (*RunScope, dynamic.ResourceInterface) {
	var existing []runtime.Object
	for name, labels := range map[string]map[string]string{
		"ours": {pods.RunLabel: "this"}, "theirs": {pods.RunLabel: "other"}, "plain": nil,
	} {
		pod := &unstructured.Unstructured{}
		pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
		pod.SetNamespace("team")
		pod.SetName(name)
		pod.SetLabels(labels)
		existing = append(existing, pod)
	}
	scope := &RunScope{
		ID:           "this",
		BelongsToRun: func(_ string, labels map[string]string) bool { return labels[pods.RunLabel] == "this" },
		AddTolerations: func(_ context.Context, _ string, pod *corev1.PodSpec) error {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: "added"})
			return nil
		},
	}
	cluster := fake.NewSimpleDynamicClient(runtime.NewScheme(), existing...)
	return scope, cluster.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace("team")
}

func TestClaim(t *testing.T) {
	for name, wantErr := range map[string]error{
		"new": nil, "ours": nil, "theirs": errForeignObject, "plain": errForeignObject,
	} {
		t.Run(name, func(t *testing.T) {
			scope, client := newScope()
			object := &unstructured.Unstructured{}
			testcheck.NoError(t, object.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Pod",
				"spec": {"containers": [{"name": "c"}], "tolerations": [{"key": "own"}]}}`)))
			object.SetName(name)

			testcheck.Is(t, "claim", wantErr, scope.claim(t.Context(), client, object))
			testcheck.Equal(t, "is tracked", wantErr == nil, len(scope.tracked) == 1)
			if wantErr != nil {
				return
			}
			var pod corev1.Pod
			testcheck.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod))
			testcheck.Equal(t, "run label", "this", pod.Labels[pods.RunLabel])
			testcheck.Equal(t, "tolerations", []corev1.Toleration{{Key: "own"}, {Key: "added"}}, pod.Spec.Tolerations)
		})
	}
}

func TestDeleteTrackedDeletesOnlyTheRunsObjects(t *testing.T) {
	// synctest gives the polling a fake clock.
	synctest.Test(t, func(t *testing.T) {
		scope, client := newScope()
		wantGone := map[string]bool{"ours": true, "never-created": true, "theirs": false, "plain": false}
		for name := range wantGone {
			scope.Track(client, name)
		}
		testcheck.NoError(t, scope.DeleteTracked(t.Context()))
		for name, want := range wantGone {
			_, err := client.Get(t.Context(), name, metav1.GetOptions{})
			testcheck.Equal(t, name+" is gone", want, apierrors.IsNotFound(err))
		}
	})
}
