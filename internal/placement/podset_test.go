package placement_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestPodSet(t *testing.T) {
	agent := daemon("agent")
	web := pod("web", cpu("2"))
	huge := pod("huge", cpu("1E"))
	var empty *placement.PodSet
	both := empty.With(agent, web)
	for name, c := range map[string]struct {
		set         *placement.PodSet
		want        pods
		millicores  int64
		onlyDaemons bool
	}{
		"nil is empty":                  {empty, nil, 0, true},
		"deriving sets changes nothing": {both, pods{agent, web}, 3000, false},
		"with and without no pods":      {both.With().Without(), pods{agent, web}, 3000, false},
		"without the workload":          {both.Without(web), pods{agent}, 1000, true},
		"without the daemon":            {both.Without(agent), pods{web}, 2000, false},
		"a total saturates":             {both.With(huge), pods{agent, web, huge}, resources.Max, false},
		"a saturated total recovers":    {both.With(huge).Without(huge), pods{agent, web}, 3000, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := c.set.All(); !slices.Equal(c.want, got) {
				t.Errorf("got the pods %v, want %v", got, c.want)
			}
			testcheck.Equal(t, "CPU requests", c.millicores, c.set.Requests().Get(corev1.ResourceCPU))
			testcheck.Equal(t, "HasOnlyDaemons", c.onlyDaemons, c.set.HasOnlyDaemons())
		})
	}
}

func TestRemovedPodNoLongerAffectsPlacement(t *testing.T) {
	db := pod("db", avoids("web", hostKey))
	n := node("n0", running(db, pod("cache")))
	n.Pods = n.Pods.Without(db)
	runPackCases(t, []packCase{{
		name:    "its labels and anti-affinity are gone, and the other pod's labels remain",
		objects: withNodes(n), pods: pods{pod("web", avoids("db", hostKey), near("cache", hostKey))},
		want: assignment{0},
	}})
}
