package quotaguard

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
)

// phases runs the phases of a snapshot one after another, so that a test can look at the result of each.
type phases struct {
	input      *input
	tenancy    *tenancy
	inventory  *inventory
	footprints *footprints
}

func phasesOf(parts ...part) phases {
	s := snapshot(parts...)
	p := phases{input: parseInput(s), tenancy: newTenancy(s)}
	p.inventory = listNodes(s, p.tenancy)
	p.footprints = chargeFootprints(p.input, p.tenancy, p.inventory)
	return p
}

func (p phases) capacity() *capacity {
	return findCapacity(p.input, p.inventory, pickSamples(p.input, p.inventory))
}

func namesOf(pods []*candidate) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return names
}

func TestParseInputReportsBadFlags(t *testing.T) {
	testcheck.NoError(t, parseInput(snapshot(withFlags("--new-pod-scale-up-delay=1m"))).unreadable)
	testfiles.WantError(t, parseInput(snapshot(withFlags("--new-pod-scale-up-delay=soon"))).unreadable, "soon")
}

func TestTenancySaysWhichQuotasOwnAGroup(t *testing.T) {
	for name, c := range map[string]struct {
		parts []part
		want  []string
	}{
		"a namespace's quota, and a cluster quota over it": {
			[]part{quotaIn("a", "cpu=4"), workspace("w", "ab", "cpu=8"), groupOf("g", "cpu=1", forNamespace("a"))},
			[]string{"cluster quota w", "quota a/q0"},
		},
		"not a quota with scopes": {
			[]part{
				quotaIn("a", "cpu=4", corev1.ResourceQuotaScopeTerminating), groupOf("g", "cpu=1", forNamespace("a")),
			},
			nil,
		},
		"not a quota over a part of the tenant": {
			[]part{quotaIn("a", "cpu=4"), workspace("w", "ab", "cpu=8"), groupOf("g", "cpu=1", forWorkspace("w"))},
			[]string{"cluster quota w"},
		},
		"none for a shared group": {[]part{quotaIn("a", "cpu=4"), groupOf("g", "cpu=1")}, nil},
	} {
		var owners []string
		for _, q := range newTenancy(snapshot(c.parts...)).groups[0].tenant.owners {
			owners = append(owners, q.String())
		}
		testcheck.Equal(t, name, c.want, owners)
	}
}

func TestListNodesListsEachNodeOnce(t *testing.T) {
	s := snapshot(groupOf("g", "cpu=4", withNodes(1), withNodes(1, starting), withNodes(1, deleting)))
	other := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "other"}}
	s.Nodes = []*corev1.Node{other, s.Groups[0].Instances[0].Node, other}
	nodes := listNodes(s, newTenancy(s))
	var names []string
	for i := range nodes.all {
		names = append(names, nodes.all[i].name())
	}
	testcheck.Equal(t, "nodes", []string{"g-0", "g-1", "g-2", "other"}, names)
	testcheck.Equal(t, "the group's size, without the node that is being deleted", 2, nodes.groups[0].size)
	testcheck.Equal(t, "Nodes of no group", 1, len(nodes.ungrouped))
}

func TestFootprintsChargeOwnNodesWholeAndPodsElsewhere(t *testing.T) {
	p := phasesOf(quotaIn("a", "cpu=99"),
		groupOf("own", "cpu=4", forNamespace("a"), withNodes(2)), groupOf("shared", "cpu=4", withNodes(1)),
		podsIn("a", 1, "cpu=1", on("own-0")), podsIn("a", 1, "cpu=3", on("shared-0")), podsIn("a", 1, "cpu=2"))
	footprint := p.footprints.quotas[0]
	testcheck.Equal(t, "millicores of its nodes", 8000, footprint.nodes[corev1.ResourceCPU])
	testcheck.Equal(t, "millicores of its pods elsewhere", 3000, footprint.elsewhere[corev1.ResourceCPU])
}

func TestCeilingsSayHowManyNodesFitAndWhetherDemandCounts(t *testing.T) {
	type result struct {
		Nodes    int
		ByDemand bool
	}
	for name, c := range map[string]struct {
		parts []part
		want  result
	}{
		"a dedicated group": {
			[]part{quotaIn("a", "cpu=22"), groupOf("g", "cpu=4", forNamespace("a"), withNodes(2))}, result{3, false},
		},
		"one whose tenant also has a scoped quota": {
			[]part{
				quotaIn("a", "cpu=8"), quotaIn("a", "cpu=4", corev1.ResourceQuotaScopeTerminating),
				groupOf("g", "cpu=4", forNamespace("a")),
			}, result{2, true},
		},
		"a shared group": {
			[]part{quotaIn("a", "cpu=8"), groupOf("g", "cpu=4")}, result{unlimited.nodes, true},
		},
		"a cluster without a quota": {[]part{groupOf("g", "cpu=4")}, result{unlimited.nodes, false}},
	} {
		p := phasesOf(c.parts...)
		ceiling := applyCeilings(p.input, p.tenancy, p.inventory, p.footprints).groups[0]
		testcheck.Equal(t, name, c.want, result{ceiling.allowed.nodes, ceiling.byDemand})
	}
}

func TestOnlyAStartedNodeIsASample(t *testing.T) {
	p := phasesOf(groupOf("started", "cpu=4", withNodes(1)), groupOf("starting", "cpu=4", withNodes(1, starting)))
	picked := pickSamples(p.input, p.inventory).byGroup
	testcheck.Equal(t, "groups with a sample", []bool{true, false}, []bool{picked[0] != nil, picked[1] != nil})
}

func TestCapacitySortsNodesByTheRoomThatTheyOffer(t *testing.T) {
	type counts struct{ Fresh, Settled, Stuck int }
	for name, c := range map[string]struct {
		options []nodeOption
		want    counts
	}{
		"Ready for long":     {nil, counts{Settled: 1}},
		"just become Ready":  {[]nodeOption{readyFor(SettleTime - time.Second)}, counts{Fresh: 1}},
		"starting":           {[]nodeOption{starting}, counts{Fresh: 1}},
		"failing to start":   {[]nodeOption{starting, failing}, counts{Stuck: 1}},
		"starting for hours": {[]nodeOption{starting, orderedAgo(time.Hour)}, counts{Stuck: 1}},
		"cordoned":           {[]nodeOption{cordoned}, counts{}},
		"being deleted":      {[]nodeOption{deleting}, counts{}},
	} {
		room := phasesOf(groupOf("g", "cpu=4", withNodes(1, c.options...))).capacity().groups[0]
		testcheck.Equal(t, name, c.want, counts{len(room.fresh), len(room.settled), len(room.stuck)})
	}
}

func TestCollectPendingSeparatesThePodsThatTheAutoscalerIgnores(t *testing.T) {
	p := phasesOf(groupOf("g", "cpu=4"),
		podsIn("a", 1, "cpu=1"), podsIn("a", 1, "cpu=1", priority(5)), podsIn("a", 1, "cpu=1", priority(-100)),
		podsIn("a", 1, "cpu=1", on("somewhere")))
	pods := collectPending(p.input, p.tenancy, p.capacity())
	testcheck.Equal(t, "active pods, in queue order", []string{"pod-1", "pod-0"}, namesOf(pods.active))
	testcheck.Equal(t, "deferred pods", []string{"pod-2"}, namesOf(pods.deferred))
}

func TestAdmissionChargesPodsOnTopOfTheBoundOnesAndCanUndoThat(t *testing.T) {
	p := phasesOf(quotaIn("a", "cpu=5"), podsIn("a", 1, "cpu=2", on("somewhere")), podsIn("a", 1, "cpu=2"))
	a := newAdmission(p.input, p.tenancy, p.footprints)
	pod := newCandidate(p.tenancy, p.input.pods.unbound[0])
	undo := a.checkpoint(pod.namespace)
	testcheck.Equal(t, "the first pod fits", true, a.admit(&pod) == nil)
	testcheck.Equal(t, "the second pod", "quota a/q0, cpu: 4 of 5 taken", Limit{Footprint: *a.admit(&pod)}.String())
	undo()
	testcheck.Equal(t, "a pod fits after the undo", true, a.admit(&pod) == nil)
}

func TestDemandPlacesAdmittedPodsOnFreshNodesFirst(t *testing.T) {
	d := measure(snapshot(quotaIn("a", "cpu=12"), groupOf("g", "cpu=4", withNodes(1, starting)),
		podsIn("a", 4, "cpu=4")), true).demand()
	testcheck.Equal(t, "the first pod has the starting node", true, d.pods.active[0].freshNode != nil)
	testcheck.Equal(t, "pods over their quota", []string{"pod-3"}, namesOf(d.overQuota))
	testcheck.Equal(t, "new nodes", 2, d.nodesNeeded(d.groups[0], 100))
	testcheck.Equal(t, "new nodes, up to a limit", 1, d.nodesNeeded(d.groups[0], 1))
}

func TestSharesAndTheForecastKeepToTheGivenHeadrooms(t *testing.T) {
	m := measure(snapshot(quotaIn("a", "cpu=99"), balancing,
		zones(sized(0, 100)), podsIn("a", 4, "cpu=4")), true)
	shares := divideShares(m, []int{1, 4, 0})
	testcheck.Equal(t, "shares", []int{1, 3}, []int{shares["x"].nodes, shares["y"].nodes})
	for _, wait := range newForecast(m.demand(), []int{0, 4, 0}).waits() {
		testcheck.Equal(t, "the group that adds a node for "+wait.Pod.Name, "y", wait.Group)
	}
}
