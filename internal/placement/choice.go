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

// Matcher is kube-scheduler's view of one kind of pod, for an engine that binds pods itself. It holds the filters
// of a plain pod, and the scores that depend only on the pod and the node.
type Matcher struct {
	spec      *Spec
	requests  resources.Packed
	rules     *nodeRules
	preferred *nodeaffinity.PreferredSchedulingTerms
}

// NewMatcher takes a pod that has no node.
func NewMatcher(pod *Pod) *Matcher {
	c := &Matcher{spec: pod.Spec, rules: newNodeRules(pod.Spec.Pod)}
	c.requests = c.requests.Plus(pod.Spec.Requests)
	if affinity := pod.Spec.Pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		terms := affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
		c.preferred, _ = nodeaffinity.NewPreferredSchedulingTerms(terms) // bad terms prefer nothing
	}
	return c
}

// Fingerprint is equal for pods that take the same of a node and are scored alike, and otherwise as good as random.
func (c *Matcher) Fingerprint() uint64 {
	digest := sha256.Sum256(fmt.Append(nil, c.spec.Requests, c.spec.scored))
	return binary.BigEndian.Uint64(digest[:])
}

// Admits reports whether a node's labels and taints let the pod on.
func (c *Matcher) Admits(node *corev1.Node) bool { return c.Tolerates(node) && c.rules.selects(node) }

// Tolerates is Admits for the taints alone.
func (c *Matcher) Tolerates(node *corev1.Node) bool { return c.rules.untolerated(node) == nil }

// HasRoom reports whether the pod's requests fit beside a node's pods.
func (c *Matcher) HasRoom(node *Node) bool {
	return int64(len(node.Pods.All())) < node.allocatable.Get(corev1.ResourcePods) &&
		c.requests.FitsBeside(node.Pods.Requests(), &node.allocatable)
}

// ResourceScore is the sum of the plugins NodeResourcesFit, with LeastAllocated, and NodeResourcesBalancedAllocation.
func (c *Matcher) ResourceScore(node *Node) int64 {
	size, before, own := cpuAndMemory(&node.allocatable), cpuAndMemory(node.Pods.Requests()), cpuAndMemory(&c.requests)
	scored := c.spec.scored
	for _, pod := range node.Pods.All() {
		scored = scored.plus(pod.Spec.scored)
	}
	score := (percentFree(scored.cpu, size.cpu) + percentFree(scored.memory, size.memory)) / 2
	if own != (compute{}) {
		// A pod that leaves the balance as it is scores 75.
		score += (150 + balance(before.plus(own), size) - balance(before, size)) / 2
	}
	return score
}

// compute is the two resources that are scored.
type compute struct{ cpu, memory int64 }

func cpuAndMemory(p *resources.Packed) compute {
	return compute{p.Get(corev1.ResourceCPU), p.Get(corev1.ResourceMemory)}
}

func (f compute) plus(other compute) compute {
	return compute{resources.Sum(f.cpu, other.cpu), resources.Sum(f.memory, other.memory)}
}

// leastScored is what a container that requests nothing is scored as.
var leastScored = corev1.ResourceList{
	corev1.ResourceCPU:    *resource.NewMilliQuantity(schedulerutil.DefaultMilliCPURequest, resource.DecimalSI),
	corev1.ResourceMemory: *resource.NewQuantity(schedulerutil.DefaultMemoryRequest, resource.BinarySI),
}

func scoredRequests(pod *corev1.Pod) compute {
	options := resourcehelper.PodResourcesOptions{NonMissingContainerRequests: leastScored}
	return cpuAndMemory(new(resources.Pack(resourcehelper.PodRequests(pod, options))))
}

func percentFree(used, size int64) int64 {
	return resources.Times(max(size-used, 0), 100) / max(size, 1)
}

// balance is 100 if equal shares of CPU and memory are used, and 50 if one is full and the other unused.
func balance(used, size compute) int64 {
	share := func(used, size int64) float64 { return min(float64(used)/float64(max(size, 1)), 1) }
	return int64(100 * (1 - math.Abs(share(used.cpu, size.cpu)-share(used.memory, size.memory))/2))
}

// Preference is how a pod likes a node's labels and taints, before that is set against other nodes.
type Preference struct{ affinity, untolerated int64 }

// Preference is the same for all nodes of a group.
func (c *Matcher) Preference(node *corev1.Node) (p Preference) {
	if c.preferred != nil {
		p.affinity = c.preferred.Score(node)
	}
	for _, taint := range node.Spec.Taints {
		tolerated := schedulinghelper.TolerationsTolerateTaint(klog.Background(), c.rules.tolerations, &taint, true)
		if taint.Effect == corev1.TaintEffectPreferNoSchedule && !tolerated {
			p.untolerated++
		}
	}
	return p
}

// Max returns the higher of each part.
func (p Preference) Max(other Preference) Preference {
	return Preference{max(p.affinity, other.affinity), max(p.untolerated, other.untolerated)}
}

// Score is the weighted sum of the plugins NodeAffinity and TaintToleration. most is over the nodes that have room.
func (p Preference) Score(most Preference) int64 {
	return 2*(100*p.affinity/max(most.affinity, 1)) + 3*(100-100*p.untolerated/max(most.untolerated, 1))
}
