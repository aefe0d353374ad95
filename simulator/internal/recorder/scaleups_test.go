package recorder

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestAScaleUpLastsFromTheUnschedulableConditionToTheGrant(t *testing.T) {
	unschedulable := pod("p", corev1.PodPending)
	unschedulable.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
	boundTo := func(name, node string) PodChanged {
		bound := pod(name, corev1.PodRunning)
		bound.Spec.NodeName = node
		return PodChanged{Pod: bound}
	}
	marked, granted := PodChanged{Pod: unschedulable}, Granted{Group: "g", Nodes: []string{"n"}}
	// The events of a case are 10 s apart.
	for name, tc := range map[string]struct {
		events []Event
		want   *float64
	}{
		"the first mark counts":       {[]Event{marked, marked, granted, boundTo("p", "n")}, new(20.0)},
		"its node was on its way":     {[]Event{granted, marked, boundTo("p", "n")}, new(0.0)},
		"it shares a new node":        {[]Event{marked, granted, boundTo("other", "n"), boundTo("p", "n")}, new(10.0)},
		"it gets room on a used node": {[]Event{granted, boundTo("other", "n"), marked, boundTo("p", "n")}, nil},
		"it gets an older node":       {[]Event{marked, granted, boundTo("p", "old")}, nil},
		"it is never marked":          {[]Event{granted, boundTo("p", "n")}, nil},
		"it is never bound":           {[]Event{marked, granted}, nil},
	} {
		r := newRun(t)
		for i, event := range tc.events {
			r.at(10*(i+1), event)
		}
		result := r.reportAt(100)
		testcheck.Equal(t, name, tc.want, result.AutoscalerStats.P95ScaleUpSeconds)
		testcheck.Equal(t, name+", for the tenant", tc.want, result.Tenants[0].P95ScaleUpSeconds)
	}
}

func TestPodsThatNeverStartAreCounted(t *testing.T) {
	r := newRun(t)
	r.at(1, PodChanged{Pod: pod("waits", corev1.PodPending)}, PodChanged{Pod: pod("runs", corev1.PodRunning)})
	r.at(1, PodChanged{Pod: pod("hollow", corev1.PodPending), Foreign: true})
	r.at(2, PodChanged{Pod: pod("deleted", corev1.PodPending), Gone: true})
	r.reportAt(2)
	result := r.reportAt(3)
	testcheck.Equal(t, "in the run", 2, result.Waits.NeverStarted)
	testcheck.Equal(t, "in the namespace", 2, result.Tenants[0].Waits.NeverStarted)
}
