package placement_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestReadRequests(t *testing.T) {
	initContainer := func(restartPolicy *corev1.ContainerRestartPolicy) podOption {
		container := corev1.Container{Name: "init", Resources: cpuRequest("2"), RestartPolicy: restartPolicy}
		return func(p *corev1.Pod) { p.Spec.InitContainers = []corev1.Container{container} }
	}
	overhead := func(p *corev1.Pod) { p.Spec.Overhead = cpuRequest("250m").Requests }
	runningWith3 := func(p *corev1.Pod) {
		p.Spec.NodeName = "n0"
		p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", Resources: new(cpuRequest("3"))}}
	}
	infeasible := func(p *corev1.Pod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	podLevelFrom3To2 := func(p *corev1.Pod) {
		p.Spec.NodeName = "n0"
		p.Spec.Resources = new(cpuRequest("2"))
		p.Status.Resources = new(cpuRequest("3"))
	}
	for name, c := range map[string]struct {
		pod        *placement.Pod
		millicores int64
	}{
		"one container":                {pod("web"), 1000},
		"a larger init container":      {pod("web", initContainer(nil)), 2000},
		"a sidecar adds":               {pod("web", initContainer(new(corev1.ContainerRestartPolicyAlways))), 3000},
		"overhead adds":                {pod("web", overhead), 1250},
		"shrinking holds the old size": {pod("web", runningWith3), 3000},
		"growing holds the new size":   {pod("web", runningWith3, cpu("4")), 4000},
		"an infeasible resize":         {pod("web", runningWith3, cpu("4"), infeasible), 3000},
		"a pod-level resize":           {pod("web", podLevelFrom3To2), 3000},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "requests", resources.Amounts{corev1.ResourceCPU: c.millicores}, c.pod.Spec.Requests)
		})
	}
}

func TestReadSharesSpecs(t *testing.T) {
	bound := func(p *corev1.Pod) { p.Spec.NodeName = "n0" }
	image := func(p *corev1.Pod) { p.Spec.Containers[0].Image = "other" }
	for name, c := range map[string]struct {
		a, b *placement.Pod
		want bool
	}{
		"metadata":                    {pod("web"), pod("db", inNamespace("other")), true},
		"image and volumes":           {pod("web"), pod("web", image, mountsClaim("data")), true},
		"requests":                    {pod("web"), pod("web", cpu("2")), false},
		"a pending pod's selector":    {pod("web"), pod("web", selectsZone("a")), false},
		"a bound pod's selector":      {pod("web", bound), pod("web", bound, selectsZone("a")), true},
		"a bound pod's anti-affinity": {pod("web", bound), pod("web", bound, avoids("db", zoneKey)), false},
	} {
		t.Run("differing in "+name, func(t *testing.T) {
			testcheck.Equal(t, "same Spec", c.want, c.a.Spec == c.b.Spec)
		})
	}
}

func TestHasAntiAffinity(t *testing.T) {
	testcheck.Equal(t, "with anti-affinity", true, pod("web", avoids("db", zoneKey)).HasAntiAffinity())
	testcheck.Equal(t, "with affinity", false, pod("web", near("db", zoneKey)).HasAntiAffinity())
}

func TestCompetesWith(t *testing.T) {
	web := pod("web", hostPort(80))
	for name, c := range map[string]struct {
		pod, other *placement.Pod
		want       bool
	}{
		"a replica":          {web, pod("web", hostPort(80)), true},
		"a daemon":           {web, daemon("agent", hostPort(80)), false},
		"a plain pod":        {web, pod("web"), false},
		"other requests":     {web, pod("web", hostPort(80), cpu("2")), false},
		"another namespace":  {web, pod("web", hostPort(80), inNamespace("other")), false},
		"both have volumes":  {pod("web", mountsClaim("x")), pod("db", mountsClaim("y"), cpu("2")), true},
		"both claim devices": {pod("web", usesClaim("x")), pod("db", usesClaim("y"), cpu("2")), true},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "CompetesWith", c.want, c.pod.CompetesWith(c.other))
		})
	}
}
