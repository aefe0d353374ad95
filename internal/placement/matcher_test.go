package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestMatcherFilters(t *testing.T) {
	type answers struct{ Admits, Tolerates, HasRoom bool }
	matcher := placement.NewMatcher(pod("web", cpu("2"), selectsZone("a")))
	for name, c := range map[string]struct {
		node *placement.Node
		want answers
	}{
		"a suitable node": {node("n0", zone("a")), answers{Admits: true, Tolerates: true, HasRoom: true}},
		"another zone":    {node("n0", zone("b")), answers{Tolerates: true, HasRoom: true}},
		"a taint":         {node("n0", zone("a"), tainted(corev1.TaintEffectNoSchedule)), answers{HasRoom: true}},
		"too little CPU": {
			node("n0", zone("a"), running(pod("db", cpu("3")))), answers{Admits: true, Tolerates: true},
		},
		"the pod limit": {
			node("n0", zone("a"), allocatable("pods", "1"), running(pod("db"))), answers{Admits: true, Tolerates: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := answers{matcher.Admits(c.node.Object), matcher.Tolerates(c.node.Object), matcher.HasRoom(c.node)}
			testcheck.Equal(t, "answers", c.want, got)
		})
	}
}

func TestResourceScore(t *testing.T) {
	quarter := pod("web", memory("2Gi"))
	noRequests := func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = nil }
	for name, c := range map[string]struct {
		pod                      *placement.Pod
		bound                    pods
		leastAllocated, balanced int64
	}{
		"a quarter of both resources": {pod: quarter, leastAllocated: 75, balanced: 75},
		"bound pods count":            {pod: quarter, bound: pods{quarter}, leastAllocated: 50, balanced: 75},
		// Half of the CPU and a quarter of the memory lower the balance from 100 to 87.
		"an uneven pod": {pod: pod("web", cpu("2"), memory("2Gi")), leastAllocated: 62, balanced: 68},
		// It is scored as 100m and 200Mi, and not for balance.
		"a pod without requests": {pod: pod("web", noRequests), leastAllocated: 97},
	} {
		t.Run(name, func(t *testing.T) {
			got := placement.NewMatcher(c.pod).ResourceScore(node("n0", running(c.bound...)))
			testcheck.Equal(t, "score", c.leastAllocated+c.balanced, got)
		})
	}
}

func TestPreferenceScore(t *testing.T) {
	matcher := placement.NewMatcher(pod("web", func(p *corev1.Pod) {
		p.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
				{Weight: 10, Preference: nodesWith(zoneKey, "a").NodeSelectorTerms[0]},
				{Weight: 5, Preference: nodesWith(zoneKey, "b").NodeSelectorTerms[0]},
			},
		}
	}))
	// Node affinity gives up to 200, and the absence of PreferNoSchedule taints up to 300.
	cases := map[string]struct {
		node *placement.Node
		want int64
	}{
		"the first choice":          {node("n0", zone("a")), 500},
		"the second choice":         {node("n1", zone("b")), 400},
		"no preferred zone":         {node("n2", zone("c")), 300},
		"the first choice, tainted": {node("n3", zone("a"), tainted(corev1.TaintEffectPreferNoSchedule)), 200},
	}
	var highest placement.Preference
	for _, c := range cases {
		highest = highest.Max(matcher.Preference(c.node.Object))
	}
	for name, c := range cases {
		testcheck.Equal(t, name, c.want, matcher.Preference(c.node.Object).Score(highest))
	}
}

func TestFingerprint(t *testing.T) {
	web := placement.NewMatcher(pod("web")).Fingerprint()
	for name, c := range map[string]struct {
		pod  *placement.Pod
		want bool
	}{
		"the same requests":                    {pod("db", selectsZone("a")), true},
		"other requests":                       {pod("web", cpu("2")), false},
		"an explicit zero, which scores apart": {pod("web", memory("0")), false},
	} {
		testcheck.Equal(t, name, c.want, placement.NewMatcher(c.pod).Fingerprint() == web)
	}
}

func TestAMatcherNeedsItsHostPortsFree(t *testing.T) {
	udp := func(p *corev1.Pod) { p.Spec.Containers[0].Ports[0].Protocol = corev1.ProtocolUDP }
	matcher := placement.NewMatcher(pod("web", hostPort(80)))
	for name, c := range map[string]struct {
		bound pods
		want  int
	}{
		"an empty node takes only one": {nil, 1},
		"the same port":                {pods{pod("db", hostPort(80))}, 0},
		"another port":                 {pods{pod("db", hostPort(81))}, 1},
		"another protocol":             {pods{pod("db", hostPort(80), udp)}, 1},
	} {
		n := node("n0", running(c.bound...))
		testcheck.Equal(t, name+": RoomFor", c.want, matcher.RoomFor(n))
		testcheck.Equal(t, name+": HasRoom", c.want > 0, matcher.HasRoom(n))
	}
}
