package autoscaler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quotamark/quotamark/internal/resources"
)

// An expander gives each option a score, of which the lowest is best. A score of +Inf rules the option out, unless all
// have it.
type expander func(*scan, *option) float64

const (
	// RandomExpander must be the last of a chain.
	RandomExpander = "random"
	// PriceExpander needs Settings.Prices.
	PriceExpander = "price"
)

// expanders holds the values of --expander. To add one, add it here.
var expanders = map[string]expander{
	"least-waste":  (*scan).waste,
	"least-nodes":  func(_ *scan, o *option) float64 { return float64(o.nodes) },
	"most-pods":    func(_ *scan, o *option) float64 { return -float64(len(o.pods)) },
	PriceExpander:  (*scan).relativePrice,
	"priority":     (*scan).priorityRank,
	RandomExpander: (*scan).lottery,
}

// parseExpanders splits the value of --expander. It returns nil for a chain with the grpc expander, which calls another
// program.
func parseExpanders(value string) ([]string, error) {
	names := strings.Split(value, ",")
	for i, name := range names {
		switch {
		case expanders[name] == nil && name != "grpc":
			return nil, fmt.Errorf("--expander=%s: want some of %s, got %q",
				value, strings.Join(slices.Sorted(maps.Keys(expanders)), ", "), name)
		case slices.Index(names, name) < i:
			return nil, fmt.Errorf("--expander=%s: %s is given twice", value, name)
		case name == RandomExpander && i < len(names)-1:
			return nil, fmt.Errorf("--expander=%s: no expander can follow %s", value, name)
		}
	}
	if slices.Contains(names, "grpc") {
		return nil, nil
	}
	return names, nil
}

// expand returns the best of some options. Each expander of the chain keeps those with its lowest score.
// Cluster-autoscaler picks at random among the last ones. Without a seed, this takes the first in the configuration.
func (s *scan) expand(options []*option) *option {
	for _, name := range s.settings.Expanders {
		if len(options) == 1 {
			break
		}
		scores := map[*option]float64{}
		lowest := math.Inf(1)
		for _, o := range options {
			scores[o] = expanders[name](s, o)
			lowest = min(lowest, scores[o])
		}
		options = slices.DeleteFunc(options, func(o *option) bool { return scores[o] > lowest })
	}
	if s.settings.Seed == 0 {
		return options[0]
	}
	return slices.MinFunc(options, func(a, b *option) int { return cmp.Compare(s.lottery(a), s.lottery(b)) })
}

// waste adds up the shares of the new nodes' CPU and memory that the pods would leave unused. GPUs do not count.
func (s *scan) waste(o *option) (waste float64) {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		capacity := float64(o.nodes) * float64(resources.RoundUp(name, o.group.Template.Status.Capacity[name]))
		var requested int64
		for _, pod := range o.pods {
			requested = resources.Sum(requested, pod.Spec.Requests[name])
		}
		waste += (capacity - float64(requested)) / max(capacity, 1)
	}
	return waste
}

// lottery returns a number that depends only on the seed, the group, its size and the time of the scan. So every run in
// virtual time is the same, and live runs differ, as they do with cluster-autoscaler.
func (s *scan) lottery(o *option) float64 {
	return float64(s.settings.hash(fmt.Sprint(o.group.Name, " ", o.group.targetSize(), " ", s.now.Unix())))
}

// relativePrice is what the new nodes cost for what their pods are worth, with a penalty for nodes that are much larger
// or smaller than suits a cluster of this size. The penalty fades for a large scale-up.
func (s *scan) relativePrice(o *option) float64 {
	prices := s.settings.Prices
	// The price of a small pod on both sides keeps the ratio finite.
	small := prices.OfPod(resources.Amounts{corev1.ResourceCPU: 500, corev1.ResourceMemory: 500 << 20})
	podsPrice := small
	for _, pod := range o.pods {
		podsPrice += prices.OfPod(pod.Spec.Requests)
	}
	size := o.group.Template.Status.Capacity
	cores, preferred := size.Cpu().AsApproximateFloat64(), preferredCores(s.nodeCount)
	penalty := 1 + (max(cores/preferred, preferred/cores)-1)*(1-math.Tanh(float64(o.nodes-1)/15))
	if resources.GPUs(resources.From(size)) > 0 {
		// This keeps other pods off GPU nodes, and is the same for all that a pod with GPUs can use.
		penalty = 1000
	}
	return penalty * (float64(o.nodes)*prices[o.group.Name].Price + small) / max(podsPrice, math.SmallestNonzeroFloat32)
}

// preferredCores returns the size of node that the price expander prefers in a cluster of so many nodes.
func preferredCores(nodes int) float64 {
	step, _ := slices.BinarySearch([]int{2, 6, 20, 60, 200}, nodes)
	return math.Ldexp(1, step)
}

// priorityRank is minus the highest priority of which a pattern matches the group's name. Priorities below -1 do not
// count. If no option has one, all are alike.
func (s *scan) priorityRank(o *option) float64 {
	rank := math.Inf(1)
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(o.group.Name) }
	for priority, patterns := range s.settings.Priorities {
		if priority >= -1 && slices.ContainsFunc(patterns, matches) {
			rank = min(rank, -float64(priority))
		}
	}
	return rank
}

// The name and the key of the priority expander's ConfigMap.
const (
	PrioritiesConfigMap = "cluster-autoscaler-priority-expander"
	PrioritiesKey       = "priorities"
)

// Priorities holds the patterns for the names of the groups of each priority.
type Priorities map[int][]*regexp.Regexp

// ParsePriorities parses the text of the priority expander's ConfigMap.
func ParsePriorities(text string) (Priorities, error) {
	var given map[int][]string
	if err := yaml.Unmarshal([]byte(text), &given); err != nil {
		return nil, fmt.Errorf("want a list of patterns for each whole number: %w", err)
	}
	priorities := Priorities{}
	for _, priority := range slices.Sorted(maps.Keys(given)) {
		for _, pattern := range given[priority] {
			compiled, err := regexp.Compile(pattern)
			if err != nil {
				return nil, fmt.Errorf("priority %d: %w", priority, err)
			}
			priorities[priority] = append(priorities[priority], compiled)
		}
	}
	return priorities, nil
}
