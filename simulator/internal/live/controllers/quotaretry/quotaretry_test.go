package quotaretry

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/quotalister"
)

func TestAChangedNamespaceIsDueAtDoublingIntervals(t *testing.T) {
	listing := func(raised string) *quotalister.Listing {
		l := &quotalister.Listing{}
		for namespace, pods := range map[string]string{"raised": raised, "same": "1"} {
			l.Quotas = append(l.Quotas, quotaguard.Quota{
				Object: corev1.ObjectReference{Namespace: namespace},
				Spec:   corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse(pods)}},
			})
		}
		return l
	}
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	c := &controller{env: framework.Env{Clock: clock}, changed: map[string]time.Time{}}
	due := c.recordChanges(listing("1"), listing("2"))
	if diff := cmp.Diff([]reconcile.Request{framework.RequestFor("raised")}, due); diff != "" {
		t.Errorf("the namespaces that are due (-want +got):\n%s", diff)
	}
	var got []float64
	for delay := c.nextDelay("raised"); delay > 0; delay = c.nextDelay("raised") {
		clock.Step(delay)
		got = append(got, clock.Since(time.Unix(0, 0)).Seconds())
	}
	if diff := cmp.Diff([]float64{0.4, 0.8, 1.6, 3.2, 6.4, 12.8}, got); diff != "" {
		t.Errorf("seconds after the change (-want +got):\n%s", diff)
	}
}
