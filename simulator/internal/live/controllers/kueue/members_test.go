package kueue

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

func TestPodsLeft(t *testing.T) {
	for name, tc := range map[string]struct {
		parallelism, completions *int32
		succeeded                int32
		want                     int
	}{
		"the default parallelism": {nil, nil, 0, 1},
		"no completions":          {new(int32(4)), nil, 3, 4},
		"far from the end":        {new(int32(4)), new(int32(10)), 3, 4},
		"near the end":            {new(int32(4)), new(int32(10)), 8, 2},
		"past the end":            {new(int32(4)), new(int32(10)), 11, 0},
	} {
		t.Run(name, func(t *testing.T) {
			job := &batchv1.Job{
				Spec:   batchv1.JobSpec{Parallelism: tc.parallelism, Completions: tc.completions},
				Status: batchv1.JobStatus{Succeeded: tc.succeeded},
			}
			testcheck.Equal(t, "pods", tc.want, podsLeft(job))
		})
	}
}

func TestMembersAreOrderedByTimeThenNameThenNamespace(t *testing.T) {
	submitted := func(namespace, name, at string) client.Object {
		return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Annotations: map[string]string{submittedAnnotation: at},
		}}
	}
	members := []client.Object{
		submitted("x", "b", "2"), submitted("z", "a", "2"), submitted("y", "a", "2"), submitted("z", "c", "1"),
	}
	slices.SortFunc(members, compareSubmission)
	var got []string
	for _, m := range members {
		got = append(got, m.GetNamespace()+"/"+m.GetName())
	}
	testcheck.Equal(t, "order", []string{"z/c", "y/a", "z/a", "x/b"}, got)
}

func TestListCandidates(t *testing.T) {
	queued := metav1.ObjectMeta{Namespace: "team", Name: "m", Labels: map[string]string{queues.QueueLabel: "main"}}
	foreign := metav1.ObjectMeta{Namespace: "other", Name: "m", Labels: queued.Labels}
	gated := corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: queues.KueueGate}}}
	complete := batchv1.JobStatus{
		Conditions: []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}},
	}
	for name, tc := range map[string]struct {
		object client.Object
		// wantHeld holds isHeld of each member.
		wantHeld []bool
	}{
		"a suspended Job": {&batchv1.Job{ObjectMeta: queued, Spec: batchv1.JobSpec{Suspend: new(true)}}, []bool{true}},
		"a running Job":   {&batchv1.Job{ObjectMeta: queued}, []bool{false}},
		"a complete Job":  {&batchv1.Job{ObjectMeta: queued, Status: complete}, nil},
		"a foreign Job":   {&batchv1.Job{ObjectMeta: foreign}, nil},
		"a gated pod":     {&corev1.Pod{ObjectMeta: queued, Spec: gated}, []bool{true}},
		"a released pod":  {&corev1.Pod{ObjectMeta: queued}, []bool{false}},
		"a failed pod":    {&corev1.Pod{ObjectMeta: queued, Status: corev1.PodStatus{Phase: corev1.PodFailed}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := &Controller{env: framework.Env{
				Client:       fake.NewClientBuilder().WithObjects(tc.object).Build(),
				BelongsToRun: func(namespace string, _ map[string]string) bool { return namespace == "team" },
			}}
			members, _, err := c.listCandidates(t.Context())
			testcheck.NoError(t, err)
			var held []bool
			for _, m := range members {
				held = append(held, isHeld(m))
			}
			testcheck.Equal(t, "isHeld of the members", tc.wantHeld, held)
		})
	}
}
