package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestIsPlain(t *testing.T) {
	otherScheduler := func(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }
	emptyDir := mounts(corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	for name, c := range map[string]struct {
		pod   *placement.Pod
		bound pods
		want  bool
	}{
		"selector and toleration": {pod: pod("web", selectsZone("a"), tolerant), want: true},
		"container port":          {pod: pod("web", hostPort(0)), want: true},
		"ScheduleAnyway spread":   {pod: pod("web", spread(zoneKey, scheduleAnyway)), want: true},
		"emptyDir":                {pod: pod("web", emptyDir), want: true},
		"host port":               {pod: pod("web", hostPort(80))},
		"pod affinity":            {pod: pod("web", near("db", zoneKey))},
		"pod anti-affinity":       {pod: pod("web", avoids("db", zoneKey))},
		"DoNotSchedule spread":    {pod: pod("web", spread(zoneKey))},
		"volume claim":            {pod: pod("web", mountsClaim("data"))},
		"resource claim":          {pod: pod("web", usesClaim("gpus"))},
		"another scheduler":       {pod: pod("web", otherScheduler)},
		"target of anti-affinity": {pod: pod("web"), bound: pods{pod("db", avoids("web", zoneKey))}},
		"unrelated anti-affinity": {pod: pod("web"), bound: pods{pod("db", avoids("db", zoneKey))}, want: true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := placement.NewCluster(withNodes(node("n0", running(c.bound...))), pods{c.pod})
			testcheck.Equal(t, "IsPlain", c.want, cluster.Pending[0].IsPlain())
		})
	}
}

func TestAwaitsPods(t *testing.T) {
	template := node("new", running(daemon("agent")))
	for name, c := range map[string]struct {
		pods pods
		want bool
	}{
		"affinity to another pending pod": {pods{pod("web", near("db", zoneKey)), pod("db")}, true},
		"affinity to no pending pod":      {pods{pod("web", near("db", zoneKey)), pod("cache")}, false},
		"affinity to its own replicas":    {replicas(2, "web", near("web", zoneKey)), false},
		"affinity to a daemon":            {pods{pod("web", near("agent", zoneKey))}, false},
		"no affinity":                     {pods{pod("web"), pod("db")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := placement.NewCluster(placement.Objects{Templates: nodes{template}}, c.pods)
			testcheck.Equal(t, "AwaitsPods", c.want, cluster.Pending[0].AwaitsPods())
		})
	}
}

func TestPendingPodTolerates(t *testing.T) {
	for name, c := range map[string]struct {
		pod    *placement.Pod
		effect corev1.TaintEffect
		want   bool
	}{
		"NoSchedule":       {pod("web"), corev1.TaintEffectNoSchedule, false},
		"NoExecute":        {pod("web"), corev1.TaintEffectNoExecute, false},
		"PreferNoSchedule": {pod("web"), corev1.TaintEffectPreferNoSchedule, true},
		"with toleration":  {pod("web", tolerant), corev1.TaintEffectNoSchedule, true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := placement.NewCluster(placement.Objects{}, pods{c.pod})
			testcheck.Equal(t, "Tolerates", c.want, cluster.Pending[0].Tolerates(dedicatedTaint(c.effect)))
		})
	}
}

func TestEquivalentTemplates(t *testing.T) {
	first := node("first", zone("a"))
	for name, c := range map[string]struct {
		pod    *placement.Pod
		second *placement.Node
		want   bool
	}{
		"a label that no pod reads":  {pod("web"), node("second", zone("b")), true},
		"the hostname":               {pod("web", spread(hostKey)), node("second", zone("b")), true},
		"an unrequested resource":    {pod("web"), node("second", allocatable("memory", "1Gi")), true},
		"a requested resource":       {pod("web"), node("second", allocatable("cpu", "8")), false},
		"a label that a pod selects": {pod("web", selectsZone("a")), node("second", zone("b")), false},
		"a topology key":             {pod("web", spread(zoneKey)), node("second", zone("b")), false},
		"the zone, for a volume":     {pod("web", mountsClaim("data")), node("second", zone("b")), false},
		"an attach limit":            {pod("web", mountsClaim("data")), node("second", zone("a"), attaches(1)), false},
		"devices":                    {pod("web", usesTemplate("one")), node("second", devices(1)), false},
	} {
		t.Run("differing in "+name, func(t *testing.T) {
			objects := placement.Objects{Templates: nodes{first, c.second}, Devices: deviceIndex()}
			cluster := placement.NewCluster(objects, pods{c.pod})
			class := cluster.TemplateClassOf(first)
			testcheck.Equal(t, "equivalent", c.want, cluster.TemplateClassOf(c.second) == class)
			testcheck.Equal(t, "class when asked again", class, cluster.TemplateClassOf(first))
		})
	}
}
