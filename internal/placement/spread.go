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

// spreadRule is a parsed DoNotSchedule topology spread constraint. It says which pods are counted, and on which nodes.
type spreadRule struct {
	selector    labels.Selector
	topologyKey string
	// allKeys holds the topology keys of all the pod's constraints. A node must have them all to count.
	allKeys []string
	// honorAffinity and honorTaints are set if only nodes that the pod selects, or tolerates, are counted.
	honorAffinity, honorTaints bool
}

// spreadRulesOf parses a pod's spread constraints, with the API's default node inclusion policies.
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

// spreadSelector returns a constraint's label selector, narrowed to the pod's own values of matchLabelKeys. An invalid
// or empty selector matches no pod.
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

// domain is a topology domain: the nodes that have the same value of a topology key.
type domain struct {
	// node is any one of the domain's nodes, and pods counts the matching pods on all of them.
	node *Node
	pods int
}

// spreadCounts counts one spread rule's matching pods by domain, to find the domain with the fewest. The plugin, not
// this type, decides whether a pod may run on a node.
type spreadCounts struct {
	*spreadRule
	rules *nodeRules
	// existing holds one node of each domain in the cluster.
	existing []*Node

	// occupied holds the domains that have matching pods, by the value of the topology key.
	occupied map[string]domain
	// matchingPod is any pod that the rule has counted, or nil if there is none yet.
	matchingPod *Pod
	// nextEmpty indexes the existing nodes followed by the added ones. No earlier node is in an empty domain that
	// counts.
	nextEmpty int
	// minimum is a lower bound on the number of pods in any occupied domain.
	minimum int
}

// domainsKey is equal for rules that have the same domains.
type domainsKey struct {
	rules                      *nodeRules
	topologyKey, allKeys       string
	honorAffinity, honorTaints bool
}

// newSpreadCounts returns empty counts for one rule of a class, with the domains of the cluster's nodes.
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

// detach gives a shallow copy its own map, so that it can change without changing the original.
func (s *spreadCounts) detach() { s.occupied = maps.Clone(s.occupied) }

// includes reports whether a node counts for the rule: it has all the topology keys, and passes the node inclusion
// policies.
func (s *spreadCounts) includes(node *Node) bool {
	lacks := func(key string) bool {
		_, found := node.label(key)
		return !found
	}
	return !slices.ContainsFunc(s.allKeys, lacks) && (!s.honorAffinity || s.rules.selects(node.Object)) &&
		(!s.honorTaints || s.rules.untolerated(node.Object) == nil)
}

// add counts a pod that the selector matches, and reports whether it did. It skips a terminating pod, and one on a node
// that the rule does not include.
func (s *spreadCounts) add(bound boundPod) bool {
	if bound.pod.Terminating || !s.includes(bound.node) {
		return false
	}
	value, _ := bound.node.label(s.topologyKey)
	if s.occupied[value].pods == 0 {
		s.minimum = 0
	}
	s.occupied[value] = domain{bound.node, s.occupied[value].pods + 1}
	s.matchingPod = bound.pod
	return true
}

// isStale reports whether a node has been added that may be in an empty domain, and so lower the minimum.
func (s *spreadCounts) isStale(added []*Node) bool {
	return s.matchingPod != nil && s.minimum > 0 && s.nextEmpty < len(s.existing)+len(added)
}

// lowest returns the domain with the fewest matching pods, among those of the existing and added nodes. At least one
// pod must have been counted.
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
