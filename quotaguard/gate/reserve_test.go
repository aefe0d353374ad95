package gate

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// contested has a new shared node for a/wanted, which a pod over its quota could take.
func contested(t *testing.T, patchErr error) *fixture {
	cluster := fake.New()
	cluster.Fail(fake.PatchPod, patchErr)
	cluster.SetQuota("a", 4)
	cluster.SetQuota("over", 0)
	cluster.SetPod(fake.PendingPod("a", "wanted", 4))
	cluster.SetPod(fake.PendingPod("over", "rival", 4))
	f := start(t, cluster, fake.Group("shared", ""))
	f.refresh()
	f.grant(1)
	testcheck.NoError(t, f.reconcileAll())
	return f
}

// reserved counts the node's taints, and the tolerations of the two pods.
type reserved struct{ Taints, Wanted, Rival int }

func (f *fixture) reserved() reserved {
	testcheck.NoError(f.t, f.reserver.reconcile(f.t.Context()))
	return reserved{
		Taints: len(f.cluster.Nodes()[0].Spec.Taints),
		Wanted: len(f.cluster.Pod("a/wanted").Spec.Tolerations),
		Rival:  len(f.cluster.Pod("over/rival").Spec.Tolerations),
	}
}

func TestANodeIsReservedUntilItsPodIsBound(t *testing.T) {
	f := contested(t, nil)
	for range 2 {
		testcheck.Equal(t, "while the pod is pending", reserved{Taints: 1, Wanted: 1}, f.reserved())
	}
	pod := f.cluster.Pod("a/wanted")
	pod.Spec.NodeName = f.cluster.Nodes()[0].Name
	f.cluster.SetPod(pod)
	testcheck.Equal(t, "once it is bound", reserved{Wanted: 1}, f.reserved())
}

func TestAReservationEndsAfterAShortTimeAndARestart(t *testing.T) {
	before := contested(t, nil)
	f := start(t, before.cluster, before.group())
	f.cluster.Clock.Step(29 * time.Second)
	testcheck.Equal(t, "after 29 s", reserved{Taints: 1, Wanted: 1}, f.reserved())
	f.cluster.Clock.Step(time.Second)
	testcheck.Equal(t, "after 30 s", reserved{Wanted: 1}, f.reserved())
}

func TestNothingIsReservedWithoutThePermissionToPatchPods(t *testing.T) {
	f := contested(t, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no")))
	testcheck.Equal(t, "the reservation", reserved{}, f.reserved())
}
