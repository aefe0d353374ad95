package placement

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"

	"github.com/quotamark/quotamark/internal/resources"
)

// Profile is the part of a kube-scheduler profile that an engine follows when it binds pods itself.
type Profile struct {
	// Scoring is nil for the default plugins, weights and arguments.
	Scoring *Scoring
	// Preempts is set if DefaultPreemption is enabled.
	Preempts bool
}

// ScoreWeights holds the weights of the simulated score plugins. A disabled plugin has 0.
type ScoreWeights struct {
	NodeResourcesFit, BalancedAllocation, NodeAffinity, TaintToleration int64
	// PodTopologySpread is for the default constraints alone.
	PodTopologySpread int64
}

// Scoring scores nodes as a profile's score plugins do. A nil Scoring gives the default profile's scores.
type Scoring struct {
	weights  ScoreWeights
	strategy config.ScoringStrategy
	// shape maps a utilization to a score. It is set only for RequestedToCapacityRatio.
	shape    func(int64) int64
	balanced []config.ResourceSpec
}

// NewScoring returns the Scoring for NodeResourcesFit's strategy and NodeResourcesBalancedAllocation's resources, which
// must have passed kube-scheduler's validation.
func NewScoring(weights ScoreWeights, strategy config.ScoringStrategy, balanced []config.ResourceSpec) *Scoring {
	s := &Scoring{weights: weights, strategy: strategy, balanced: balanced}
	if strategy.Type != config.RequestedToCapacityRatio {
		return s
	}
	// A shape's scores go up to 10, and a plugin's up to 100.
	const scale = fwk.MaxScore / config.MaxCustomPriorityScore
	points := make(helper.FunctionShape, len(strategy.RequestedToCapacityRatio.Shape))
	for i, p := range strategy.RequestedToCapacityRatio.Shape {
		points[i] = helper.FunctionShapePoint{Utilization: int64(p.Utilization), Score: scale * int64(p.Score)}
	}
	s.shape = helper.BuildBrokenLinearFunction(points)
	return s
}

// ResourceScore returns the weighted sum of the scores of NodeResourcesFit and NodeResourcesBalancedAllocation.
func (s *Scoring) ResourceScore(m *Matcher, node *Node) (score int64) {
	if s == nil {
		return m.ResourceScore(node)
	}
	if s.weights.NodeResourcesFit != 0 {
		score += s.weights.NodeResourcesFit * s.fitScore(m, node)
	}
	if s.weights.BalancedAllocation != 0 {
		score += s.weights.BalancedAllocation * s.balanceScore(m, node)
	}
	return score
}

// PreferenceScore returns the weighted sum of the normalized scores of NodeAffinity and TaintToleration. highest is the
// Max over all feasible nodes.
func (s *Scoring) PreferenceScore(p, highest Preference) int64 {
	if s == nil {
		return p.Score(highest)
	}
	return p.weighted(highest, s.weights.NodeAffinity, s.weights.TaintToleration)
}

// SpreadWeight returns the weight of PodTopologySpread's score.
func (s *Scoring) SpreadWeight() int64 {
	const defaultWeight = 2
	if s == nil {
		return defaultWeight
	}
	return s.weights.PodTopologySpread
}

// fitScore returns NodeResourcesFit's score: the weighted mean of the strategy's score for each resource.
func (s *Scoring) fitScore(m *Matcher, node *Node) int64 {
	scored := m.scoringRequestsOn(node)
	var sum, weights int64
	for _, spec := range s.strategy.Resources {
		name := corev1.ResourceName(spec.Name)
		size := m.scoredSize(node, name)
		if size == 0 {
			continue
		}
		var used int64
		switch name {
		case corev1.ResourceCPU:
			used = scored.cpu
		case corev1.ResourceMemory:
			used = scored.memory
		default:
			used = resources.Sum(node.Pods.Requests().Get(name), m.requests.Get(name))
		}
		score := s.scoreUsage(used, size)
		// RequestedToCapacityRatio leaves a resource that scores 0 out of the mean.
		if score > 0 || s.shape == nil {
			sum += spec.Weight * score
			weights += spec.Weight
		}
	}
	switch {
	case weights == 0:
		return 0
	case s.shape != nil:
		// Only this strategy rounds to the nearest score.
		return (2*sum + weights) / (2 * weights)
	default:
		return sum / weights
	}
}

// scoreUsage returns the strategy's score for one resource, from 0 to 100.
func (s *Scoring) scoreUsage(used, size int64) int64 {
	if s.strategy.Type == config.LeastAllocated {
		return percentFree(used, size)
	}
	percentUsed := resources.Times(min(used, size), 100) / size
	if s.shape != nil {
		return s.shape(percentUsed)
	}
	return percentUsed
}

// scoredSize returns a node's allocatable amount of a resource, or 0 if the resource plays no part in the pod's scores.
// Extended resources and huge pages count only for a pod that requests them.
func (m *Matcher) scoredSize(node *Node, name corev1.ResourceName) int64 {
	alwaysCounts := name == corev1.ResourceCPU || name == corev1.ResourceMemory ||
		name == corev1.ResourceEphemeralStorage
	if alwaysCounts || (name != corev1.ResourcePods && m.requests.Get(name) > 0) {
		return node.allocatable.Get(name)
	}
	return 0
}

// balanceScore returns NodeResourcesBalancedAllocation's score: 75 if the pod leaves the node's balance as it is, more
// if it improves it, and 0 if the pod requests none of the resources.
func (s *Scoring) balanceScore(m *Matcher, node *Node) int64 {
	const usualResources = 8 // a constant capacity keeps the slices off the heap
	before := make([]float64, 0, usualResources)
	after := make([]float64, 0, usualResources)
	requestsAny := false
	for _, spec := range s.balanced {
		name := corev1.ResourceName(spec.Name)
		own := m.requests.Get(name)
		requestsAny = requestsAny || own > 0
		if size := float64(m.scoredSize(node, name)); size > 0 {
			used := node.Pods.Requests().Get(name)
			before = append(before, min(float64(used)/size, 1))
			after = append(after, min(float64(resources.Sum(used, own))/size, 1))
		}
	}
	if !requestsAny {
		return 0
	}
	return (150 + evenness(after) - evenness(before)) / 2
}

// evenness scores the used shares of some resources: 100, less their standard deviation in percent.
func evenness(shares []float64) int64 {
	switch len(shares) {
	case 0, 1:
		return 100
	case 2:
		// The general formula can round differently from the one that kube-scheduler uses for two.
		return int64(100 * (1 - math.Abs(shares[0]-shares[1])/2))
	}
	count := float64(len(shares))
	var total, squares float64
	for _, share := range shares {
		total += share
	}
	for _, share := range shares {
		distance := share - total/count
		squares += distance * distance
	}
	return int64(100 * (1 - math.Sqrt(squares/count)))
}
