package queues

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func newPod(scheduler string, podLabels, annotations map[string]string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Labels: podLabels, Annotations: annotations},
		Spec:       corev1.PodSpec{SchedulerName: scheduler},
	}
}

func TestSubmissionOf(t *testing.T) {
	type pairs = map[string]string
	for name, c := range map[string]struct {
		pod  *corev1.Pod
		want Submission
	}{
		"an ordinary pod":    {newPod("", nil, nil), Submission{}},
		"submitted to Kueue": {newPod("", pairs{QueueLabel: "main"}, nil), Submission{LocalQueue: "main"}},
		"admitted by Kueue": {
			newPod("", pairs{QueueLabel: "old", LocalQueueLabel: "new", ClusterQueueLabel: "q", PodSetLabel: "x"}, nil),
			Submission{ClusterQueue: "q", LocalQueue: "new"},
		},
		"admitted by an older Kueue": {newPod("", pairs{PodSetLabel: "x"}, nil), Submission{HasUnknownQueue: true}},
		"Volcano's default queue": {
			newPod(VolcanoScheduler, nil, nil), Submission{Volcano: Membership{Queue: "default"}},
		},
		"a pod of a Volcano Job": {
			newPod(VolcanoScheduler, pairs{VolcanoJobQueue: "q"}, pairs{VolcanoPodGroupAnnotation: "group"}),
			Submission{Volcano: Membership{PodGroup: "group", Queue: "q"}},
		},
		"KAI's default queue": {newPod(KAIScheduler, nil, nil), Submission{KAI: Membership{Queue: "default-queue"}}},
	} {
		if got := SubmissionOf(c.pod); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAwaitsKueue(t *testing.T) {
	for gate, want := range map[string]bool{KueueGate: true, "example.com/other": false} {
		spec := &corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: gate}}}
		testcheck.Equal(t, gate, want, AwaitsKueue(spec))
	}
}

func TestKAIGPUs(t *testing.T) {
	type pairs = map[string]string
	twoGPUs := resources.Amounts{"nvidia.com/gpu": 2, cpu: 500}
	for name, c := range map[string]struct {
		scheduler   string
		annotations pairs
		requests    resources.Amounts
		want        int64
	}{
		"a pod of another scheduler":       {"", nil, twoGPUs, 0},
		"whole GPUs":                       {KAIScheduler, nil, twoGPUs, 2000},
		"a MIG instance counts its slices": {KAIScheduler, nil, resources.Amounts{"nvidia.com/mig-3g.20gb": 1}, 3000},
		"a fraction is rounded":            {KAIScheduler, pairs{KAIFractionAnnotation: "0.333"}, nil, 330},
		"a fraction above 1 is ignored":    {KAIScheduler, pairs{KAIFractionAnnotation: "1.5"}, twoGPUs, 2000},
		"memory counts as a hundredth":     {KAIScheduler, pairs{KAIMemoryAnnotation: "4096"}, nil, 10},
		"a fraction of several GPUs": {
			KAIScheduler, pairs{KAIFractionAnnotation: "0.5", KAIFractionDevicesAnnotation: "3"}, nil, 1500,
		},
	} {
		testcheck.Equal(t, name, c.want, SubmissionOf(newPod(c.scheduler, nil, c.annotations)).KAIGPUs(c.requests))
	}
}

func TestKAIClaimedGPUsCountsOnlyGPUClasses(t *testing.T) {
	charge := resources.Amounts{
		"gpu.nvidia.com.deviceclass.resource.k8s.io/devices":  2,
		"nic.example.com.deviceclass.resource.k8s.io/devices": 5,
		"nvidia.com/gpu": 2,
	}
	testcheck.Equal(t, "thousandths of a GPU", int64(2000), KAIClaimedGPUs(charge))
}

func TestCoveringAndWhyUnqueued(t *testing.T) {
	kueue := newQueue(ClusterQueue, "kueue")
	batch := newQueue(VolcanoQueue, "batch")
	closed := newQueue(VolcanoQueue, "closed")
	closed.Closed = "it is closed"
	set := setOf(kueue, batch, closed, newQueue(KAIQueue, "kai"))
	set.Route(Name{Kind: LocalQueue, Namespace: "team", Name: "main"}, kueue)
	set.Route(Name{Kind: LocalQueue, Namespace: "other", Name: "foreign"}, kueue)
	set.Route(Name{Kind: Volcano.PodGroupKind, Namespace: "team", Name: "group"}, batch)
	set.Route(Name{Kind: Volcano.PodGroupKind, Namespace: "team", Name: "orphan"}, nil)

	for name, c := range map[string]struct {
		by         Submission
		wantQueues []string
		wantWhy    string
		wantFatal  bool
	}{
		"no queue":                       {},
		"a ClusterQueue":                 {by: Submission{ClusterQueue: "kueue"}, wantQueues: []string{"kueue"}},
		"another namespace's LocalQueue": {by: Submission{LocalQueue: "foreign"}},
		"a LocalQueue and a KAI queue": {
			by: Submission{LocalQueue: "main", KAI: Membership{Queue: "kai"}}, wantQueues: []string{"kueue", "kai"},
		},
		"the PodGroup's queue takes precedence": {
			by: Submission{Volcano: Membership{PodGroup: "group", Queue: "closed"}}, wantQueues: []string{"batch"},
		},
		"a missing ClusterQueue is not fatal": {
			by:      Submission{ClusterQueue: "gone"},
			wantWhy: `metadata.labels[kueue.x-k8s.io/cluster-queue-name]: ClusterQueue "gone" does not exist`,
		},
		"a closed queue": {
			by:         Submission{Volcano: Membership{Queue: "closed"}},
			wantQueues: []string{"closed"}, wantWhy: "it is closed", wantFatal: true,
		},
		"a PodGroup with a missing queue": {
			by:      Submission{Volcano: Membership{PodGroup: "orphan"}},
			wantWhy: "spec.queue of PodGroup orphan names a Queue that does not exist", wantFatal: true,
		},
		"a missing KAI queue": {
			by:      Submission{KAI: Membership{Queue: "gone"}},
			wantWhy: `metadata.labels[kai.scheduler/queue]: Queue "gone" does not exist`, wantFatal: true,
		},
		"KAI's default queue is not known": {
			by:      Submission{KAI: Membership{Queue: KAIDefaultQueue}},
			wantWhy: `metadata.labels[kai.scheduler/queue]: Queue "default-queue" is not known, so no Queue is charged`,
		},
		"Volcano's default queue is assumed": {by: Submission{Volcano: Membership{Queue: DefaultQueue}}},
		"an unknown PodGroup": {
			by:      Submission{KAI: Membership{PodGroup: "late"}},
			wantWhy: `metadata.annotations[pod-group-name]: PodGroup "late" is not known, so no Queue is charged`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "covering queues", c.wantQueues, namesOf(set.Covering("team", c.by)))
			why, isFatal := set.WhyUnqueued("team", c.by)
			testcheck.Equal(t, "why", c.wantWhy, why)
			testcheck.Equal(t, "is fatal", c.wantFatal, isFatal)
		})
	}
}

func TestGangOf(t *testing.T) {
	gang := &Gang{Name: "group", MinMember: 4}
	set := &Set{}
	set.AddGang(Name{Kind: KAI.PodGroupKind, Namespace: "team", Name: "group"}, gang)
	for name, c := range map[string]struct {
		namespace string
		by        Submission
		want      *Gang
	}{
		"a member":          {"team", Submission{KAI: Membership{PodGroup: "group"}}, gang},
		"another namespace": {"other", Submission{KAI: Membership{PodGroup: "group"}}, nil},
		"another scheduler": {"team", Submission{Volcano: Membership{PodGroup: "group"}}, nil},
	} {
		testcheck.Equal(t, name, c.want, set.GangOf(c.namespace, c.by))
	}
}
