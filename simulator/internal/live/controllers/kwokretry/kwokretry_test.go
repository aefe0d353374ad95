package kwokretry

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup/kwok"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

func TestOnlyAnUnstartedPodOnAKWOKNodeIsTouched(t *testing.T) {
	for name, tc := range map[string]struct {
		namespace, node string
		phase           corev1.PodPhase
		want            bool
	}{
		"missed by KWOK":       {"run", "kwok", corev1.PodPending, true},
		"running":              {"run", "kwok", corev1.PodRunning, false},
		"not bound":            {"run", "", corev1.PodPending, false},
		"on a hollow kubelet":  {"run", "hollow", corev1.PodPending, false},
		"on a deleted node":    {"run", "gone", corev1.PodPending, false},
		"not one of the run's": {"other", "kwok", corev1.PodPending, false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: tc.namespace, Name: "p"}}
		pod.Spec.NodeName = tc.node
		pod.Status.Phase = tc.phase
		managed := map[string]string{kwok.Annotation: kwok.AnnotationValue}
		env := framework.Env{
			Client: fake.NewClientBuilder().WithObjects(pod,
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "kwok", Annotations: managed}},
				&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "hollow"}}).Build(),
			Clock:        clocktesting.NewFakeClock(time.Unix(0, 0)),
			BelongsToRun: func(namespace string, _ map[string]string) bool { return namespace == "run" },
		}
		key := client.ObjectKeyFromObject(pod)
		_, err := controller{env}.Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		testcheck.NoError(t, err)
		testcheck.NoError(t, env.Client.Get(t.Context(), key, pod))
		testcheck.Equal(t, name, tc.want, len(pod.Annotations) > 0)
	}
}
