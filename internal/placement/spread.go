package placement

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// spreadRule is a DoNotSchedule constraint: which pods it counts, and on which nodes.
type spreadRule struct {
	selector    labels.Selector
	topologyKey string
	// allKeys holds the topology keys of all the pod's constraints. A node must have them all to count.
	allKeys                    []string
	honorAffinity, honorTaints bool
}

func spreadRulesOf(pod *Pod) (rules []spreadRule) {
	constraints := pod.Spec.Pod.Spec.TopologySpreadConstraints
	var allKeys []string
	for _, constraint := range constraints {
		allKeys = append(allKeys, constraint.TopologyKey)
	}
	const honor = corev1.NodeInclusionPolicyHonor
	for _, constraint := range constraints {
		rules = append(rules, spreadRule{
			selector:      spreadSelector(constraint, *pod.labels),
			topologyKey:   constraint.TopologyKey,
			allKeys:       allKeys,
			honorAffinity: ptr.Deref(constraint.NodeAffinityPolicy, honor) == honor,
			honorTaints:   ptr.Deref(constraint.NodeTaintsPolicy, "") == honor,
		})
	}
	return rules
}

func spreadSelector(constraint corev1.TopologySpreadConstraint, own labels.Set) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector)
	if err != nil {
		return labels.Nothing() // the plugin reports it
	}
	for _, key := range constraint.MatchLabelKeys {
		if same, err := labels.NewRequirement(key, selection.Equals, []string{own[key]}); err == nil && own.Has(key) {
			selector = selector.Add(*same)
		}
	}
	if selector.Empty() {
		return labels.Nothing() // the scheduler counts no pod for it
	}
	return selector
}

// domain is the nodes with one value of a topology key.
type domain struct {
	// node is any of them.
	node *Node
	pods int
}

// spreadCounts finds a rule's lowest domain. Whether a pod may run is for the plugin to say.
type spreadCounts struct {
	*spreadRule
	rules *nodeRules
	// existing has a node of each domain in the cluster.
	existing []*Node

	occupied map[string]domain
	// sample is a pod that the rule counts, and nil while there is none.
	sample *Pod
	// nextEmpty is the first of the existing and added nodes whose domain may have no pod.
	nextEmpty int
	// minimum is no more than the pods of any occupied domain.
	minimum int
}

// domainsKey is equal for rules that have the same domains.
type domainsKey struct {
	rules                      *nodeRules
	topologyKey, allKeys       string
	honorAffinity, honorTaints bool
}

func (c *constraints) newSpreadCounts(of *class, rule *spreadRule) spreadCounts {
	counts := spreadCounts{spreadRule: rule, rules: of.rules, occupied: map[string]domain{}}
	key := domainsKey{of.rules, rule.topologyKey, strings.Join(rule.allKeys, " "), rule.honorAffinity, rule.honorTaints}
	existing, known := c.domains[key]
	if !known {
		seen := sets.New[string]()
		for _, node := range c.cluster.objects.Nodes {
			if value, _ := node.label(rule.topologyKey); !seen.Has(value) && counts.includes(node) {
				existing = append(existing, node)
				seen.Insert(value)
			}
		}
		c.domains[key] = existing
	}
	counts.existing = existing
	return counts
}

// detach lets a copy change without changing the original.
func (s *spreadCounts) detach() { s.occupied = maps.Clone(s.occupied) }

func (s *spreadCounts) includes(node *Node) bool {
	lacks := func(key string) bool {
		_, found := node.label(key)
		return !found
	}
	return !slices.ContainsFunc(s.allKeys, lacks) && (!s.honorAffinity || s.rules.selects(node.Object)) &&
		(!s.honorTaints || s.rules.untolerated(node.Object) == nil)
}

// add takes a pod that the selector matches, and reports whether it counts.
func (s *spreadCounts) add(bound boundPod) bool {
	if bound.pod.Terminating || !s.includes(bound.node) {
		return false
	}
	value, _ := bound.node.label(s.topologyKey)
	if s.occupied[value].pods == 0 {
		s.minimum = 0
	}
	s.occupied[value] = domain{bound.node, s.occupied[value].pods + 1}
	s.sample = bound.pod
	return true
}

// isBehind reports whether a node has been added that may be a new lowest domain.
func (s *spreadCounts) isBehind(added []*Node) bool {
	return s.sample != nil && s.minimum > 0 && s.nextEmpty < len(s.existing)+len(added)
}

func (s *spreadCounts) lowest(added []*Node) domain {
	// Pods are only ever added, so a domain that has one need not be looked at again.
	for ; s.nextEmpty < len(s.existing)+len(added); s.nextEmpty++ {
		var node *Node
		if s.nextEmpty < len(s.existing) {
			node = s.existing[s.nextEmpty]
		} else {
			node = added[s.nextEmpty-len(s.existing)]
		}
		if value, _ := node.label(s.topologyKey); s.occupied[value].pods == 0 && s.includes(node) {
			return domain{node: node}
		}
	}
	lowest := domain{pods: math.MaxInt}
	for _, d := range s.occupied {
		if d.pods < lowest.pods {
			lowest = d
		}
		if lowest.pods <= max(s.minimum, 1) {
			break
		}
	}
	return lowest
}
