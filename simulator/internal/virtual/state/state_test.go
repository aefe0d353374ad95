package state_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

func TestEachChangeIsAnnouncedInOrder(t *testing.T) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	c.Apply("")
	var events []string
	note := func(name string) { events = append(events, name) }
	c.Events.PodCreated.Subscribe(func(*state.Pod) { note("created") })
	c.Events.ClassQueued.Subscribe(func(*state.PodClass) { note("class queued") })
	c.Events.PodQueued.Subscribe(func(*state.Pod) { note("queued") })
	c.Events.ClassDrained.Subscribe(func(*state.PodClass) { note("class drained") })
	c.Events.PodBound.Subscribe(func(*state.Pod) { note("bound") })
	c.Events.NodeRegistered.Subscribe(func(*state.Node) { note("registered") })
	c.Events.NodeDeleted.Subscribe(func(*state.Node) { note("node deleted") })
	c.Events.PodDeleted.Subscribe(func(p state.PodDeletion) { note(fmt.Sprint("lost: ", p.Cause == state.NodeLost)) })

	p := c.AddPodOf(c.Class("a", 1, ""))
	testcheck.Equal(t, "pending classes of the group", 1, len(c.Group("g").PendingClasses))
	n := c.AddNode("g")
	c.Bind(p, n)
	testcheck.Equal(t, "GPUs in use", 1, n.Pods.Requests().Get("nvidia.com/gpu"))
	c.DeleteNode(n)
	testcheck.Equal(t, "events", []string{
		"created", "class queued", "queued", "registered", "class drained", "bound", "node deleted", "lost: true",
	}, events)
	testcheck.Equal(t, "nodes and pods", [2]int{}, [2]int{c.NodeCount(), c.PodCount()})
}

func TestAClassKnowsTheGroupsThatItCanRunIn(t *testing.T) {
	c := statetest.New(t, statetest.Group("shared", "maxSize: 9"),
		statetest.Group("own", "maxSize: 9, tenant: {namespace: a}"))
	c.Apply("")
	for name, test := range map[string]struct {
		class *state.PodClass
		want  []string
	}{
		"its tenant's group and the shared one": {c.Class("a", 1, ""), []string{"shared", "own"}},
		"not another tenant's group":            {c.Class("b", 1, ""), []string{"shared"}},
		"none that is too small":                {c.Class("a", 9, ""), nil},
		"none without its label":                {c.Class("a", 1, "nodeSelector: {zone: x}"), nil},
	} {
		var got []string
		for _, g := range test.class.FeasibleGroups {
			got = append(got, g.Name)
		}
		testcheck.Equal(t, name, test.want, got)
	}
}

func TestATemplateIsAdmittedAgainUnderANewPolicy(t *testing.T) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	c.Apply("")
	template := c.Template("a", 1, "priorityClassName: high")
	first := c.ClassOf(template, nil)
	testfiles.WantError(t, first.Invalid, "no PriorityClass with name high")
	testcheck.Equal(t, "the class is shared", first.Serial, c.ClassOf(template, nil).Serial)
	c.Apply("{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}")
	testcheck.Equal(t, "priority", 7, c.ClassOf(template, nil).Priority)
}

func TestACohortTiesNamespacesIntoOnePartition(t *testing.T) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9, tenant: {clusterQueue: b}"))
	c.Apply(testjobs.Flavor + testjobs.Queue("a", 8, "cohortName: x") + testjobs.Queue("b", 8, "cohortName: x") +
		testjobs.Queue("c", 8, ""))
	of := func(namespace string) *state.Partition { return c.Namespace(namespace).Partition }
	testcheck.Equal(t, "a with b, b with the group, and b with c",
		[]bool{true, true, false}, []bool{
			of("a") == of("b"), of("b") == c.Group("g").Partition, of("b") == of("c"),
		})
}

func TestANodeIsStartingWhileItHasAStartupTaint(t *testing.T) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	c.Apply("")
	g := c.Group("g")
	n := c.OrderNodes(state.NodeOrder{Group: g, Names: []string{"n"}})[0]
	testcheck.Equal(t, "the state of an ordered node", nodegroup.Creating, n.Instance().State)
	c.RegisterNode(n, corev1.Taint{Key: caoptions.StartupTaintPrefix + "driver", Effect: corev1.TaintEffectNoSchedule})
	testcheck.Equal(t, "starting with the taint", 1, len(g.Starting))
	c.SetTaints(n, nil)
	testcheck.Equal(t, "starting without it", 0, len(g.Starting))
}
