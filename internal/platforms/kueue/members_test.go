package kueue

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestApplyTo(t *testing.T) {
	s := newScheduler(t, openQueue("a", cpuGroup(cpuQuota("spot", "4"))), nil)
	m := job("a", "1")
	m.Template.Spec.NodeSelector = map[string]string{"disk": "ssd"}
	m.Template.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: queues.KueueGate}, {Name: "other"}}
	outcomes, _ := submit(s, start, m)
	outcomes[0].ApplyTo(m.Meta, &m.Template.Spec)

	wantLabels := map[string]string{queues.QueueLabel: "a", queues.LocalQueueLabel: "a", queues.ClusterQueueLabel: "a"}
	testcheck.Equal(t, "labels", wantLabels, m.Meta.Labels)
	testcheck.Equal(t, "node selector", map[string]string{"disk": "ssd", "pool": "spot"}, m.Template.Spec.NodeSelector)
	testcheck.Equal(t, "tolerations", []corev1.Toleration{{Key: "spot"}}, m.Template.Spec.Tolerations)
	testcheck.Equal(t, "gates", []corev1.PodSchedulingGate{{Name: "other"}}, m.Template.Spec.SchedulingGates)
}

func TestKeyTellsFlavorsApart(t *testing.T) {
	s := newScheduler(t, openQueue("a", cpuGroup(cpuQuota("reserved", "4"), cpuQuota("spot", "4"))), nil)
	outcomes, _ := submit(s, start, job("a", "1"), job("a", "2"), job("a", "3"))
	testcheck.Equal(t, "equal for the same flavor", true, outcomes[0].Key() == outcomes[1].Key())
	testcheck.Equal(t, "equal for another flavor", false, outcomes[0].Key() == outcomes[2].Key())
}

func TestReclaimedPodsFreeTheirQuota(t *testing.T) {
	const group = "resourceGroups: [{coveredResources: [cpu, pods], flavors: [{name: reserved, " +
		"resources: [{name: cpu, nominalQuota: 8}, {name: pods, nominalQuota: 10}]}]}]"
	reservedPods := queues.FlavorResource{Flavor: "reserved", Resource: corev1.ResourcePods}
	for name, c := range map[string]struct {
		count             int
		wantCPU, wantPods int64
	}{
		"admission charges all three pods": {0, 6000, 3},
		"two pods are released":            {2, 2000, 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScheduler(t, openQueue("a", group), nil)
			m := job("a", "2")
			m.Count = 3
			outcomes, _ := submit(s, start, m)
			s.Reclaim(outcomes[0], c.count)
			testcheck.Equal(t, "millicores", c.wantCPU, s.usage.Used(outcomes[0].Queue, reservedCPU))
			testcheck.Equal(t, "pods", c.wantPods, s.usage.Used(outcomes[0].Queue, reservedPods))
		})
	}
}

func TestClaimed(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "team", Name: "two-gpus"}
	spec := *dra.SpecFor("gpu", 2)
	admission := NewAdmission(&Objects{}, &queues.Set{}, nil, dra.Objects{
		Claims: []*resourceapi.ResourceClaim{{ObjectMeta: meta, Spec: spec}},
		Templates: []*resourceapi.ResourceClaimTemplate{
			{ObjectMeta: meta, Spec: resourceapi.ResourceClaimTemplateSpec{Spec: spec}},
		},
	})
	for name, c := range map[string]struct {
		ref  dra.Ref
		want resources.Amounts
	}{
		"a template": {
			dra.Ref{Template: "two-gpus"}, resources.Amounts{dra.ClaimCount: 1, dra.Resource("gpu"): 2},
		},
		"a claim that pods can share": {dra.Ref{Claim: "two-gpus"}, nil},
		"a missing template":          {dra.Ref{Template: "gone"}, nil},
	} {
		testcheck.Equal(t, name, c.want, admission.Claimed("team", []dra.Ref{c.ref}))
	}
}

func TestJoinPodGroupCopiesOnlyKueuesLabels(t *testing.T) {
	var meta metav1.ObjectMeta
	JoinPodGroup(&meta, map[string]string{queues.QueueLabel: "a", PriorityClassLabel: "high", "app": "x"},
		"group", "w", 3)
	wantLabels := map[string]string{queues.QueueLabel: "a", PriorityClassLabel: "high", PodGroupLabel: "group"}
	testcheck.Equal(t, "labels", wantLabels, meta.Labels)
	testcheck.Equal(t, "annotations", map[string]string{PodGroupSize: "3", RoleAnnotation: "w"}, meta.Annotations)
}

func TestUsageOf(t *testing.T) {
	want := queues.PodUsage{
		Requests:     resources.Amounts{corev1.ResourceCPU: 1500, corev1.ResourcePods: 1},
		NodeSelector: map[string]string{"pool": "spot"},
	}
	testcheck.Equal(t, "usage", want, UsageOf(&job("a", "1500m", onPool("spot")).Template.Spec))
}
