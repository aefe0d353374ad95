package kueue

import (
	"net/http"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

func TestHold(t *testing.T) {
	gated := func() *corev1.Pod {
		return &corev1.Pod{Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: queues.KueueGate}}}}
	}
	podOf := func(kind string) *corev1.Pod {
		owners := []metav1.OwnerReference{{Kind: kind, Controller: new(true)}}
		admitted := map[string]string{queues.LocalQueueLabel: "main"}
		return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owners, Labels: admitted}}
	}
	bound := func() *corev1.Pod { return &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}} }
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{queues.QueueLabel: "main"}},
	}
	for name, tc := range map[string]struct {
		object, want runtime.Object
		wantManaged  bool
	}{
		"a Job is suspended": {&batchv1.Job{}, &batchv1.Job{Spec: batchv1.JobSpec{Suspend: new(true)}}, true},
		"a Deployment's pods get the queue": {
			&appsv1.Deployment{}, &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: template}}, true,
		},
		"a StatefulSet's pods get the queue": {
			&appsv1.StatefulSet{}, &appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Template: template}}, true,
		},
		"a pod is gated":                   {&corev1.Pod{}, gated(), true},
		"a pod is gated only once":         {gated(), gated(), true},
		"an admitted Job's pod is ignored": {podOf("Job"), podOf("Job"), false},
		"a DaemonSet's pod is ignored":     {podOf("DaemonSet"), podOf("DaemonSet"), false},
		"a bound pod is ignored":           {bound(), bound(), false},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "is managed", tc.wantManaged, hold(tc.object, "main"))
			testcheck.Equal(t, "object", tc.want, tc.object)
		})
	}
}

func handle(t *testing.T, object string) admission.Response {
	t.Helper()
	c := &Controller{
		env: framework.Env{Clock: clocktesting.NewFakeClock(time.Unix(0, 42)), Client: fake.NewFakeClient()},
	}
	c.config = kueue.DefaultConfiguration()
	var request admission.Request
	request.Object.Raw = []byte(object)
	return c.Handle(t.Context(), request)
}

func TestHandleSuspendsAndStampsAQueuedJob(t *testing.T) {
	response := handle(t, `{"apiVersion": "batch/v1", "kind": "Job", "spec": {},
		"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "main"}}}`)
	testcheck.Equal(t, "allowed", true, response.Allowed)
	patches := ""
	for _, patch := range response.Patches {
		patches += patch.Json() + "\n"
	}
	testcheck.Contains(t, "patches", patches, `"path":"/spec/suspend","value":true`, `{"quotamark/submitted":"42"}`)
}

func TestHandleRejectsWhatItCannotDecode(t *testing.T) {
	response := handle(t, `{"kind":`)
	testcheck.Equal(t, "allowed", false, response.Allowed)
	testcheck.Equal(t, "status code", int32(http.StatusBadRequest), response.Result.Code)
}
