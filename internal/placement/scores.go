package placement

import (
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/quotamark/quotamark/internal/resources"
)

// ResourceScore returns the sum of the scores that NodeResourcesFit, with the LeastAllocated strategy, and
// NodeResourcesBalancedAllocation give a node. Each is from 0 to 100, and higher is better.
func (m *Matcher) ResourceScore(node *Node) int64 {
	size := cpuAndMemory(&node.allocatable)
	before := cpuAndMemory(node.Pods.Requests())
	own := cpuAndMemory(&m.requests)
	scored := m.scoringRequestsOn(node)
	score := (percentFree(scored.cpu, size.cpu) + percentFree(scored.memory, size.memory)) / 2
	if own != (cpuMemory{}) {
		// A pod that leaves the balance as it is scores 75.
		score += (150 + balance(before.plus(own), size) - balance(before, size)) / 2
	}
	return score
}

// scoringRequestsOn returns the CPU and memory that NodeResourcesFit counts on a node once the pod is bound to it.
func (m *Matcher) scoringRequestsOn(node *Node) cpuMemory {
	return m.spec.scoringRequests.plus(node.Pods.orEmpty().scoringRequests)
}

// cpuMemory holds the two resources that are scored, in millicores and bytes.
type cpuMemory struct{ cpu, memory int64 }

func cpuAndMemory(p *resources.Packed) cpuMemory {
	return cpuMemory{p.Get(corev1.ResourceCPU), p.Get(corev1.ResourceMemory)}
}

func (c cpuMemory) plus(other cpuMemory) cpuMemory {
	return cpuMemory{resources.Sum(c.cpu, other.cpu), resources.Sum(c.memory, other.memory)}
}

// defaultScoringRequests holds what kube-scheduler's scoring assumes for a container without a CPU or memory request.
var defaultScoringRequests = corev1.ResourceList{
	corev1.ResourceCPU:    *resource.NewMilliQuantity(schedulerutil.DefaultMilliCPURequest, resource.DecimalSI),
	corev1.ResourceMemory: *resource.NewQuantity(schedulerutil.DefaultMemoryRequest, resource.BinarySI),
}

// scoringRequestsOf returns a pod's CPU and memory requests, with defaults in place of missing ones.
func scoringRequestsOf(pod *corev1.Pod) cpuMemory {
	options := resourcehelper.PodResourcesOptions{NonMissingContainerRequests: defaultScoringRequests}
	return cpuAndMemory(new(resources.Pack(resourcehelper.PodRequests(pod, options))))
}

// percentFree returns the unused part of size, from 0 to 100.
func percentFree(used, size int64) int64 {
	return resources.Times(max(size-used, 0), 100) / max(size, 1)
}

// balance scores how evenly CPU and memory are used: 100 for equal shares, and 50 if one is full and the other unused.
func balance(used, size cpuMemory) int64 {
	share := func(used, size int64) float64 { return min(float64(used)/float64(max(size, 1)), 1) }
	return int64(100 * (1 - math.Abs(share(used.cpu, size.cpu)-share(used.memory, size.memory))/2))
}

// Preference holds a pod's raw NodeAffinity and TaintToleration scores for one node, before they are normalized.
type Preference struct {
	// affinity is the total weight of the preferred node affinity terms that the node matches.
	affinity int64
	// untolerated counts the node's PreferNoSchedule taints that the pod does not tolerate.
	untolerated int64
}

// Preference returns the pod's raw scores for a node. They depend only on its labels, name and taints, so a caller can
// compute them once for a group's template.
func (m *Matcher) Preference(node *corev1.Node) (p Preference) {
	if m.preferred != nil {
		p.affinity = m.preferred.Score(node)
	}
	for _, taint := range node.Spec.Taints {
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !m.rules.tolerates(&taint) {
			p.untolerated++
		}
	}
	return p
}

// Max returns the higher value of each of the two raw scores.
func (p Preference) Max(other Preference) Preference {
	return Preference{max(p.affinity, other.affinity), max(p.untolerated, other.untolerated)}
}

// Score normalizes the raw scores, and adds them with kube-scheduler's default weights. highest is the Max over all
// feasible nodes.
func (p Preference) Score(highest Preference) int64 {
	const nodeAffinityWeight, taintTolerationWeight = 2, 3
	return p.weighted(highest, nodeAffinityWeight, taintTolerationWeight)
}

// weighted normalizes the raw scores to a range of 0 to 100, and adds them with the given weights.
func (p Preference) weighted(highest Preference, nodeAffinityWeight, taintTolerationWeight int64) int64 {
	nodeAffinity := 100 * p.affinity / max(highest.affinity, 1)
	taintToleration := 100 - 100*p.untolerated/max(highest.untolerated, 1)
	return nodeAffinityWeight*nodeAffinity + taintTolerationWeight*taintToleration
}
