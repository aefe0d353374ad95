package kueuemanager

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// fakeSet is a pod set that only counts.
type fakeSet struct {
	wanted   int
	admitted bool
	request  *queueing.Request
	template *corev1.PodTemplateSpec
	isReady  bool
}

func (s *fakeSet) Requested() int                    { return s.wanted }
func (s *fakeSet) Template() *corev1.PodTemplateSpec { return s.template }
func (s *fakeSet) IsReady() bool                     { return s.isReady }
func (s *fakeSet) OnEvicted(kueue.Eviction)          { s.admitted = false }
func (s *fakeSet) OnQueued()                         { s.admitted = false }
func (s *fakeSet) OnAdmitted()                       { s.admitted = true }

type fixture struct {
	*statetest.Cluster
	manager *Manager
}

func newFixture(t *testing.T, queues string) fixture {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	m := NewManager(Config{State: c.State, Timeline: c.Timeline, Enabled: true})
	c.Apply(testjobs.Flavor + queues)
	return fixture{c, m}
}

// submit queues pods of one GPU each in a namespace's queue.
func (f fixture) submit(namespace string, pods int) *fakeSet {
	set := &fakeSet{wanted: pods, template: f.ForKueue(f.Template(namespace, 1, ""))}
	meta := &metav1.ObjectMeta{Labels: map[string]string{queues.QueueLabel: "main"}}
	set.request = queueing.NewRequest(set, namespace, meta)
	f.manager.Submit([]*queueing.Request{set.request})
	return set
}

func TestWhichWorkloadsAreAdmitted(t *testing.T) {
	for name, test := range map[string]struct {
		queues string
		sizes  []int
		want   []bool
	}{
		"a small one passes a large one": {testjobs.Queue("a", 8, ""), []int{4, 8, 4}, []bool{true, false, true}},
		"but not under StrictFIFO": {
			testjobs.Queue("a", 8, "queueingStrategy: StrictFIFO"), []int{4, 8, 4}, []bool{true, false, false},
		},
		"a queue borrows from its cohort": {
			testjobs.Queue("a", 8, "cohortName: x") + testjobs.Queue("b", 4, "cohortName: x"),
			[]int{8, 4, 1}, []bool{true, true, false},
		},
		"none without a LocalQueue": {testjobs.Queue("b", 8, ""), []int{1}, []bool{false}},
	} {
		f := newFixture(t, test.queues)
		var sets []*fakeSet
		for _, size := range test.sizes {
			sets = append(sets, f.submit("a", size))
		}
		f.manager.Admit()
		var admitted []bool
		for _, set := range sets {
			admitted = append(admitted, set.admitted)
		}
		testcheck.Equal(t, name, test.want, admitted)
	}
}

func TestAWorkloadWaitsUntilEnoughPodsHaveEnded(t *testing.T) {
	f := newFixture(t, testjobs.Queue("a", 8, ""))
	running, waiting := f.submit("a", 8), f.submit("a", 4)
	f.manager.Admit()
	testcheck.Contains(t, "why it waits", f.manager.WhyWaiting(waiting.request),
		"it needs 4 nvidia.com/gpu", "has 0 free")
	testcheck.Equal(t, "work while nothing changes", false, f.manager.HasWork())
	for _, left := range []int{5, 4} {
		running.wanted = left
		f.manager.Update(running.request)
		f.manager.Admit()
		testcheck.Equal(t, fmt.Sprint("admitted beside ", left, " pods"), left == 4, waiting.admitted)
	}
}

func TestTheEngineStopsWhenAWorkloadTimesOut(t *testing.T) {
	f := newFixture(t, testjobs.Queue("a", 8, ""))
	stuck, next := f.submit("a", 8), f.submit("a", 8)
	f.manager.Admit()
	f.manager.EndInstant()
	f.Timeline.Advance(timeline.Epoch.Add(time.Hour))
	testcheck.Equal(t, "time of the next event", 30*time.Minute, f.Timeline.Elapsed())
	f.manager.Admit()
	testcheck.Equal(t, "admitted", [2]bool{false, true}, [2]bool{stuck.admitted, next.admitted})
}

func TestAnObjectWithoutAQueueIsNotManaged(t *testing.T) {
	f := newFixture(t, testjobs.Queue("a", 8, ""))
	testcheck.Equal(t, "is managed", false, f.manager.Manages(f.Namespace("a"), nil))
}
