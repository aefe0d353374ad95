package scanner

import (
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/provider"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

type fixture struct {
	*statetest.Cluster
	scanner *Scanner
}

func newFixture(t *testing.T, group, manifests string) fixture {
	c := statetest.New(t, statetest.Group("g", group))
	settings, _, err := autoscaler.ParseFlags(false, []string{"--scan-interval=10s", "--scale-down-unneeded-time=1m"})
	testcheck.NoError(t, err)
	s := New(Config{
		State:       c.State,
		Timeline:    c.Timeline,
		Provider:    provider.New(provider.Config{State: c.State, Timeline: c.Timeline, Record: c.Record}),
		Settings:    settings,
		Record:      c.Record,
		CorrectWait: func(wait quotaguard.Wait) quotaguard.Wait { return wait },
	})
	c.Apply(manifests)
	s.Scan()
	return fixture{c, s}
}

func (f fixture) sleep(d time.Duration) { f.Sleep(d, f.scanner.EndInstant) }

func TestPendingPodsGetNodesAtTheNextTickOrElseAReason(t *testing.T) {
	for name, test := range map[string]struct {
		group, manifests string
		gpus, wantNodes  int
		wantReason       quotaguard.Reason
	}{
		"a node for each": {"maxSize: 9", "", 8, 2, quotaguard.NodeOnItsWay},
		"up to maxSize":   {"maxSize: 1", "", 8, 1, quotaguard.AtMaxSize},
		"up to the quota": {
			"maxSize: 9, tenant: {namespace: a}", testjobs.Quota("a", 12), 6, 1, quotaguard.QuotaCeiling,
		},
		"none if none helps": {"maxSize: 9", "", 9, 0, quotaguard.FitsNoGroup},
	} {
		f := newFixture(t, "bootTime: 1h, "+test.group, test.manifests)
		class := f.Class("a", test.gpus, "")
		f.MarkPending(f.AddPodOf(class))
		last := f.AddPodOf(class)
		f.MarkPending(last)
		f.sleep(9 * time.Second)
		testcheck.Equal(t, name+": nodes before the tick", 0, f.NodeCount())
		f.sleep(time.Second)
		testcheck.Equal(t, name+": nodes", test.wantNodes, f.NodeCount())
		testcheck.Equal(t, name+": the last pod's reason", test.wantReason, last.Wait.Reason)
	}
}

func TestAnEmptyNodeIsRemovedAfterItsTimerButNotBelowMinSize(t *testing.T) {
	f := newFixture(t, "minSize: 1, maxSize: 9", "")
	f.AddNode("g")
	f.sleep(70 * time.Second)
	testcheck.Equal(t, "nodes while the timer runs", 2, f.NodeCount())
	f.sleep(10 * time.Second)
	testcheck.Equal(t, "nodes after it", 1, f.NodeCount())
	f.sleep(time.Hour)
	testcheck.Equal(t, "nodes an hour later", 1, f.NodeCount())
}

func TestAnUnderusedNodeIsDrainedIfItsPodFitsElsewhere(t *testing.T) {
	f := newFixture(t, "maxSize: 9", "")
	f.Bind(f.AddPodOf(f.Class("a", 6, "")), f.AddNode("g"))
	small := f.AddPodOf(f.Class("a", 1, ""))
	f.Bind(small, f.AddNode("g"))
	f.sleep(2 * time.Minute)
	testcheck.Equal(t, "nodes", 1, f.NodeCount())
	testcheck.Equal(t, "the small pod is evicted", true, f.Pod(small.UID) == nil)
}

func TestAQuietClusterIsNotScanned(t *testing.T) {
	f := newFixture(t, "minSize: 1, maxSize: 9", "")
	f.sleep(time.Hour)
	instants := 0
	f.Sleep(24*time.Hour, func() { instants++ })
	testcheck.Equal(t, "instants in a day, with its end", 1, instants)
}

func TestNodesAreRemovedInTheOrderInWhichTheyBecameUnneeded(t *testing.T) {
	f := newFixture(t, "maxSize: 9", "")
	older, newer := f.AddNode("g"), f.AddNode("g")
	busy := f.AddPodOf(f.Class("a", 8, ""))
	f.Bind(busy, older)
	f.sleep(30 * time.Second)
	f.DeletePod(busy, state.Succeeded)
	f.sleep(50 * time.Second)
	testcheck.Equal(t, "deleted after 80 s", [2]bool{false, true}, [2]bool{older.IsDeleted, newer.IsDeleted})
	f.sleep(30 * time.Second)
	testcheck.Equal(t, "the other is deleted after 110 s", true, older.IsDeleted)
}

func TestAPodThatHasNoBootingNodeOfItsOwnGetsOne(t *testing.T) {
	f := newFixture(t, "maxSize: 9, bootTime: 1h", "")
	class := f.Class("a", 8, "")
	f.MarkPending(f.AddPodOf(class))
	f.MarkPending(f.AddPodOf(class))
	f.sleep(time.Minute)
	testcheck.Equal(t, "a scan is skipped while each pod has a node", true, f.scanner.needsNoScan(class))
	f.DeleteNode(f.Groups[0].Starting[0])
	f.sleep(10 * time.Second)
	testcheck.Equal(t, "nodes after one has been lost", 2, f.NodeCount())
}
