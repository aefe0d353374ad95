package provider

import (
	"maps"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

func newProvider(t *testing.T, group, manifests string) (*statetest.Cluster, *Provider, *state.Group) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9, bootTime: 1m, "+group))
	p := New(Config{State: c.State, Timeline: c.Timeline, Record: c.Record})
	c.Apply(manifests)
	return c, p, c.Group("g")
}

func addPending(c *statetest.Cluster, class *state.PodClass, count int) {
	for range count {
		c.MarkPending(c.AddPodOf(class))
	}
}

func TestAGrantKeepsToTheQuotaAndItsNodesBoot(t *testing.T) {
	c, p, g := newProvider(t, "tenant: {namespace: a}", testjobs.Quota("a", 20))
	p.Refresh(p.FullSnapshot())
	testcheck.Equal(t, "the published maximum", 2, p.MaxSize(g))
	testcheck.Equal(t, "the rule that limits it", quotaguard.Ceiling, p.Limit(g).Rule)
	testfiles.WantError(t, p.Grant(g, 3, p.FullSnapshot()), "2 would fit")
	testcheck.Equal(t, "recorded refusals", 1, len(statetest.Recorded[recorder.Refused](c)))

	testcheck.NoError(t, p.Grant(g, 2, p.FullSnapshot()))
	c.DeleteNode(state.OldestFirst(maps.Keys(g.Nodes))[0])
	c.Sleep(time.Minute-time.Second, nil)
	testcheck.Equal(t, "Nodes before the boot time", 0, len(c.RegisteredNodes()))
	c.Sleep(time.Second, nil)
	testcheck.Equal(t, "Nodes after it, without the deleted one", 1, len(c.RegisteredNodes()))
}

func TestANodeThatIsGrantedInAStockOutNeverRegisters(t *testing.T) {
	c, p, g := newProvider(t, "", "")
	p.StockOut(g, c.Timeline.Now().Add(time.Second))
	testcheck.NoError(t, p.Grant(g, 1, p.FullSnapshot()))
	c.Sleep(time.Second, nil)
	testcheck.NoError(t, p.Grant(g, 1, p.FullSnapshot()))
	c.Sleep(time.Hour, nil)
	instances := Instances(g.Nodes)
	testcheck.Equal(t, "failures", []bool{true, false}, []bool{
		instances[0].Failure != nil, instances[1].Failure != nil,
	})
	testcheck.Equal(t, "Nodes", 1, len(c.RegisteredNodes()))
}

func TestAPartialSnapshotGivesTheHeadroomOfAFullOne(t *testing.T) {
	c, p, g := newProvider(t, "", testjobs.Quota("a", 24)+testjobs.Quota("b", 99))
	class := c.Class("a", 8, "")
	c.Bind(c.AddPodOf(class), c.AddNode("g"))
	addPending(c, class, 5)
	partial := p.PartialSnapshot([]*state.Group{g}, []*state.PodClass{class})
	testcheck.Equal(t, "pods, listed nodes and unlisted nodes",
		[3]int{5, 0, 1}, [3]int{len(partial.Pods), len(partial.Groups[0].Instances), partial.Groups[0].Unlisted})
	for name, s := range map[string]*quotaguard.Snapshot{"partial": partial, "full": p.FullSnapshot()} {
		testcheck.Equal(t, name, 2, quotaguard.Evaluate(s).Groups[0].Headroom)
	}
}

func TestANodeIsReservedAgainstPodsOverTheirQuota(t *testing.T) {
	c, p, g := newProvider(t, "", testjobs.Quota("a", 8)+testjobs.Quota("b", 0))
	addPending(c, c.Class("a", 8, ""), 1)
	addPending(c, c.Class("b", 8, ""), 1)
	testcheck.NoError(t, p.Grant(g, 1, p.FullSnapshot()))
	testcheck.Equal(t, "contested", true, p.IsContested())
	c.Sleep(time.Minute, p.UpdateReservations)
	n, pods := c.RegisteredNodes()[0], c.Pods()
	testcheck.Equal(t, "which pods tolerate the node",
		[]bool{true, false}, []bool{
			pods[0].Class.Matcher.Tolerates(n.Object), pods[1].Class.Matcher.Tolerates(n.Object),
		})
	c.Sleep(nodegroup.ReservationTime, p.UpdateReservations)
	testcheck.Equal(t, "taints once the reservation has ended", 0, len(n.Object.Spec.Taints))
}
