package blocked

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAJobWhosePodHasJustEndedLacksNone(t *testing.T) {
	ended := &batchv1.UncountedTerminatedPods{Succeeded: []types.UID{"pod"}}
	for name, c := range map[string]struct {
		completions *int32
		status      batchv1.JobStatus
		want        int32
	}{
		"a new Job":                 {new(int32(2)), batchv1.JobStatus{}, 2},
		"a pod that is not counted": {new(int32(2)), batchv1.JobStatus{Active: 1, UncountedTerminatedPods: ended}, 0},
		"one with more to do":       {new(int32(3)), batchv1.JobStatus{Active: 1, UncountedTerminatedPods: ended}, 1},
		"a work queue that is done": {nil, batchv1.JobStatus{Succeeded: 1}, 0},
	} {
		job := &batchv1.Job{Spec: batchv1.JobSpec{Parallelism: new(int32(2)), Completions: c.completions}}
		job.Status = c.status
		testcheck.Equal(t, name, c.want, missingPods(job))
	}
}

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
