package gate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// fixture is a started Gate. Nothing runs in the background: a test calls reconcileAll for the leader's work.
type fixture struct {
	*Gate
	t       *testing.T
	cluster *fake.Cluster
}

func start(t *testing.T, cluster *fake.Cluster, groups ...*nodegroup.Spec) *fixture {
	return startWith(t, cluster, Config{Groups: groups, Backends: cluster.Backends()})
}

func startWith(t *testing.T, cluster *fake.Cluster, config Config) *fixture {
	t.Helper()
	config.Access = cluster.Access()
	g, err := New(config)
	testcheck.NoError(t, err)
	testcheck.NoError(t, g.Start(t.Context()))
	return &fixture{g, t, cluster}
}

// tenant has a quota of 20 cores, and a group whose nodes have 4.
func tenant(t *testing.T) *fixture {
	cluster := fake.New()
	cluster.SetQuota("a", 20)
	return start(t, cluster, fake.Group("g", "a"))
}

func (f *fixture) group() *nodegroup.Spec { return f.Groups()[0] }

func (f *fixture) grant(count int) {
	f.t.Helper()
	testcheck.NoError(f.t, f.Grant(f.t.Context(), f.group(), count))
}

// wantFit asks for too many nodes, to learn how many would be granted.
func (f *fixture) wantFit(want int, rule quotaguard.Rule) {
	f.t.Helper()
	err := f.Grant(f.t.Context(), f.group(), want+1)
	refusal, ok := errors.AsType[*quotaguard.RefusalError](err)
	if !ok || refusal.Fit != want || refusal.Limit.Rule != rule {
		f.t.Errorf("got %v, want a refusal by the rule %s with room for %d", err, rule, want)
	}
}

func (f *fixture) refresh() Reading {
	f.t.Helper()
	reading, err := f.Refresh(f.t.Context())
	testcheck.NoError(f.t, err)
	return reading
}

func (f *fixture) reconcileAll() (err error) {
	for progressed := true; progressed && err == nil; {
		progressed, err = f.reconciler.Reconcile(f.t.Context())
	}
	return err
}

func (f *fixture) release(count int) {
	f.t.Helper()
	first := func(all []nodegroup.Instance) ([]nodegroup.Instance, error) { return all[:count], nil }
	testcheck.NoError(f.t, f.Release(f.t.Context(), f.group(), first))
}

func (f *fixture) ledger() *ledger.Ledger {
	f.t.Helper()
	l, err := f.guard.cluster.Ledger.Read(f.t.Context())
	testcheck.NoError(f.t, err)
	return l
}

type states = map[nodegroup.State]int

func (f *fixture) states() states {
	counts := states{}
	for _, instance := range f.Instances(f.group()) {
		counts[instance.State]++
	}
	return counts
}

func TestANodeCountsFromItsGrant(t *testing.T) {
	f := tenant(t)
	testcheck.Equal(t, "headroom", 5, f.refresh().Groups[0].Headroom)
	f.grant(3)
	testcheck.Equal(t, "instances before creation", states{nodegroup.Creating: 3}, f.states())
	group, _ := f.GroupOf(f.Instances(f.group())[0].NodeName)
	testcheck.Equal(t, "the group of a node that is only granted", "g", group)
	f.wantFit(2, quotaguard.Ceiling)

	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "instances after creation", states{nodegroup.Running: 3}, f.states())
	testcheck.Equal(t, "open grants", nil, f.ledger().Grants)
	f.wantFit(2, quotaguard.Ceiling)
	testfiles.WantError(t, f.Grant(t.Context(), f.group(), 0), "must be positive")
}

func TestALaggingCacheFreesNoQuota(t *testing.T) {
	f := tenant(t)
	f.cluster.Lag(true)
	f.grant(3)
	testcheck.NoError(t, f.reconcileAll())
	testcheck.Equal(t, "headroom", 2, f.refresh().Groups[0].Headroom)
	f.wantFit(2, quotaguard.Ceiling)
	// A restarted gate has no memory of the grant.
	start(t, f.cluster, f.group()).wantFit(2, quotaguard.Ceiling)
}

func TestAGrantReadsTheQuotaAnew(t *testing.T) {
	f := tenant(t)
	f.cluster.Lag(true)
	f.cluster.SetQuota("a", 8)
	testcheck.Equal(t, "headroom by the watch", 5, f.refresh().Groups[0].Headroom)
	f.wantFit(2, quotaguard.Ceiling)
	testcheck.Equal(t, "headroom after that refusal", 2, f.refresh().Groups[0].Headroom)
	peeked, err := f.Peek(t.Context())
	testcheck.NoError(t, err)
	testcheck.Equal(t, "headroom at a peek", 2, peeked.Groups[0].Headroom)
}

func TestAGrantChargesANodeThatNoCacheShows(t *testing.T) {
	f := tenant(t)
	f.cluster.Lag(true)
	f.cluster.SetNode(fake.Group("renamed", "a").Template("stray"))
	f.wantFit(4, quotaguard.Ceiling)
}

// kubelets is a backend with a kubelet that has outlived its controller, and a controller of a group that has gone.
type kubelets struct{ nodegroup.Backend }

func (kubelets) OtherGroups() []string { return []string{"gone"} }

func (kubelets) Kubelets(context.Context, []string) (map[string]string, error) {
	return map[string]string{"g-leftover": "g"}, nil
}

func (k kubelets) Instances(group string) ([]nodegroup.Instance, error) {
	if group == "gone" {
		return []nodegroup.Instance{{NodeName: "gone-1", Expected: fake.Group("gone", "a").Template("")}}, nil
	}
	return k.Backend.Instances(group)
}

func TestAGrantChargesTheKubeletsThatMayYetRegister(t *testing.T) {
	cluster := fake.New()
	cluster.SetQuota("a", 20)
	backends := map[string]nodegroup.Backend{fake.BackendName: kubelets{cluster.Backends()[fake.BackendName]}}
	startWith(t, cluster, Config{Groups: []*nodegroup.Spec{fake.Group("g", "a")}, Backends: backends}).
		wantFit(3, quotaguard.Ceiling)
}

func TestTwoGatesSpendOneQuotaOnce(t *testing.T) {
	first := tenant(t)
	gates := []*fixture{first, start(t, first.cluster, first.group())}
	var granted atomic.Int32
	var requests sync.WaitGroup
	for i := range 40 {
		requests.Go(func() {
			if gates[i%2].Grant(t.Context(), first.group(), 1) == nil {
				granted.Add(1)
			}
		})
	}
	requests.Wait()
	testcheck.Equal(t, "grants", 5, granted.Load())
}

func TestWhatCannotBeReadStopsGrowth(t *testing.T) {
	broken := errors.New("broken")
	for source, operation := range map[string]fake.Operation{
		"ledger": fake.ReadLedger, "core": fake.ReadQuotas, "pods": fake.WatchPods,
	} {
		t.Run(source, func(t *testing.T) {
			f := tenant(t)
			f.cluster.Fail(operation, broken)
			reading := f.refresh()
			testcheck.Equal(t, "headroom", 0, reading.Groups[0].Headroom)
			testcheck.Is(t, "health", broken, reading.Health[source])
			testfiles.WantError(t, f.Grant(t.Context(), f.group(), 1), "broken")
			f.cluster.Fail(operation, nil)
			f.grant(5)
		})
	}
}

func TestAGrantThatIsNotRecordedIsNotMade(t *testing.T) {
	f := tenant(t)
	f.cluster.Fail(fake.WriteLedger, errors.New("broken"))
	testfiles.WantError(t, f.Grant(t.Context(), f.group(), 1), "cannot write the ledger")
	testcheck.Equal(t, "instances", nil, f.states())
}

func TestAStandbyNeitherGrantsNorCreates(t *testing.T) {
	leader := tenant(t)
	leader.grant(1)
	standby := startWith(t, leader.cluster, Config{
		Groups: leader.Groups(), Backends: leader.cluster.Backends(), Leading: func() bool { return false },
	})
	testcheck.Equal(t, "headroom", 0, standby.refresh().Groups[0].Headroom)
	testcheck.Is(t, "a grant", ErrNotLeader, standby.Grant(t.Context(), leader.group(), 1))
	testcheck.NoError(t, standby.reconcileAll())
	testcheck.Equal(t, "Nodes", 0, len(leader.cluster.Nodes()))
}

func TestAGroupNeedsItsBackend(t *testing.T) {
	_, err := New(Config{Groups: []*nodegroup.Spec{fake.Group("g", "")}})
	testfiles.WantError(t, err, `group g: no backend is named "fake"`)
}
