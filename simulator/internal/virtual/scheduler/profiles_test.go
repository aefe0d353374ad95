package scheduler

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state/statetest"
)

// newProfiledCluster returns a cluster whose scheduler has the profiles pack, which preempts, and spread, which does
// not. It has no default profile.
func newProfiledCluster(t *testing.T, nodes int) (*statetest.Cluster, *Scheduler) {
	byGPUs := func(strategy config.ScoringStrategyType) *placement.Scoring {
		gpus := []config.ResourceSpec{{Name: "nvidia.com/gpu", Weight: 1}}
		weights := placement.ScoreWeights{NodeResourcesFit: 1}
		return placement.NewScoring(weights, config.ScoringStrategy{Type: strategy, Resources: gpus}, nil)
	}
	c := statetest.NewWithProfiles(t, map[string]*placement.Profile{
		"pack":   {Scoring: byGPUs(config.MostAllocated), Preempts: true},
		"spread": {Scoring: byGPUs(config.LeastAllocated)},
	}, statetest.Group("g", "maxSize: 9"))
	s := New(Config{State: c.State})
	c.Apply(`{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 7}`)
	for range nodes {
		c.AddNode("g")
	}
	return c, s
}

func TestAPodIsPlacedByItsProfile(t *testing.T) {
	for name, want := range map[string]int{"pack": 1, "spread": 3, "default-scheduler": 0} {
		c, s := newProfiledCluster(t, 3)
		class := c.Class("a", 2, "schedulerName: "+name)
		used := sets.New[uint64]()
		for range 3 {
			p := c.AddPodOf(class)
			s.Schedule()
			if p.Node != nil {
				used.Insert(p.Node.Serial)
			}
		}
		testcheck.Equal(t, "nodes used by "+name, want, used.Len())
	}
}

func TestAPodPreemptsOnlyIfItsProfileDoes(t *testing.T) {
	for name, want := range map[string]bool{"pack": true, "spread": false} {
		c, s := newProfiledCluster(t, 1)
		c.AddPodOf(c.Class("a", 8, "schedulerName: "+name))
		s.Schedule()
		urgent := c.AddPodOf(c.Class("a", 8, "priorityClassName: high, schedulerName: "+name))
		s.Schedule()
		testcheck.Equal(t, name, want, urgent.Node != nil)
	}
}
