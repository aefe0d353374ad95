package quotarecount

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/clusterquota"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

func TestAQuietQuotaIsLoweredToWhatTheAPIServerHas(t *testing.T) {
	meta := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "a", Name: name} }
	first, second := &corev1.Pod{ObjectMeta: meta("first")}, &corev1.Pod{ObjectMeta: meta("second")}
	claim := &resourceapi.ResourceClaim{ObjectMeta: meta("gpus")}
	const gpus = "requests.nvidia.com/gpu"
	// In every case the quota counts two of its key, and the cache has one pod.
	for name, tc := range map[string]struct {
		key    corev1.ResourceName
		stored []client.Object
		quiet  time.Duration
		want   string
	}{
		"a pod that was never stored":    {"pods", []client.Object{first}, quietTime, "1"},
		"a creation that may still land": {"pods", []client.Object{first}, quietTime - time.Millisecond, "2"},
		"a cache that lags":              {"pods", []client.Object{first, second}, quietTime, "2"},
		"a volume claim":                 {"persistentvolumeclaims", nil, quietTime, "0"},
		"a kind that is not counted":     {"secrets", nil, quietTime, "2"},
		"GPUs":                           {gpus, nil, quietTime, "0"},
		"GPUs that a claim may have":     {gpus, []client.Object{claim}, quietTime, "2"},
	} {
		t.Run(name, func(t *testing.T) {
			two := corev1.ResourceList{tc.key: resource.MustParse("2")}
			quota := &corev1.ResourceQuota{ObjectMeta: meta("q"), Spec: corev1.ResourceQuotaSpec{Hard: two}}
			quota.Status = corev1.ResourceQuotaStatus{Hard: two, Used: two}
			clock := clocktesting.NewFakeClock(time.Unix(0, 0))
			cache := fake.NewClientBuilder().WithObjects(quota, first.DeepCopy()).WithStatusSubresource(quota).Build()
			env := framework.Env{Client: cache, Clock: clock}
			c := &controller{
				env: env, apiServer: fake.NewClientBuilder().WithObjects(tc.stored...).Build(),
				usage: clusterquota.New(env, nil).UsedIn, seen: map[types.NamespacedName]version{},
			}
			request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(quota)}
			result, err := c.Reconcile(t.Context(), request)
			testcheck.NoError(t, err)
			testcheck.Equal(t, "the first wait", quietTime, result.RequeueAfter)

			clock.Step(tc.quiet)
			_, err = c.Reconcile(t.Context(), request)
			testcheck.NoError(t, err)
			testcheck.NoError(t, cache.Get(t.Context(), request.NamespacedName, quota))
			testcheck.Equal(t, "used", tc.want, new(quota.Status.Used[tc.key]).String())
		})
	}
}
