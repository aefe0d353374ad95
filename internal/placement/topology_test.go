package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestPodAffinity(t *testing.T) {
	inA := node("new", zone("a"))
	inB := node("new", zone("b"))
	dbInA := withNodes(node("n0", zone("a"), running(pod("db"))))
	otherDBInA := withNodes(node("n0", zone("a"), running(pod("db", inNamespace("other")))))
	otherDBInA.Namespaces = []*corev1.Namespace{
		{ObjectMeta: metav1.ObjectMeta{Name: "default"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "other", Labels: map[string]string{"team": "data"}}},
	}
	avoidsTeamDB := antiAffinity(corev1.PodAffinityTerm{
		LabelSelector:     appSelector("db"),
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "data"}},
		TopologyKey:       zoneKey,
	})
	avoidsAnyApp := antiAffinity(corev1.PodAffinityTerm{
		LabelSelector: appExpression(metav1.LabelSelectorOpExists), TopologyKey: zoneKey,
	})
	ownAntiAffinity := rejected("didn't match pod anti-affinity rules")
	othersAntiAffinity := rejected("didn't satisfy existing pods anti-affinity rules")

	runFitCases(t, []fitCase{
		{name: "affinity in the target's zone", objects: dbInA, template: inA, pod: pod("web", near("db", zoneKey))},
		{
			name:    "affinity in another zone",
			objects: dbInA, template: inB, pod: pod("web", near("db", zoneKey)),
			want: rejected("didn't match pod affinity rules"),
		},
		{name: "the first pod may satisfy its own affinity", template: inA, pod: pod("web", near("web", zoneKey))},
		{
			name:     "a new node's daemon satisfies affinity",
			template: node("new", running(daemon("agent"))), pod: pod("web", near("agent", hostKey)),
		},
		{
			name:    "anti-affinity in the target's zone",
			objects: dbInA, template: inA, pod: pod("web", avoids("db", zoneKey)), want: ownAntiAffinity,
		},
		{name: "anti-affinity in another zone", objects: dbInA, template: inB, pod: pod("web", avoids("db", zoneKey))},
		{name: "anti-affinity by hostname", objects: dbInA, template: inA, pod: pod("web", avoids("db", hostKey))},
		{
			name:    "anti-affinity with an Exists selector",
			objects: dbInA, template: inA, pod: pod("web", avoidsAnyApp), want: ownAntiAffinity,
		},
		{
			name:    "anti-affinity ignores other namespaces",
			objects: otherDBInA, template: inA, pod: pod("web", avoids("db", zoneKey)),
		},
		{
			name:    "anti-affinity with a namespace selector",
			objects: otherDBInA, template: inA, pod: pod("web", avoidsTeamDB), want: ownAntiAffinity,
		},
		{
			name:     "a bound pod's anti-affinity",
			objects:  withNodes(node("n0", zone("a"), running(pod("db", avoids("web", zoneKey))))),
			template: inA, pod: pod("web"), want: othersAntiAffinity,
		},
		{
			name:     "a new node's daemon has anti-affinity",
			template: node("new", running(daemon("agent", avoids("web", hostKey)))),
			pod:      pod("web"), want: othersAntiAffinity,
		},
	})
}

func appExpression(operator metav1.LabelSelectorOperator) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: operator}}}
}

func TestTopologySpread(t *testing.T) {
	inA := node("new", zone("a"))
	busyA := node("n0", zone("a"), running(pod("web", labeled("revision", "1"))))
	emptyB := node("n1", zone("b"))
	taintedB := node("n1", zone("b"), tainted(corev1.TaintEffectNoSchedule))
	skewed := withNodes(busyA, emptyB)

	maxSkew2 := func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = 2 }
	twoDomains := func(c *corev1.TopologySpreadConstraint) { c.MinDomains = new(int32(2)) }
	byRevision := func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{"revision"} }
	emptySelector := func(c *corev1.TopologySpreadConstraint) { c.LabelSelector = &metav1.LabelSelector{} }
	honorTaints := func(c *corev1.TopologySpreadConstraint) {
		c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
	}
	web := pod("web", spread(zoneKey))
	tooSkewed := rejected("didn't match pod topology spread constraints")

	runFitCases(t, []fitCase{
		{name: "the fuller zone", objects: skewed, template: inA, pod: web, want: tooSkewed},
		{name: "the emptier zone", objects: skewed, template: node("new", zone("b")), pod: web},
		{name: "a larger maxSkew", objects: skewed, template: inA, pod: pod("web", spread(zoneKey, maxSkew2))},
		{name: "the only zone", objects: withNodes(busyA), template: inA, pod: web},
		{
			name:    "fewer zones than minDomains",
			objects: withNodes(busyA), template: inA, pod: pod("web", spread(zoneKey, twoDomains)), want: tooSkewed,
		},
		{
			name:    "a node without the topology key",
			objects: skewed, template: node("new"), pod: web,
			want: rejected("didn't match pod topology spread constraints (missing required label)"),
		},
		{
			name:     "a terminating pod is not counted",
			objects:  withNodes(node("n0", zone("a"), running(pod("web", terminating))), emptyB),
			template: inA, pod: web,
		},
		{
			name:    "a zone that the pod does not select is not counted",
			objects: skewed, template: inA, pod: pod("web", spread(zoneKey), selectsZone("a")),
		},
		{name: "a tainted zone counts", objects: withNodes(busyA, taintedB), template: inA, pod: web, want: tooSkewed},
		{
			name:    "a tainted zone is not counted if taints are honored",
			objects: withNodes(busyA, taintedB), template: inA, pod: pod("web", spread(zoneKey, honorTaints)),
		},
		{
			name:    "matchLabelKeys counts the same revision",
			objects: skewed, template: inA, pod: pod("web", labeled("revision", "1"), spread(zoneKey, byRevision)),
			want: tooSkewed,
		},
		{
			name:    "matchLabelKeys ignores another revision",
			objects: skewed, template: inA, pod: pod("web", labeled("revision", "2"), spread(zoneKey, byRevision)),
		},
		{
			name:    "an empty selector counts no pod",
			objects: skewed, template: inA, pod: pod("web", spread(zoneKey, emptySelector)),
		},
	})
}

func TestAddedNodeIsANewSpreadDomain(t *testing.T) {
	busy := node("n0", running(pod("web")))
	template := node("new")
	objects := placement.Objects{Nodes: nodes{busy}, Templates: nodes{template}}
	cluster := placement.NewCluster(objects, pods{pod("web", spread(hostKey))})
	s := cluster.Simulate()

	testcheck.Equal(t, "fits on the only node", true, s.FitsOn(cluster.Pending[0], busy))
	s.NewPacker().AddNode(template)
	testcheck.Equal(t, "fits there once an empty node exists", false, s.FitsOn(cluster.Pending[0], busy))
}

func TestInvalidSelectorBlocksItsPod(t *testing.T) {
	invalid := appExpression("Resembles")
	for name, option := range map[string]podOption{
		"anti-affinity": antiAffinity(corev1.PodAffinityTerm{LabelSelector: invalid, TopologyKey: zoneKey}),
		"spread":        spread(zoneKey, func(c *corev1.TopologySpreadConstraint) { c.LabelSelector = invalid }),
	} {
		t.Run(name, func(t *testing.T) {
			template := node("new", zone("a"))
			cluster := placement.NewCluster(placement.Objects{Templates: nodes{template}}, pods{pod("web", option)})
			mismatch := cluster.Simulate().Explain(cluster.Pending[0], template)
			if mismatch == nil {
				t.Fatal("the pod fits, want a mismatch")
			}
			testcheck.Contains(t, "message", mismatch.Filter, "Resembles")
		})
	}
}
