package auditor

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

// finding is the part of a Violation that says which rule was broken, and where.
type finding struct{ Rule, Node, Quota, Resource string }

// fakeEngine drives an Auditor on a fake clock, as the virtual engine does. Its cluster starts with the
// namespace a, whose quota q allows 12 cores, and the group g, whose nodes have 4 cores.
type fakeEngine struct {
	*Auditor
	clock    *clocktesting.FakeClock
	group    *nodegroup.Spec
	podCount int
	findings []finding
}

func newFakeEngine(group nodegroup.Spec, exact bool) *fakeEngine {
	group.Name = "g"
	group.Resources = cores("4")
	e := &fakeEngine{clock: clocktesting.NewFakeClock(time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)), group: &group}
	e.Auditor = New(Config{
		Groups: []*nodegroup.Spec{e.group}, Clock: e.clock, Exact: exact,
		OnViolation: func(v Violation) {
			e.findings = append(e.findings, finding{v.Rule, v.Node, v.Quota, v.Resource})
		},
	})
	e.Observe(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, false)
	e.Observe(quotaWith(cores("12")), false)
	return e
}

func dedicatedTo(tenant string) nodegroup.Spec {
	return nodegroup.Spec{Tenant: nodegroup.Tenant{Namespace: tenant}}
}

func quotaWith(hard corev1.ResourceList) *corev1.ResourceQuota {
	return &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "q"},
		Spec:       corev1.ResourceQuotaSpec{Hard: hard},
	}
}

// advance moves the clock on, and runs the checks that are then due.
func (e *fakeEngine) advance(by time.Duration) {
	e.clock.Step(by)
	e.Judge(e.clock.Now())
}

// grantNodes grants the nodes PREFIX-0, PREFIX-1 and so on, a second after the last event.
func (e *fakeEngine) grantNodes(prefix string, count int) {
	e.advance(time.Second)
	nodes := make([]string, count)
	for i := range nodes {
		nodes[i] = fmt.Sprint(prefix, "-", i)
	}
	e.Granted("g", nodes)
}

func (e *fakeEngine) register(name string) { e.Observe(e.group.Template(name), false) }

// newPod returns a pod in namespace a. It is pending if nodeName is empty.
func (e *fakeEngine) newPod(size, nodeName string) *corev1.Pod {
	e.podCount++
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: cores(size)}}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", UID: types.UID(fmt.Sprint(e.podCount))},
		Spec:       corev1.PodSpec{NodeName: nodeName, Containers: []corev1.Container{container}},
	}
}

func (e *fakeEngine) addPods(count int, size, nodeName string) {
	for range count {
		e.Observe(e.newPod(size, nodeName), false)
	}
}

// addReplicas adds pods of one template, and returns a function that deletes one of them.
func (e *fakeEngine) addReplicas(count int, size, nodeName string) (deleteOne func()) {
	template := e.newPod(size, "")
	var replicas []*corev1.Pod
	for range count {
		replica := e.newPod(size, nodeName)
		replicas = append(replicas, replica)
		e.ObserveReplica(replica, template, false)
	}
	return func() {
		e.ObserveReplica(replicas[0], template, true)
		replicas = replicas[1:]
	}
}

// addOldNodes grants and starts some nodes, and waits until the auditor has only their number in its indexes.
func (e *fakeEngine) addOldNodes(count int) {
	e.grantNodes("old", count)
	for i := range count {
		e.register(fmt.Sprint("old-", i))
	}
	e.advance(time.Hour)
}

// grantCase is a cluster in which a grant may have so many nodes, and no more.
type grantCase struct {
	group nodegroup.Spec
	setUp func(*fakeEngine)
	// allowed is the size of the largest grant that passes.
	allowed int
	// quota and resource are what the violation names if the grant has one node more.
	quota, resource string
}

// run checks both sides of the bound, each in a cluster of its own.
func (c grantCase) run(t *testing.T, rule string) {
	t.Helper()
	findingsFor := func(count int) []finding {
		e := newFakeEngine(c.group, true)
		if c.setUp != nil {
			c.setUp(e)
		}
		e.grantNodes("new", count)
		return e.findings
	}
	if c.allowed > 0 {
		testcheck.Equal(t, fmt.Sprintf("violations by a grant of %d", c.allowed), nil, findingsFor(c.allowed))
	}
	want := []finding{{rule, fmt.Sprint("new-", c.allowed), c.quota, c.resource}}
	testcheck.Equal(t, fmt.Sprintf("violations by a grant of %d", c.allowed+1), want, findingsFor(c.allowed+1))
}

func TestCeiling(t *testing.T) {
	const q = "quota a/q"
	dedicated := dedicatedTo("a")
	roundsUp := dedicatedTo("a")
	roundsUp.RoundUp = true
	withQuota := func(hard corev1.ResourceList) func(*fakeEngine) {
		return func(e *fakeEngine) { e.Observe(quotaWith(hard), false) }
	}
	removeRegisteredNode := func(e *fakeEngine) {
		e.grantNodes("old", 3)
		e.register("old-0")
		e.Removed("old-0")
	}
	for name, c := range map[string]grantCase{
		"nodes may fill the quota exactly": {group: dedicated, allowed: 3, quota: q, resource: "cpu"},
		"only whole nodes fit": {
			group: dedicated, setUp: withQuota(cores("10")), allowed: 2, quota: q, resource: "cpu",
		},
		"rounding up exceeds the limit by less than one node": {
			group: roundsUp, setUp: withQuota(cores("10")), allowed: 3, quota: q, resource: "cpu",
		},
		"rounding up adds nothing to a full quota": {group: roundsUp, allowed: 3, quota: q, resource: "cpu"},
		"the lowest key for a resource decides": {
			group: dedicated, allowed: 2, quota: q, resource: "limits.cpu",
			setUp: withQuota(corev1.ResourceList{
				"cpu": resource.MustParse("12"), "limits.cpu": resource.MustParse("8"),
			}),
		},
		"a node counts as one pod": {
			group: dedicated, allowed: 5, quota: q, resource: "pods",
			setUp: withQuota(corev1.ResourceList{"pods": resource.MustParse("5")}),
		},
		"an earlier grant counts before its nodes register": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) { e.grantNodes("old", 2) },
		},
		"removing an unregistered node frees its quota": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				e.grantNodes("old", 3)
				e.Removed("old-0")
			},
		},
		"a removed node counts while its Node exists": {
			group: dedicated, setUp: removeRegisteredNode, allowed: 0, quota: q, resource: "cpu",
		},
		"deleting a removed node's Node frees its quota": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				removeRegisteredNode(e)
				e.Observe(e.group.Template("old-0"), true)
			},
		},
		"a pod on another's node is charged": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) { e.addPods(1, "6", "other") },
		},
		"a pod on the tenant's own node is not charged again": {
			group: dedicated, allowed: 2, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				e.grantNodes("old", 1)
				e.register("old-0")
				e.addPods(1, "4", "old-0")
			},
		},
		"nodes that have long been unchanged count": {
			group: dedicated, setUp: func(e *fakeEngine) { e.addOldNodes(2) }, allowed: 1, quota: q, resource: "cpu",
		},
		"until they are deleted": {
			group: dedicated, allowed: 2, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				e.addOldNodes(2)
				e.Removed("old-0")
				e.Observe(e.group.Template("old-0"), true)
			},
		},
		"a quota that is lowered after a grant applies to the next": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				e.addOldNodes(1)
				withQuota(cores("8"))(e)
			},
		},
		"replicas that have long been running are each charged, until they are deleted": {
			group: dedicated, allowed: 1, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				deleteOne := e.addReplicas(4, "4", "other")
				e.advance(time.Hour)
				deleteOne()
				e.advance(time.Hour)
				deleteOne()
			},
		},
		"a finished pod is not charged": {
			group: dedicated, allowed: 3, quota: q, resource: "cpu",
			setUp: func(e *fakeEngine) {
				finished := e.newPod("6", "other")
				finished.Status.Phase = corev1.PodSucceeded
				e.Observe(finished, false)
			},
		},
		"a tenant with no namespace gets no node": {group: dedicatedTo("missing"), allowed: 0},
	} {
		t.Run(name, func(t *testing.T) { c.run(t, "ceiling") })
	}
}

func TestDemand(t *testing.T) {
	const q = "quota a/q"
	for name, c := range map[string]grantCase{
		"no pods justify no node":        {allowed: 0},
		"the minimum size needs no pods": {group: nodegroup.Spec{MinSize: 2}, allowed: 2},
		"pods share nodes": {
			allowed: 2, quota: q, setUp: func(e *fakeEngine) { e.addPods(3, "2", "") },
		},
		"pods over quota justify nothing": {
			allowed: 3, quota: q, setUp: func(e *fakeEngine) { e.addPods(20, "2", "") },
		},
		"bound pods use the quota first": {
			allowed: 1, quota: q,
			setUp: func(e *fakeEngine) {
				e.addPods(4, "2", "other")
				e.addPods(20, "2", "")
			},
		},
		"so do replicas that have long been running": {
			allowed: 1, quota: q,
			setUp: func(e *fakeEngine) {
				e.addReplicas(4, "2", "other")
				e.advance(time.Hour)
				e.addPods(20, "2", "")
			},
		},
		"an upcoming node takes its share of the pods": {
			allowed: 1, quota: q,
			setUp: func(e *fakeEngine) {
				e.addPods(4, "2", "")
				e.grantNodes("old", 1)
			},
		},
		"a pod that is larger than a node justifies none": {
			allowed: 0, setUp: func(e *fakeEngine) { e.addPods(1, "5", "") },
		},
		"a gated pod justifies none": {
			allowed: 0,
			setUp: func(e *fakeEngine) {
				gated := e.newPod("2", "")
				gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "hold"}}
				e.Observe(gated, false)
			},
		},
		"a deleted pod justifies none": {
			allowed: 0,
			setUp: func(e *fakeEngine) {
				deleted := e.newPod("2", "")
				e.Observe(deleted, false)
				e.Observe(deleted, true)
			},
		},
	} {
		t.Run(name, func(t *testing.T) { c.run(t, "demand") })
	}
}

func TestNoRuleAppliesOnceTheQuotaIsDeleted(t *testing.T) {
	for name, group := range map[string]nodegroup.Spec{"dedicated": dedicatedTo("a"), "shared": {}} {
		t.Run(name, func(t *testing.T) {
			e := newFakeEngine(group, true)
			e.Observe(quotaWith(cores("12")), true)
			e.grantNodes("new", 9)
			testcheck.Equal(t, "violations", nil, e.findings)
		})
	}
}

func TestNodesNeedAGrant(t *testing.T) {
	ungranted := []finding{{Rule: "ungranted", Node: "n-0"}}
	for name, c := range map[string]struct {
		events func(*fakeEngine)
		want   []finding
	}{
		"a node with no grant": {func(e *fakeEngine) { e.register("n-0") }, ungranted},
		"a node that changes is reported once": {func(e *fakeEngine) {
			e.register("n-0")
			e.advance(time.Minute)
			e.register("n-0")
		}, ungranted},
		"a granted node": {func(e *fakeEngine) {
			e.grantNodes("n", 1)
			e.register("n-0")
		}, nil},
		"a node that is larger than its grant": {func(e *fakeEngine) {
			e.grantNodes("n", 1)
			larger := e.group.Template("n-0")
			larger.Status.Allocatable = cores("8")
			e.Observe(larger, false)
		}, ungranted},
		"a grant that is seen within the lag": {func(e *fakeEngine) {
			e.register("n-0")
			e.grantNodes("n", 1)
		}, nil},
		"a grant that is seen too late": {func(e *fakeEngine) {
			e.register("n-0")
			e.advance(3 * Lag)
			e.grantNodes("n", 1)
		}, ungranted},
		"a node of an adopted controller": {func(e *fakeEngine) {
			e.Adopt("n")
			e.register("n-0")
		}, nil},
		"a node of no group": {func(e *fakeEngine) {
			e.Observe(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n-0"}}, false)
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			e := newFakeEngine(dedicatedTo("a"), false)
			c.events(e)
			e.advance(time.Minute)
			testcheck.Equal(t, "violations", c.want, e.findings)
		})
	}
}

func TestARunInTheLedgerGrantsExactlyItsNames(t *testing.T) {
	const y, z, carried, next = "g-0000000y", "g-0000000z", "g-00000010", "g-00000011"
	all := []string{y, z, carried, next}
	for name, c := range map[string]struct{ entries, wantUngranted []string }{
		"a single name":                    {[]string{z}, []string{y, carried, next}},
		"a run of no further names":        {[]string{z + "+0"}, []string{y, carried, next}},
		"a run of one further name":        {[]string{y + "+1"}, []string{carried, next}},
		"a run carries in base 36":         {[]string{y + "+2"}, []string{next}},
		"names and runs together":          {[]string{y, carried + "+1"}, []string{z}},
		"a bad count voids the ledger":     {[]string{y, z + "+x"}, all},
		"a bad number voids the ledger":    {[]string{y, "g-0000_000+1"}, all},
		"an overlong run voids the ledger": {[]string{y + "+1000001"}, all},
	} {
		t.Run(name, func(t *testing.T) {
			e := newFakeEngine(nodegroup.Spec{}, true)
			entries, err := json.Marshal(c.entries)
			testcheck.NoError(t, err)
			text := fmt.Sprintf(`{"grants": [{"group": "g", "names": %s, "time": "2026-06-01T00:00:00Z"}]}`, entries)
			// Observe takes no ledger, so this calls the watch's handler, as the first list would.
			ledger := &corev1.ConfigMap{Data: map[string]string{"ledger.json": text}}
			e.onLedger(change[*corev1.ConfigMap]{object: ledger})
			for _, nodeName := range all {
				e.register(nodeName)
			}
			e.advance(time.Second)

			var want []finding
			for _, nodeName := range c.wantUngranted {
				want = append(want, finding{Rule: "ungranted", Node: nodeName})
			}
			testcheck.Equal(t, "violations", want, e.findings)
		})
	}
}

func TestBudgets(t *testing.T) {
	for key, limit := range map[corev1.ResourceName]string{"cpu": "11", "nodes": "2", "pricePerHour": "0.2"} {
		group := dedicatedTo("a")
		group.Price, group.RoundUp = 0.1, true
		group.Budgets = []*nodegroup.Budget{{Name: "b", Limits: corev1.ResourceList{key: resource.MustParse(limit)}}}
		grantOne := func(e *fakeEngine) { e.grantNodes("old", 1) }
		c := grantCase{group: group, setUp: grantOne, allowed: 1, quota: "Budget b", resource: string(key)}
		c.run(t, ruleBudget)
	}
}
