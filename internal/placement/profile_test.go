package placement_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

// scoredUnits holds the resources of the random pods and nodes, each with the format of an amount.
var scoredUnits = []struct {
	name   corev1.ResourceName
	format string
}{
	{corev1.ResourceCPU, "%d00m"}, {corev1.ResourceMemory, "%d00Mi"}, {corev1.ResourceEphemeralStorage, "%dGi"},
	{"nvidia.com/gpu", "%d"}, {"example.com/nic", "%d"},
}

// randomAmounts returns up to limit units of each resource. It leaves a quarter of the resources out.
func randomAmounts(rng *rand.Rand, limit int) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, unit := range scoredUnits {
		if rng.IntN(4) > 0 {
			list[unit.name] = resource.MustParse(fmt.Sprintf(unit.format, 1+rng.IntN(limit)))
		}
	}
	return list
}

func randomScoredPod(rng *rand.Rand) *corev1.Pod {
	return apiPod("web", func(p *corev1.Pod) { p.Spec.Containers[0].Resources.Requests = randomAmounts(rng, 12) })
}

// randomResourceSpecs returns at least one resource, with weights up to maxWeight.
func randomResourceSpecs(rng *rand.Rand, maxWeight int64) (specs []config.ResourceSpec) {
	for _, i := range rng.Perm(len(scoredUnits))[:1+rng.IntN(len(scoredUnits))] {
		specs = append(specs, config.ResourceSpec{Name: string(scoredUnits[i].name), Weight: 1 + rng.Int64N(maxWeight)})
	}
	return specs
}

func randomStrategy(rng *rand.Rand) config.ScoringStrategy {
	types := []config.ScoringStrategyType{config.LeastAllocated, config.MostAllocated, config.RequestedToCapacityRatio}
	strategy := config.ScoringStrategy{Type: types[rng.IntN(len(types))], Resources: randomResourceSpecs(rng, 100)}
	if strategy.Type == config.RequestedToCapacityRatio {
		var shape []config.UtilizationShapePoint
		for at := rng.Int32N(40); at <= 100; at += 1 + rng.Int32N(60) {
			shape = append(shape, config.UtilizationShapePoint{Utilization: at, Score: rng.Int32N(11)})
		}
		strategy.RequestedToCapacityRatio = &config.RequestedToCapacityRatioParam{Shape: shape}
	}
	return strategy
}

// handleWithoutDRA has the one method that the resource plugins' constructors call.
type handleWithoutDRA struct{ fwk.Handle }

func (handleWithoutDRA) SharedDRAManager() fwk.SharedDRAManager { return nil }

func TestScoringAgreesWithTheRealPlugins(t *testing.T) {
	for seed := range uint64(2000) {
		rng := rand.New(rand.NewPCG(seed, 0))
		object := &corev1.Node{Status: corev1.NodeStatus{Allocatable: randomAmounts(rng, 64)}}
		ours := &placement.Node{NodeFacts: placement.FactsOf(object)}
		theirs := framework.NewNodeInfo()
		theirs.SetNode(object)
		for range rng.IntN(5) {
			bound := randomScoredPod(rng)
			ours.Pods = ours.Pods.With(new(reader.Read(bound)))
			theirs.AddPod(bound)
		}
		pending := randomScoredPod(rng)
		realScore := func(plugin fwk.Plugin, err error) int64 {
			testcheck.NoError(t, err)
			score, status := plugin.(fwk.ScorePlugin).Score(t.Context(), framework.NewCycleState(), pending, theirs)
			testcheck.NoError(t, status.AsError())
			return score
		}

		strategy := randomStrategy(rng)
		fitArgs := &config.NodeResourcesFitArgs{ScoringStrategy: &strategy}
		balanceArgs := &config.NodeResourcesBalancedAllocationArgs{Resources: randomResourceSpecs(rng, 1)}
		handle, features := handleWithoutDRA{}, feature.Features{}
		fit := realScore(noderesources.NewFit(t.Context(), fitArgs, handle, features))
		balance := realScore(noderesources.NewBalancedAllocation(t.Context(), balanceArgs, handle, features))

		// With these weights, the thousands are one score and the rest is the other.
		weights := placement.ScoreWeights{NodeResourcesFit: 1000, BalancedAllocation: 1}
		scoring := placement.NewScoring(weights, strategy, balanceArgs.Resources)
		got := scoring.ResourceScore(placement.NewMatcher(new(reader.Read(pending))), ours)
		testcheck.Equal(t, fmt.Sprint("the score for seed ", seed), 1000*fit+balance, got)
	}
}

func TestPreferenceScoreFollowsTheWeights(t *testing.T) {
	matcher := placement.NewMatcher(pod("web"))
	clean := matcher.Preference(node("n0").Object)
	avoided := matcher.Preference(node("n1", tainted(corev1.TaintEffectPreferNoSchedule)).Object)
	weighted := func(weights placement.ScoreWeights) *placement.Scoring {
		return placement.NewScoring(weights, config.ScoringStrategy{}, nil)
	}
	for name, c := range map[string]struct {
		scoring *placement.Scoring
		want    int64
	}{
		"the default":     {nil, 300},
		"a higher weight": {weighted(placement.ScoreWeights{TaintToleration: 7}), 700},
		"disabled":        {weighted(placement.ScoreWeights{NodeAffinity: 2}), 0},
	} {
		lead := c.scoring.PreferenceScore(clean, avoided) - c.scoring.PreferenceScore(avoided, avoided)
		testcheck.Equal(t, name, c.want, lead)
	}
}
