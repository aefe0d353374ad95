package clusterquota

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

var (
	testTime       = time.Unix(1000, 0)
	teamNamespaces = []string{"a", "b"}
)

func newPod(namespace, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
}

// newQuota returns the cluster quota "team", which allows two pods and five Services.
func newQuota(apiVersion string) *quotaguard.Quota {
	return &quotaguard.Quota{
		Object: corev1.ObjectReference{APIVersion: apiVersion, Name: "team"},
		Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
			corev1.ResourcePods: resource.MustParse("2"), corev1.ResourceServices: resource.MustParse("5"),
		}},
	}
}

func newController(cached ...client.Object) *Controller {
	return New(framework.Env{
		Client: fake.NewClientBuilder().WithObjects(cached...).Build(),
		Clock:  clocktesting.NewFakeClock(testTime),
	}, nil)
}

func TestCheckFits(t *testing.T) {
	finished := newPod("b", "second")
	finished.Status.Phase = corev1.PodSucceeded
	admittedAgo := func(pod *corev1.Pod, age time.Duration) *admittedObject {
		return &admittedObject{Object: pod, at: testTime.Add(-age)}
	}
	// In every case, the cache also has the pod a/first, so there is room for one more.
	for name, tc := range map[string]struct {
		cached   *corev1.Pod
		admitted *admittedObject
		wantFits bool
	}{
		"there is room":                       {wantFits: true},
		"a pod in another namespace counts":   {cached: newPod("b", "second")},
		"a pod outside the quota does not":    {cached: newPod("other", "second"), wantFits: true},
		"a finished pod does not":             {cached: finished, wantFits: true},
		"a pod that is not cached yet counts": {admitted: admittedAgo(newPod("b", "second"), time.Second)},
		"an admitted pod counts only once":    {admitted: admittedAgo(newPod("a", "first"), 0), wantFits: true},
		"an admitted pod outside the quota":   {admitted: admittedAgo(newPod("other", "second"), 0), wantFits: true},
		"an admitted pod that never appeared": {
			admitted: admittedAgo(newPod("b", "second"), admittedTTL+time.Second), wantFits: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			cached := []client.Object{newPod("a", "first")}
			if tc.cached != nil {
				cached = append(cached, tc.cached)
			}
			c := newController(cached...)
			pods := c.kinds["pods"]
			if tc.admitted != nil {
				pods.admitted[tc.admitted.GetUID()] = *tc.admitted
			}
			err := c.checkFits(t.Context(), pods, newQuota(kubeSphere+"/v1alpha2"), teamNamespaces, newPod("a", "new"))
			if tc.wantFits {
				testcheck.NoError(t, err)
			} else {
				testfiles.WantError(t, err, "exceeded quota: team, requested: pods=1, used: pods=2, limited: pods=2")
			}
		})
	}
}

func TestComputeStatus(t *testing.T) {
	for name, tc := range map[string]struct {
		apiVersion string
		wantInline bool
	}{
		"KubeSphere has the figures inline": {kubeSphere + "/v1alpha2", true},
		"OpenShift has them under status":   {"quota.openshift.io/v1", false},
	} {
		t.Run(name, func(t *testing.T) {
			service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "b", Name: "web"}}
			c := newController(newPod("a", "p1"), newPod("a", "p2"), newPod("b", "p3"), newPod("other", "p4"), service)
			status, err := c.computeStatus(t.Context(), newQuota(tc.apiVersion), teamNamespaces)
			testcheck.NoError(t, err)

			services := status.Total.Used[corev1.ResourceServices]
			testcheck.Equal(t, "Services in all", 1, services.Value())
			testcheck.Equal(t, "pods in all", 3, status.Total.Used.Pods().Value())
			pods := map[string]int64{}
			for _, namespace := range status.Namespaces {
				testcheck.Equal(t, "is inline", tc.wantInline, namespace.Status == nil)
				used := namespace.Used
				if namespace.Status != nil {
					used = namespace.Status.Used
				}
				pods[namespace.Namespace] = used.Pods().Value()
			}
			testcheck.Equal(t, "pods by namespace", map[string]int64{"a": 2, "b": 1}, pods)
		})
	}
}
