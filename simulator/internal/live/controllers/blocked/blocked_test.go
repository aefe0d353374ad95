package blocked

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

type listing struct {
	cache.Cache
	objects client.Reader
}

func (l listing) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return l.objects.List(ctx, list, options...)
}

func TestEveryControllerCanLackPods(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "a", Name: "w"}
	objects := fake.NewClientBuilder().WithObjects(
		&appsv1.ReplicaSet{ObjectMeta: meta}, &corev1.ReplicationController{ObjectMeta: meta},
		&appsv1.StatefulSet{ObjectMeta: meta}, &batchv1.Job{ObjectMeta: meta},
	).Build()
	lacking, err := NewFinder(listing{objects: objects}).List(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	missing := map[string]int{}
	for _, w := range lacking {
		missing[w.Kind] = w.Missing
	}
	want := map[string]int{"ReplicaSet": 1, "ReplicationController": 1, "StatefulSet": 1, "Job": 1}
	testcheck.Equal(t, "missing pods", want, missing)
}
