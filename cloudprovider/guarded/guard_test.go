package guarded_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/fakecloud"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

var (
	allWays   = []fakecloud.Ways{fakecloud.AWS, fakecloud.GCE, fakecloud.ClusterAPI, fakecloud.Kwok}
	errBroken = errors.New("broken")
)

// world is a cloud with the groups a-east and a-west, whose nodes have 4 cores. Both are dedicated to the namespace a,
// whose quota of 20 cores pays for five nodes.
type world struct {
	t       *testing.T
	cluster *fake.Cluster
	cloud   *fakecloud.Cloud
	config  guarded.Config
}

func newWorld(t *testing.T, ways fakecloud.Ways) *world {
	w := &world{t: t, cluster: fake.New()}
	w.cluster.SetQuota("a", 20)
	w.cloud = fakecloud.New(ways, w.cluster)
	w.cloud.Add(fakecloud.FourCores("a-east"))
	w.cloud.Add(fakecloud.FourCores("a-west"))
	w.config = guarded.Config{
		Upstream: w.cloud, Cluster: w.cluster.Access(),
		Rules: []guarded.Rule{{Pattern: "a-*", Tenant: nodegroup.Tenant{Namespace: "a"}}},
	}
	return w
}

// replica is a Guard of a world.
type replica struct {
	*guarded.Guard
	*world
}

// start starts a replica, and refreshes it.
func (w *world) start() replica {
	r := replica{guarded.New(w.config), w}
	testcheck.NoError(w.t, r.Start(w.t.Context()))
	r.refresh()
	return r
}

func (r replica) refresh() { testcheck.NoError(r.t, r.Refresh(r.t.Context(), r.cloud.Refresh)) }

func (r replica) increase(group string, delta int) error {
	return r.IncreaseSize(r.t.Context(), group, delta, func(context.Context) error {
		r.cloud.Order(group, delta)
		return nil
	})
}

func (r replica) maxSize(group string) int {
	_, maxSize := r.Bounds(group, 0, 100)
	return maxSize
}

func (r replica) peek() gate.Reading {
	reading, err := r.Peek(r.t.Context())
	testcheck.NoError(r.t, err)
	return reading
}

func (w *world) holds() int {
	l, err := w.cluster.Access().Ledger.Read(w.t.Context())
	testcheck.NoError(w.t, err)
	return len(l.Holds)
}

// ruleOf returns the rule that has refused a scale-up, or else the error's text.
func ruleOf(err error) quotaguard.Rule {
	if refusal, isRefusal := errors.AsType[*quotaguard.RefusalError](err); isRefusal {
		return refusal.Limit.Rule
	}
	return quotaguard.Rule(fmt.Sprint(err))
}

func TestAnOrderIsChargedHoweverTheProviderReportsIt(t *testing.T) {
	for _, ways := range allWays {
		t.Run(string(ways), func(t *testing.T) {
			w := newWorld(t, ways)
			r := w.start()
			testcheck.Equal(t, "MaxSize", 5, r.maxSize("a-east"))
			testcheck.NoError(t, r.increase("a-east", 3))
			for _, next := range []func(){func() {}, r.refresh, w.cloud.CatchUp, r.refresh, w.cloud.Boot, r.refresh} {
				next()
				testcheck.Equal(t, "three more", quotaguard.Ceiling, ruleOf(r.increase("a-west", 3)))
			}
			testcheck.Equal(t, "holds", 0, w.holds())
			testcheck.Equal(t, "MaxSize", [2]int{5, 2}, [2]int{r.maxSize("a-east"), r.maxSize("a-west")})
			testcheck.NoError(t, r.increase("a-west", 2))
		})
	}
}

func TestAFailedCallIsChargedUntilAFreshReadAfterTheTimeout(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	r, calls := w.start(), 0
	err := r.IncreaseSize(t.Context(), "a-east", 5, func(context.Context) error {
		calls++
		testcheck.Equal(t, "holds during the call", 1, w.holds())
		return errBroken
	})
	testcheck.Is(t, "the provider's error", errBroken, err)
	testcheck.Equal(t, "calls", 1, calls)
	r.refresh()
	testcheck.Equal(t, "held nodes", 5, r.peek().Held["a-east"])
	testcheck.Equal(t, "after a restart", quotaguard.Ceiling, ruleOf(w.start().increase("a-west", 1)))

	w.cluster.Clock.Step(guarded.DefaultHoldTimeout)
	w.cloud.Fail(errBroken)
	testcheck.Is(t, "Refresh", errBroken, r.Refresh(t.Context(), w.cloud.Refresh))
	testcheck.NoError(t, r.Refresh(t.Context(), func(context.Context) error { return nil }))
	testcheck.Equal(t, "holds while the provider is down", 1, w.holds())
	testcheck.Is(t, "its health", errBroken, r.peek().Health["upstream"])
	w.cloud.Fail(nil)
	r.refresh()
	testcheck.Equal(t, "holds", 0, w.holds())
	testcheck.NoError(t, r.increase("a-west", 5))
}

func TestThePlainCallAfterAMissingAtomicOneUsesTheSameHold(t *testing.T) {
	r := newWorld(t, fakecloud.ClusterAPI).start()
	missing := func(context.Context) error { return cloudprovider.ErrNotImplemented }
	err := r.AtomicIncreaseSize(t.Context(), "a-east", 3, missing, cloudprovider.ErrNotImplemented)
	testcheck.Equal(t, "the error", cloudprovider.ErrNotImplemented.Error(), err.Error())
	testcheck.NoError(t, r.increase("a-east", 3))
	testcheck.Equal(t, "a repeat", quotaguard.Ceiling, ruleOf(r.increase("a-east", 3)))
	testcheck.NoError(t, r.increase("a-east", 2))
}

func TestANewNodeIsChargedAsTheLargerOfTheTemplateAndARealNode(t *testing.T) {
	for name, c := range map[string]struct {
		template, real int64
		want           int
	}{"a small template": {2, 5, 4}, "a large template": {5, 4, 4}, "no template": {0, 5, 4}} {
		w := newWorld(t, fakecloud.GCE)
		w.cloud.Add(fakecloud.Group{Name: "a-odd", MaxSize: 100, Cores: c.real, TemplateCores: c.template})
		w.cloud.Order("a-odd", 1)
		w.cloud.Boot()
		testcheck.Equal(t, name, c.want, w.start().maxSize("a-odd"))
	}
}

func TestAGroupOfUnknownSizeGrowsOnlyIfNothingLimitsIt(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	w.cloud.Add(fakecloud.Group{Name: "a-blank", MaxSize: 100, Cores: 4})
	r := w.start()
	testcheck.Equal(t, "MaxSize", [2]int{0, 5}, [2]int{r.maxSize("a-blank"), r.maxSize("a-east")})
	testcheck.Contains(t, "the warnings", strings.Join(r.peek().Warnings(), "\n"), "a-blank")

	cluster := fake.New()
	w.config.Rules, w.config.Cluster = nil, cluster.Access()
	r = w.start()
	testcheck.Equal(t, "MaxSize with no limits", 100, r.maxSize("a-blank"))
	testcheck.NoError(t, r.increase("a-blank", 100))
}

func TestAGroupThatIsNoLongerListedStaysCharged(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	r := w.start()
	testcheck.NoError(t, r.increase("a-east", 4))
	w.cloud.Hide("a-east", true)
	testcheck.Equal(t, "for its hold, after a restart", 1, w.start().maxSize("a-west"))

	w.cloud.Hide("a-east", false)
	w.cloud.Boot()
	r.refresh()
	w.cloud.Hide("a-east", true)
	r.refresh()
	w.cluster.Clock.Step(2 * guarded.DefaultHoldTimeout)
	r.refresh()
	testcheck.Equal(t, "for its Nodes", 1, r.maxSize("a-west"))
	for w.cloud.Remove("a-east") {
		r.refresh()
	}
	testcheck.Equal(t, "once they are gone", 5, r.maxSize("a-west"))
	testcheck.Equal(t, "groups", 1, len(r.peek().Groups))
}

func TestAZeroOrMaxGroupShowsAllOfItsMaximumOrNone(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	w.cloud.Add(fakecloud.Group{Name: "a-4", MaxSize: 4, Cores: 4, TemplateCores: 4, ZeroOrMax: true})
	w.cloud.Add(fakecloud.Group{Name: "a-8", MaxSize: 8, Cores: 4, TemplateCores: 4, ZeroOrMax: true})
	r := w.start()
	testcheck.Equal(t, "MaxSize", [2]int{4, 0}, [2]int{r.maxSize("a-4"), r.maxSize("a-8")})
}

func TestABudgetInMoneyStopsAGroupWithNoPrice(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	w.config.Rules = []guarded.Rule{
		{Selector: labels.SelectorFromSet(labels.Set{"pool": "a-east"}), Price: new(32.77)}, {Pattern: "gone-*"},
	}
	w.config.Budgets = []nodegroup.Budget{
		{Name: "spend", Limits: corev1.ResourceList{nodegroup.PricePerHour: resource.MustParse("100")}},
	}
	for i := range 5 {
		w.cluster.SetPod(fake.PendingPod("a", fmt.Sprint("p", i), 4))
	}
	r := w.start()
	testcheck.Equal(t, "MaxSize", [2]int{3, 0}, [2]int{r.maxSize("a-east"), r.maxSize("a-west")})
	testcheck.Equal(t, "four nodes", quotaguard.Budget, ruleOf(r.increase("a-east", 4)))
	minSize, _ := r.Bounds("a-east", 4, 100)
	testcheck.Equal(t, "a MinSize past the budget", 3, minSize)
	testcheck.Contains(t, "the warnings", strings.Join(r.peek().Unmatched, "\n"), "upstream.groups[1] matches no group")
}

func TestObserveChangesNothingAndCountsWhatItWouldWithhold(t *testing.T) {
	w, withheld := newWorld(t, fakecloud.ClusterAPI), 0
	w.config.Options.Observe = true
	w.config.Observers = cloudprovider.Observers{
		{Withheld: func(refusal *quotaguard.RefusalError) { withheld += refusal.Withheld() }},
	}
	r := w.start()
	testcheck.Equal(t, "MaxSize", 100, r.maxSize("a-east"))
	testcheck.NoError(t, r.increase("a-east", 3))
	testcheck.NoError(t, r.increase("a-west", 47))
	testcheck.Equal(t, "withheld", 45, withheld)
	w.cluster.Fail(fake.WriteLedger, errBroken)
	testcheck.NoError(t, r.increase("a-west", 1))
	testcheck.Equal(t, "machines", 51, w.cloud.Machines())
}

func TestTheFailurePolicyDecidesWhileASourceIsDown(t *testing.T) {
	for _, operation := range []fake.Operation{fake.ReadQuotas, fake.ReadLedger, fake.WriteLedger} {
		for ignores, want := range map[bool]int{false: 0, true: 2} {
			w := newWorld(t, fakecloud.GCE)
			w.config.Options.IgnoreFailures = ignores
			r := w.start()
			w.cluster.Fail(operation, errBroken)
			r.refresh()
			err := r.increase("a-east", 2)
			testcheck.Equal(t, fmt.Sprint("machines if it cannot ", operation, ": ", err), want, w.cloud.Machines())
		}
	}
}

func TestAStandbyOrdersNothing(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	w.config.Options.Leading = func() bool { return false }
	w.config.Options.IgnoreFailures = true
	testcheck.Is(t, "the error", gate.ErrNotLeader, w.start().increase("a-east", 1))
	testcheck.Equal(t, "machines", 0, w.cloud.Machines())
}

func TestWithoutTheLedgerIgnoreStillKeepsToWhatIsKnown(t *testing.T) {
	for _, operation := range []fake.Operation{fake.ReadLedger, fake.WriteLedger} {
		w := newWorld(t, fakecloud.ClusterAPI)
		w.config.Options.IgnoreFailures = true
		w.cluster.Fail(operation, errBroken)
		r := w.start()
		testcheck.NoError(t, r.increase("a-east", 4))
		r.refresh()
		testcheck.Equal(t, "two more", quotaguard.Ceiling, ruleOf(r.increase("a-west", 2)))
		w.cloud.CatchUp()
		w.cloud.Boot()
		r.refresh()
		w.cloud.Remove("a-east")
		r.refresh()
		testcheck.NoError(t, r.increase("a-west", 2))
	}
}

func TestAGroupThatCannotBeReadKeepsItsMinimum(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	r := w.start()
	w.cloud.Fail(errBroken)
	testcheck.NoError(t, r.Refresh(t.Context(), func(context.Context) error { return nil }))
	for _, group := range []string{"a-east", "never-seen"} {
		minSize, maxSize := r.Bounds(group, 5, 100)
		testcheck.Equal(t, group, [2]int{5, 5}, [2]int{minSize, maxSize})
	}
}

func TestABudgetCountsDevicesOfAnyKind(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	tpus := fakecloud.FourCores("a-tpu")
	tpus.Slices = []*resourceapi.ResourceSlice{
		{Spec: resourceapi.ResourceSliceSpec{Driver: "tpu.example.com", Devices: make([]resourceapi.Device, 8)}},
	}
	w.cloud.Add(tpus)
	limits := corev1.ResourceList{"tpu.example.com.deviceclass.resource.k8s.io/devices": resource.MustParse("20")}
	w.config.Budgets = []nodegroup.Budget{{Name: "tpus", Limits: limits}}
	r := w.start()
	testcheck.Equal(t, "MaxSize", 2, r.maxSize("a-tpu"))
	testcheck.NoError(t, r.increase("a-tpu", 2))
	testcheck.Equal(t, "one more", quotaguard.Budget, ruleOf(r.increase("a-tpu", 1)))
}

func TestOneOddNodeDoesNotKeepPodsFromItsGroup(t *testing.T) {
	w := newWorld(t, fakecloud.GCE)
	w.config.Rules = nil
	w.cloud.Order("a-east", 3)
	w.cloud.Boot()
	for i, node := range w.cluster.Nodes() {
		node = node.DeepCopy()
		node.Labels[corev1.LabelTopologyZone] = []string{"x", "x", "y"}[i]
		if i == 0 {
			node.Spec.Taints = []corev1.Taint{{Key: "maintenance", Effect: corev1.TaintEffectNoSchedule}}
		}
		w.cluster.SetNode(node)
		running := fake.PendingPod("a", fmt.Sprint("running-", i), 4)
		running.Spec.NodeName, running.Status = node.Name, corev1.PodStatus{Phase: corev1.PodRunning}
		w.cluster.SetPod(running)
	}
	pod := fake.PendingPod("a", "waiting", 4)
	pod.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "y"}
	w.cluster.SetPod(pod)
	r := w.start()
	first := r.maxSize("a-east")
	r.refresh()
	testcheck.Equal(t, "MaxSize in one of two loops", 4, max(first, r.maxSize("a-east")))
}
