package scheduler

import (
	"testing"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

func newCluster(t *testing.T, nodes int) (*statetest.Cluster, *Scheduler, []*state.Node) {
	c := statetest.New(t, statetest.Group("g", "maxSize: 9"))
	s := New(Config{State: c.State})
	c.Apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}`)
	var added []*state.Node
	for range nodes {
		added = append(added, c.AddNode("g"))
	}
	return c, s, added
}

// port is the part of a pod's spec that takes a host port.
const port = "initContainers: [{name: i, restartPolicy: Always, ports: [{containerPort: 80, hostPort: 80}]}]"

func TestWhichPodsAreBound(t *testing.T) {
	type pod struct {
		gpus int
		spec string
	}
	for name, test := range map[string]struct {
		pods []pod
		want []bool
	}{
		"the older first":                {[]pod{{8, ""}, {8, ""}}, []bool{true, false}},
		"a higher priority first":        {[]pod{{8, ""}, {8, "priorityClassName: high"}}, []bool{false, true}},
		"a small pod passes a large one": {[]pod{{4, ""}, {8, ""}, {4, ""}}, []bool{true, false, true}},
		"not one of another scheduler":   {[]pod{{1, "schedulerName: other"}}, []bool{false}},
		"not one with a scheduling gate": {[]pod{{1, "schedulingGates: [{name: wait}]"}}, []bool{false}},
		"one for each host port":         {[]pod{{1, port}, {1, port}}, []bool{true, false}},
	} {
		c, s, _ := newCluster(t, 1)
		var pods []*state.Pod
		for _, p := range test.pods {
			pods = append(pods, c.AddPodOf(c.Class("a", p.gpus, p.spec)))
		}
		s.Schedule()
		var bound []bool
		for _, p := range pods {
			bound = append(bound, p.Node != nil)
		}
		testcheck.Equal(t, name, test.want, bound)
	}
}

func TestAPendingPodIsTriedAgainOnlyOnceThereIsRoom(t *testing.T) {
	c, s, _ := newCluster(t, 1)
	class := c.Class("a", 8, "")
	first, second := c.AddPodOf(class), c.AddPodOf(class)
	s.Schedule()
	s.MarkPending()
	testcheck.Equal(t, "the second pod is marked", true, caoptions.FactsOf(&second.Pod).Unschedulable)
	testcheck.Equal(t, "work while the node is full", false, s.HasWork())
	c.DeletePod(first, state.Succeeded)
	testcheck.Equal(t, "work once it is free", true, s.HasWork())
	s.Schedule()
	testcheck.Equal(t, "the second pod is bound", true, second.Node != nil)
}

func TestPodsSpreadOverTheNodes(t *testing.T) {
	c, s, nodes := newCluster(t, 2)
	class := c.Class("a", 0, "initContainers: [{name: i, resources: {requests: {cpu: 30}}}]")
	c.AddPodOf(class)
	c.AddPodOf(class)
	s.Schedule()
	testcheck.Equal(t, "pods on each node", [2]int{1, 1}, [2]int{len(nodes[0].BoundPods), len(nodes[1].BoundPods)})
}

func TestAPodPreemptsAsFewPodsAsItCan(t *testing.T) {
	c, s, nodes := newCluster(t, 2)
	small, large := c.Class("a", 2, ""), c.Class("a", 4, "")
	for range 4 {
		c.Bind(c.AddPodOf(small), nodes[0])
	}
	for range 2 {
		c.Bind(c.AddPodOf(large), nodes[1])
	}
	urgent := c.AddPodOf(c.Class("a", 4, "priorityClassName: high"))
	s.Schedule()
	testcheck.Equal(t, "its node", nodes[1].Name, urgent.Spec.NodeName)
	testcheck.Equal(t, "pods that are left", 6, c.PodCount())
}

func TestAPodPreemptsTheOneThatHasItsHostPort(t *testing.T) {
	c, s, nodes := newCluster(t, 1)
	holder, other := c.AddPodOf(c.Class("a", 1, port)), c.AddPodOf(c.Class("a", 1, ""))
	c.Bind(holder, nodes[0])
	c.Bind(other, nodes[0])
	urgent := c.AddPodOf(c.Class("a", 1, "priorityClassName: high, "+port))
	s.Schedule()
	testcheck.Equal(t, "its node", nodes[0].Name, urgent.Spec.NodeName)
	testcheck.Equal(t, "the port's holder is evicted", true, c.Pod(holder.UID) == nil)
	testcheck.Equal(t, "the other pod stays", true, c.Pod(other.UID) != nil)
}
