package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestEstimate(t *testing.T) {
	template := node("new", zone("a"))
	runEstimateCases(t, []estimateCase{
		{name: "first fit", template: template, pods: sized("3", "3", "1", "1"), want: assignment{0, 1, 0, 1}},
		{name: "a pod that is too large", template: template, pods: sized("5", "1"), want: assignment{unplaced, 0}},
		{
			name:     "daemons take room on each node",
			template: node("new", running(daemon("agent", cpu("2")))), pods: replicas(3, "web"),
			want: assignment{0, 0, 1},
		},
		{
			name:     "the first pod beyond the limit ends the estimate",
			template: template, pods: sized("3", "3", "1"), limit: 1, want: assignment{0, unplaced, unplaced},
		},
		{
			name:     "host ports need a node each, up to the limit",
			template: template, pods: replicas(4, "web", hostPort(80)), limit: 2,
			want: assignment{0, 1, unplaced, unplaced},
		},
		{
			name:     "pods that are not plain are placed first",
			template: template, pods: pods{pod("db", cpu("3")), pod("web", cpu("3"), hostPort(80))},
			want: assignment{1, 0},
		},
		{
			name:     "each new node has its own hostname",
			template: template, pods: replicas(3, "web", avoids("web", hostKey)), want: assignment{0, 1, 2},
		},
		{
			name:     "new nodes share their zone",
			template: template, pods: replicas(2, "web", avoids("web", zoneKey)), want: assignment{0, unplaced},
		},
		{
			name:     "affinity is retried after its target is placed",
			template: template, pods: pods{pod("web", near("db", hostKey)), pod("db")}, want: assignment{0, 0},
		},
		{
			name:    "an empty node in the cluster forces spread",
			objects: withNodes(node("n0")), template: template, pods: replicas(3, "web", spread(hostKey)),
			want: assignment{0, 1, 2},
		},
	})
}

func TestNodesNeededReusesOnlyResultsThatApply(t *testing.T) {
	small := node("small")
	twin := node("twin")
	large := node("large", allocatable(corev1.ResourceCPU, "8"))
	cluster := placement.NewCluster(placement.Objects{Templates: nodes{small, twin, large}}, replicas(10, "web"))
	testcheck.Equal(t, "without a fork", 3, cluster.Simulate().NodesNeeded(small, cluster.Pending, 10))

	// The order matters: each step sees what the earlier ones have cached in the parent.
	parent := cluster.Simulate()
	for _, step := range []struct {
		name              string
		template          *placement.Node
		pods, limit, want int
	}{
		{name: "cut short by the limit", template: small, pods: 10, limit: 2, want: 2},
		{name: "a higher limit", template: small, pods: 10, limit: 10, want: 3},
		{name: "a lower limit", template: small, pods: 10, limit: 1, want: 1},
		{name: "an equivalent template", template: twin, pods: 10, limit: 10, want: 3},
		{name: "a larger template", template: large, pods: 10, limit: 10, want: 2},
		{name: "fewer pods", template: small, pods: 4, limit: 10, want: 1},
	} {
		got := parent.Fork().NodesNeeded(step.template, cluster.Pending[:step.pods], step.limit)
		testcheck.Equal(t, step.name, step.want, got)
	}
}

func TestNodesNeededDependsOnWhereTheForkPlacedPlainPods(t *testing.T) {
	inA := node("n0", zone("a"))
	inB := node("n1", zone("b"))
	template := node("new", zone("a"))
	objects := placement.Objects{Nodes: nodes{inA, inB}, Templates: nodes{template}}
	cluster := placement.NewCluster(objects, pods{pod("db"), pod("web", near("db", zoneKey), spread(hostKey))})

	parent := cluster.Simulate()
	for _, step := range []struct {
		name   string
		dbNode *placement.Node
		want   int
	}{
		{"db in the template's zone", inA, 1},
		{"db in another zone", inB, 0},
		{"db in the template's zone again", inA, 1},
	} {
		fork := parent.Fork()
		if _, ok := fork.NewPacker(step.dbNode).Place(cluster.Pending[0], nil); !ok {
			t.Fatalf("%s: db got no node", step.name)
		}
		testcheck.Equal(t, step.name, step.want, fork.NodesNeeded(template, cluster.Pending[1:], 10))
	}
}
