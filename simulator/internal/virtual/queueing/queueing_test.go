package queueing

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

// fakeSet is a pod set that only counts.
type fakeSet struct {
	wanted   int
	admitted bool
	request  *Request
}

func (s *fakeSet) Wanted() int { return s.wanted }
func (s *fakeSet) OnQueued()   { s.admitted = false }
func (s *fakeSet) OnAdmitted() { s.admitted = true }

type fixture struct {
	*statetest.Cluster
	manager *Manager
}

func newFixture(t *testing.T, queues string) fixture {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	m := NewManager(Config{State: c.State, Clock: c.Timeline, Enabled: true})
	c.Apply(testjobs.Flavor + queues)
	return fixture{c, m}
}

// submit queues pods of one GPU each in a namespace's queue.
func (f fixture) submit(namespace string, pods int) *fakeSet {
	set := &fakeSet{wanted: pods}
	meta := &metav1.ObjectMeta{Labels: map[string]string{queues.QueueLabel: "main"}}
	set.request = f.manager.NewRequest(set, f.Template(namespace, 1, ""), meta)
	f.manager.Submit([]*Request{set.request})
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
		f.manager.Resize(running.request)
		f.manager.Admit()
		testcheck.Equal(t, fmt.Sprint("admitted beside ", left, " pods"), left == 4, waiting.admitted)
	}
}

func TestAnObjectWithoutAQueueNeedsNoRequest(t *testing.T) {
	f := newFixture(t, testjobs.Queue("a", 8, ""))
	request := f.manager.NewRequest(&fakeSet{}, f.Template("a", 1, ""), &metav1.ObjectMeta{})
	testcheck.Equal(t, "no request", true, request == nil)
}
