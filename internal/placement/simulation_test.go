package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestResourcesSelectorsTaintsAndPorts(t *testing.T) {
	lacks := func(name corev1.ResourceName, requested, free string) *placement.Mismatch {
		return &placement.Mismatch{Resource: name, Requested: requested, Free: free}
	}
	requiresZoneA := func(p *corev1.Pod) {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: nodesWith(zoneKey, "a"),
		}
	}
	unselected := &placement.Mismatch{Unselected: true}
	runFitCases(t, []fitCase{
		{name: "a pod may fill the node", template: node("new"), pod: pod("web", cpu("4"))},
		{name: "too little CPU", template: node("new"), pod: pod("web", cpu("5")), want: lacks("cpu", "5", "4")},
		{
			name:     "daemons take their requests",
			template: node("new", running(daemon("agent"))), pod: pod("web", cpu("4")), want: lacks("cpu", "4", "3"),
		},
		{
			name:     "an overcommitted node has nothing free",
			template: node("new", running(daemon("agent", cpu("6")))), pod: pod("web"), want: lacks("cpu", "1", "0"),
		},
		{
			name:     "a resource that the node does not have",
			template: node("new"), pod: pod("web", requesting(gpu, "1")), want: lacks(gpu, "1", "0"),
		},
		{
			name:     "the pod limit is reached",
			template: node("new", allocatable("pods", "1"), running(daemon("agent"))),
			pod:      pod("web"), want: lacks("pods", "1", "0"),
		},
		{name: "a matching node selector", template: node("new", zone("a")), pod: pod("web", selectsZone("a"))},
		{
			name:     "the node selector is explained before resources",
			template: node("new", zone("b")), pod: pod("web", selectsZone("a"), cpu("5")), want: unselected,
		},
		{name: "matching node affinity", template: node("new", zone("a")), pod: pod("web", requiresZoneA)},
		{
			name:     "node affinity for another zone",
			template: node("new", zone("b")), pod: pod("web", requiresZoneA), want: unselected,
		},
		{
			name:     "an untolerated taint",
			template: node("new", tainted(corev1.TaintEffectNoSchedule)), pod: pod("web"),
			want: &placement.Mismatch{Taint: new(dedicatedTaint(corev1.TaintEffectNoSchedule))},
		},
		{
			name:     "a tolerated taint",
			template: node("new", tainted(corev1.TaintEffectNoSchedule)), pod: pod("web", tolerant),
		},
		{
			name:     "PreferNoSchedule does not filter",
			template: node("new", tainted(corev1.TaintEffectPreferNoSchedule)), pod: pod("web"),
		},
		{
			name:     "a daemon has the host port",
			template: node("new", running(daemon("agent", hostPort(80)))), pod: pod("web", hostPort(80)),
			want: rejected("didn't have free ports for the requested pod ports"),
		},
		{
			name:     "a daemon has another host port",
			template: node("new", running(daemon("agent", hostPort(81)))), pod: pod("web", hostPort(80)),
		},
	})
}

func TestEachCheckAddsFilters(t *testing.T) {
	type answers struct{ HasRoom, CouldFit, Fits bool }
	template := node("new", running(daemon("agent", hostPort(80))))
	for name, c := range map[string]struct {
		pod  *placement.Pod
		want answers
	}{
		"resources fail all checks":     {pod("web", cpu("5")), answers{}},
		"HasRoom ignores host ports":    {pod("web", hostPort(80)), answers{HasRoom: true}},
		"CouldFit ignores pod affinity": {pod("web", near("db", hostKey)), answers{HasRoom: true, CouldFit: true}},
		"a small plain pod passes all":  {pod("web"), answers{HasRoom: true, CouldFit: true, Fits: true}},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := placement.NewCluster(placement.Objects{Templates: nodes{template}}, pods{c.pod})
			s := cluster.Simulate()
			p := cluster.Pending[0]
			got := answers{s.HasRoom(p, template), s.CouldFit(p, template), s.Fits(p, template)}
			testcheck.Equal(t, "answers", c.want, got)
		})
	}
}

func TestForkSeesItsAncestorsAndChangesOnlyItself(t *testing.T) {
	// In each case, the second pod takes what the third needs.
	for name, pending := range map[string]pods{
		"resources":     sized("3", "1", "1"),
		"host ports":    {pod("db", hostPort(81)), pod("web", hostPort(80)), pod("web", hostPort(80))},
		"anti-affinity": {pod("db"), pod("cache"), pod("web", avoids("cache", hostKey))},
	} {
		t.Run(name, func(t *testing.T) {
			n := node("n0")
			cluster := placement.NewCluster(withNodes(n), pending)
			place := func(s *placement.Simulation, i int) {
				if _, ok := s.NewPacker(n).Place(cluster.Pending[i], nil); !ok {
					t.Fatalf("pod %d got no node", i)
				}
			}
			parent := cluster.Simulate()
			place(parent, 0)
			fork := parent.Fork()
			place(fork, 1)

			third := cluster.Pending[2]
			testcheck.Equal(t, "fits in the fork", false, fork.FitsOn(third, n))
			testcheck.Equal(t, "fits in the fork's fork", false, fork.Fork().FitsOn(third, n))
			testcheck.Equal(t, "fits in the parent", true, parent.FitsOn(third, n))
			testcheck.Equal(t, "fits in a sibling", true, parent.Fork().FitsOn(third, n))
		})
	}
}
