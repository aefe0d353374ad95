package placement

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/quotamark/quotamark/internal/resources"
)

// Matcher filters and scores nodes for one pod as kube-scheduler does, for an engine that binds pods itself. It covers
// the filters that apply to a plain pod, and the scores that depend only on the pod and the node.
type Matcher struct {
	spec     *Spec
	requests resources.Packed
	rules    *nodeRules
	// preferred holds the pod's preferred node affinity, or nil if it has none.
	preferred *nodeaffinity.PreferredSchedulingTerms
}

// NewMatcher returns the Matcher of an unbound pod. A Reader drops the selectors and tolerations of a bound one.
func NewMatcher(pod *Pod) *Matcher {
	m := &Matcher{spec: pod.Spec, rules: newNodeRules(pod.Spec.Pod)}
	m.requests = m.requests.Plus(pod.Spec.Requests)
	if affinity := pod.Spec.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		terms := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		m.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(terms) // invalid terms match no node
	}
	return m
}

// Fingerprint returns a hash of the pod's requests, both as they are filtered and as they are scored.
func (m *Matcher) Fingerprint() uint64 {
	digest := sha256.Sum256(fmt.Append(nil, m.spec.Requests, m.spec.scoringRequests))
	return binary.BigEndian.Uint64(digest[:])
}

// Admits reports whether the pod tolerates a node's taints, and its selector and affinity match the node.
func (m *Matcher) Admits(node *corev1.Node) bool { return m.Tolerates(node) && m.rules.selects(node) }

// Tolerates reports whether the pod tolerates all of a node's NoSchedule and NoExecute taints.
func (m *Matcher) Tolerates(node *corev1.Node) bool { return m.rules.untolerated(node) == nil }

// RoomFor returns how many such pods a node has free resources for.
func (m *Matcher) RoomFor(node *Node) int {
	slots := node.allocatable.Get(corev1.ResourcePods) - int64(len(node.Pods.All()))
	return int(m.requests.CountBeside(node.Pods.Requests(), &node.allocatable, slots))
}

// HasRoom reports whether a node has enough free resources for the pod, and is below its pod limit.
func (m *Matcher) HasRoom(node *Node) bool {
	return int64(len(node.Pods.All())) < node.allocatable.Get(corev1.ResourcePods) &&
		m.requests.FitsBeside(node.Pods.Requests(), &node.allocatable)
}

// ResourceScore returns the sum of the scores that NodeResourcesFit, with the LeastAllocated strategy, and
// NodeResourcesBalancedAllocation give a node. Each is from 0 to 100, and higher is better.
func (m *Matcher) ResourceScore(node *Node) int64 {
	size := cpuAndMemory(&node.allocatable)
	before := cpuAndMemory(node.Pods.Requests())
	own := cpuAndMemory(&m.requests)
	scored := m.spec.scoringRequests
	for _, pod := range node.Pods.All() {
		scored = scored.plus(pod.Spec.scoringRequests)
	}
	score := (percentFree(scored.cpu, size.cpu) + percentFree(scored.memory, size.memory)) / 2
	if own != (cpuMemory{}) {
		// A pod that leaves the balance as it is scores 75.
		score += (150 + balance(before.plus(own), size) - balance(before, size)) / 2
	}
	return score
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
		tolerated := schedulinghelper.TolerationsTolerateTaint(klog.Background(), m.rules.tolerations, &taint, true)
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerated {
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
	nodeAffinity := 100 * p.affinity / max(highest.affinity, 1)
	taintToleration := 100 - 100*p.untolerated/max(highest.untolerated, 1)
	return nodeAffinityWeight*nodeAffinity + taintTolerationWeight*taintToleration
}
