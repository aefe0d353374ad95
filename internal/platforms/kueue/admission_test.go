package kueue

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

var start = time.Unix(1_000_000, 0)

// newScheduler returns the scheduler for a manifest, whose problems show in the decisions. configure may be nil.
func newScheduler(t *testing.T, manifest string, configure func(*Configuration)) *Scheduler {
	t.Helper()
	objects, set, _ := build(t, manifest)
	objects.Configuration = DefaultConfiguration()
	if configure != nil {
		configure(objects.Configuration)
	}
	team := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", Labels: map[string]string{"tier": "gold"}}}
	return NewScheduler(NewAdmission(objects, set, []*corev1.Namespace{team}, dra.Objects{}), SchedulerOptions{})
}

// job returns a member with one pod, submitted to a LocalQueue of the namespace team.
func job(queue, cpu string, changes ...func(*Member)) Member {
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: requests}}
	m := Member{
		Meta:     &metav1.ObjectMeta{Namespace: "team", Labels: map[string]string{queues.QueueLabel: queue}},
		Template: &corev1.PodTemplateSpec{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		Count:    1,
	}
	for _, change := range changes {
		change(&m)
	}
	return m
}

func withClass(name string) func(*Member) {
	return func(m *Member) { m.Meta.Labels[PriorityClassLabel] = name }
}

func onPool(pool string) func(*Member) {
	return func(m *Member) { m.Template.Spec.NodeSelector = map[string]string{"pool": pool} }
}

func inPodGroup(size int) func(*Member) {
	return func(m *Member) { JoinPodGroup(m.Meta, nil, "group", "", size) }
}

// submit gives members to a scheduler, and lets it decide at the given time.
func submit(s *Scheduler, now time.Time, members ...Member) ([]Outcome, Changes) {
	lastSerial += uint64(len(members))
	outcomes := s.Submit(members, lastSerial-uint64(len(members)))
	return outcomes, s.Schedule(now)
}

// lastSerial keeps the serial numbers of all tests apart.
var lastSerial uint64

// describe returns "QUEUE: FLAVOR" for each admitted outcome, and the reason for each other.
func describe(s *Scheduler, outcomes []Outcome) (texts []string) {
	for _, o := range outcomes {
		if o.Queue == nil {
			texts = append(texts, s.WhyWaiting(o.Workload))
			continue
		}
		texts = append(texts, o.Queue.Object.Name+": "+o.PodSets[o.podSet].flavors[0].Name)
	}
	return texts
}

func TestAdmission(t *testing.T) {
	const (
		inCohort = "cohortName: all"
		strict   = "queueingStrategy: StrictFIFO"
		admitted = "a: reserved"
	)
	needs := func(cpu, rest string) string {
		return "it needs " + cpu + " cpu of flavor reserved, and cluster queue a " + rest
	}
	four := reservedQuota("4")
	twoFlavors := cpuGroup(cpuQuota("reserved", "4"), cpuQuota("spot", "8"))
	lender := openQueue("b", inCohort, four)
	newer := func(m *Member) { m.Meta.CreationTimestamp = metav1.Unix(1000, 0) }
	podPriority := func(m *Member) { m.Template.Spec.Priority = new(int32(5)) }
	withMemory := func(m *Member) {
		m.Template.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse("1Gi")
	}

	for name, c := range map[string]struct {
		manifest string
		// usedByB is the reserved CPU that queue b uses beforehand.
		usedByB string
		members []Member
		want    []string
	}{
		"BestEffortFIFO lets a small workload pass": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "3"), job("a", "2"), job("a", "1")},
			want:     []string{admitted, needs("2", "has 0 free"), admitted},
		},
		"StrictFIFO does not": {
			manifest: openQueue("a", strict, four),
			members:  []Member{job("a", "3"), job("a", "2"), job("a", "1")},
			want: []string{
				admitted, needs("2", "has 1 free"),
				"it is behind a workload that does not fit cluster queue a, which is StrictFIFO",
			},
		},
		"the older workload goes first": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "3", newer), job("a", "3")},
			want:     []string{needs("3", "has 1 free"), admitted},
		},
		"the pods' priority beats age": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "3"), job("a", "3", newer, podPriority)},
			want:     []string{needs("3", "has 1 free"), admitted},
		},
		"a priority class sets the priority": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "3", podPriority), job("a", "3", withClass("high"))},
			want:     []string{needs("3", "has 1 free"), admitted},
		},
		"a resource is not covered": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "1", withMemory)},
			want:     []string{"it requests memory, which cluster queue a does not cover"},
		},
		"a full flavor is skipped": {
			manifest: openQueue("a", twoFlavors),
			members:  []Member{job("a", "3"), job("a", "3")},
			want:     []string{admitted, "a: spot"},
		},
		"a node selector picks the flavor": {
			manifest: openQueue("a", twoFlavors),
			members:  []Member{job("a", "1", onPool("spot")), job("a", "1", onPool("other"))},
			want: []string{
				"a: spot", "no flavor of cpu in cluster queue a suits its node selector, affinity and tolerations",
			},
		},
		"borrowing comes before the next flavor": {
			manifest: openQueue("a", inCohort, twoFlavors) + lender,
			members:  []Member{job("a", "6")},
			want:     []string{admitted},
		},
		"TryNextFlavor avoids borrowing": {
			manifest: openQueue("a", inCohort, twoFlavors, "flavorFungibility: {whenCanBorrow: TryNextFlavor}") +
				lender,
			members: []Member{job("a", "6")},
			want:    []string{"a: spot"},
		},
		"a borrowing limit holds": {
			manifest: openQueue("a", inCohort, reservedQuota("4, borrowingLimit: 1")) + lender,
			members:  []Member{job("a", "6")},
			want:     []string{needs("6", "can never have more than 5")},
		},
		"a workload that does not borrow goes first": {
			manifest: openQueue("a", inCohort, four) + lender,
			members:  []Member{job("a", "6"), job("b", "4")},
			want:     []string{needs("6", "has 4 free"), "b: reserved"},
		},
		"a StrictFIFO head that waits for its own quota stops borrowing": {
			manifest: openQueue("a", inCohort, strict, four) + lender,
			usedByB:  "6",
			members:  []Member{job("a", "4"), job("b", "1")},
			want:     []string{needs("4", "has 2 free"), "a workload of another queue in its cohort is ahead of it"},
		},
		"a reservation ends with its cycle": {
			manifest: openQueue("a", inCohort, four) + lender,
			usedByB:  "6",
			members:  []Member{job("a", "4"), job("b", "1")},
			want:     []string{needs("4", "has 1 free"), "b: reserved"},
		},
		"a pod group is admitted whole or not at all": {
			manifest: openQueue("a", four),
			members:  []Member{job("a", "3", inPodGroup(2)), job("a", "1"), job("a", "3", inPodGroup(2))},
			want: []string{
				needs("6", "can never have more than 4"), admitted, needs("6", "can never have more than 4"),
			},
		},
		"the pod sets of a group may get different flavors": {
			manifest: openQueue("a", twoFlavors),
			members:  []Member{job("a", "3", inPodGroup(2)), job("a", "2", inPodGroup(2))},
			want:     []string{admitted, "a: spot"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScheduler(t, c.manifest, nil)
			if c.usedByB != "" {
				submit(s, start, job("b", c.usedByB))
			}
			outcomes, _ := submit(s, start, c.members...)
			testcheck.Equal(t, "outcomes", c.want, describe(s, outcomes))
		})
	}
}

func TestOnlyAWorkloadsOwnMistakesAreMisconfigured(t *testing.T) {
	four := reservedQuota("4")
	manifest := openQueue("a", four) + openQueue("held", "stopPolicy: HoldAndDrain", four) +
		openQueue("inactive", cpuGroup(cpuQuota("gone", "4"))) +
		localQueue("paused", "clusterQueue: a, stopPolicy: Hold") + localQueue("dangling", "clusterQueue: gone") +
		object("ClusterQueue", "closed", four) + localQueue("closed", "clusterQueue: closed") +
		object("ClusterQueue", "silver", "namespaceSelector: {matchLabels: {tier: silver}}", four) +
		localQueue("silver", "clusterQueue: silver")
	badSize := func(m *Member) { m.Meta.Annotations[PodGroupSize] = "two" }

	for name, c := range map[string]struct {
		member            Member
		wantWhy           string
		wantMisconfigured bool
	}{
		"a missing LocalQueue":   {job("gone", "1"), "LocalQueue team/gone does not exist", true},
		"a missing class":        {job("a", "1", withClass("gone")), `PriorityClass "gone" does not exist`, true},
		"a bad group size":       {job("a", "1", inPodGroup(2), badSize), "pod group group needs a number here", true},
		"an incomplete group":    {job("a", "1", inPodGroup(2)), "pod group group has 1 of its 2 pods", false},
		"a missing ClusterQueue": {job("dangling", "1"), `ClusterQueue "gone" does not exist`, false},
		"an inactive queue":      {job("inactive", "1"), `ResourceFlavor "gone" does not exist`, false},
		"a stopped LocalQueue":   {job("paused", "1"), "LocalQueue team/paused: spec.stopPolicy is Hold", false},
		"a stopped ClusterQueue": {job("held", "1"), "ClusterQueue held: spec.stopPolicy is HoldAndDrain", false},
		"no namespace selector":  {job("closed", "1"), "does not select namespace team", false},
		"another namespace":      {job("silver", "1"), "does not select namespace team", false},
		"too little quota":       {job("a", "5"), "can never have more than 4", false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScheduler(t, manifest, nil)
			outcomes, _ := submit(s, start, c.member)
			outcome, why := outcomes[0], s.WhyWaiting(outcomes[0].Workload)
			testcheck.Equal(t, "is admitted", false, outcome.Queue != nil)
			testcheck.Contains(t, "why", why, c.wantWhy)
			testcheck.Equal(t, "is misconfigured", c.wantMisconfigured, outcome.IsMisconfigured())
			testcheck.Equal(t, "why names metadata", c.wantMisconfigured, strings.HasPrefix(why, "metadata."))
		})
	}
}

func TestLocalQueueOf(t *testing.T) {
	admission := newScheduler(t, openQueue("default", reservedQuota("4")), nil).admission
	for name, c := range map[string]struct{ namespace, label, want string }{
		"the label names the queue":         {"team", "main", "main"},
		"the namespace has a default queue": {"team", "", "default"},
		"the namespace has none":            {"other", "", ""},
	} {
		got := admission.LocalQueueOf(c.namespace, map[string]string{queues.QueueLabel: c.label})
		testcheck.Equal(t, name, c.want, got)
	}
}

func TestPartialAdmissionTakesTheMostPodsThatFit(t *testing.T) {
	m := job("a", "1")
	m.Count = 10
	m.Meta.Annotations = map[string]string{MinParallelismAnnotation: "3"}
	outcomes, _ := submit(newScheduler(t, openQueue("a", reservedQuota("7")), nil), start, m)
	pods, _ := outcomes[0].Parallelism()
	testcheck.Equal(t, "pods", 7, pods)
}
