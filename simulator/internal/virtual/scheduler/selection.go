package scheduler

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// candidate is nodes that pass a pod's filters, and that have the same score.
type candidate struct {
	nodes      []*indexedNode
	preference *placement.Preference
	score      int64
}

func countNodes(candidates []candidate) (count int) {
	for _, c := range candidates {
		count += len(c.nodes)
	}
	return count
}

// splitCandidates returns a candidate for each node.
func splitCandidates(candidates []candidate) (singles []candidate) {
	for _, c := range candidates {
		for i := range c.nodes {
			singles = append(singles, candidate{nodes: c.nodes[i : i+1], score: c.score})
		}
	}
	return singles
}

// selectNode returns the node for a pod, or nil if there is none. It may preempt pods to make room.
func (s *Scheduler) selectNode(p *state.Pod) *state.Node {
	class := p.Class
	if !class.IsSchedulable() {
		return nil
	}
	candidates := s.withSpreadScores(p, s.findCandidates(class))
	if !s.state.IsPlain(class) {
		s.constrained.Insert(class)
	}
	if !s.state.IsPlainInProfile(class) {
		return s.selectWithPlugins(class, candidates)
	}
	if len(candidates) == 0 {
		return s.preemptFor(class)
	}
	return s.pickBest(candidates)
}

// findCandidates filters the nodes by resources, selectors and taints, and scores those that pass.
func (s *Scheduler) findCandidates(class *state.PodClass) []candidate {
	s.candidates = s.candidates[:0]
	for i := range class.FeasibleGroups {
		g := &class.FeasibleGroups[i]
		if s.config.Exhaustive {
			s.addEachNode(class, g)
		} else {
			s.addEachBucket(class, g)
		}
	}
	// kube-scheduler normalizes these scores by the highest among the nodes that pass.
	var highest placement.Preference
	for _, c := range s.candidates {
		highest = highest.Max(*c.preference)
	}
	for i, c := range s.candidates {
		s.candidates[i].score += class.Profile.Scoring.PreferenceScore(*c.preference, highest)
	}
	return s.candidates
}

// addEachBucket tries one node of each bucket that has enough free GPUs, and takes its answer for the whole bucket.
func (s *Scheduler) addEachBucket(class *state.PodClass, g *state.FeasibleGroup) {
	// The class is known to tolerate the group's permanent taints. Check again only if the group has startup taints,
	// or the node has taints of its own.
	hasStartupTaints := len(g.Taints) != len(g.EmptyNode.Object.Spec.Taints)
	for _, buckets := range s.index.bucketsWithFreeGPUs(g.Group, class.GPUs) {
		for _, b := range buckets {
			needsTaintCheck := hasStartupTaints || b.key.taintedNode != nil
			if class.Matcher.HasRoom(&b.sample) && (!needsTaintCheck || class.Matcher.Tolerates(b.nodes[0].Object)) {
				s.addCandidate(class, g, b.nodes, &b.sample, b.key.isScaleDownCandidate)
			}
		}
	}
}

// addEachNode tries every node by itself. It uses the buckets only for their order, by which ties are broken.
func (s *Scheduler) addEachNode(class *state.PodClass, g *state.FeasibleGroup) {
	for _, b := range slices.Concat(s.index.bucketsWithFreeGPUs(g.Group, 0)...) {
		for i, n := range b.nodes {
			if class.Matcher.HasRoom(&n.Node.Node) && class.Matcher.Admits(n.Object) {
				s.addCandidate(class, g, b.nodes[i:i+1], &n.Node.Node, autoscaler.IsCandidate(n.Object))
			}
		}
	}
}

func (s *Scheduler) addCandidate(
	class *state.PodClass, g *state.FeasibleGroup, nodes []*indexedNode, sample *placement.Node,
	isScaleDownCandidate bool,
) {
	score := class.Profile.Scoring.ResourceScore(class.Matcher, sample)
	c := candidate{nodes: nodes, preference: &g.Preference, score: score}
	if isScaleDownCandidate {
		c.preference = &g.CandidatePreference
	}
	s.candidates = append(s.candidates, c)
}

// pickBest picks one of the nodes that have the highest score, each with the same chance.
func (s *Scheduler) pickBest(candidates []candidate) *state.Node {
	bestScore := slices.MaxFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.score, b.score) }).score
	best := slices.DeleteFunc(candidates, func(c candidate) bool { return c.score < bestScore })
	pick := s.rng.IntN(countNodes(best))
	for pick >= len(best[0].nodes) {
		pick -= len(best[0].nodes)
		best = best[1:]
	}
	return best[0].nodes[pick].Node
}

// selectWithPlugins returns the best of the candidates that kube-scheduler's own filter plugins accept, or nil.
// It is for pods that are not plain, for which nodes of one bucket are not alike.
func (s *Scheduler) selectWithPlugins(class *state.PodClass, candidates []candidate) *state.Node {
	if len(candidates) == 0 {
		return nil
	}
	singles := splitCandidates(candidates)
	s.rng.Shuffle(len(singles), reflect.Swapper(singles))
	slices.SortStableFunc(singles, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })

	objects := s.state.Policy.PlacementObjects()
	for _, n := range s.state.RegisteredNodes() {
		objects.Nodes = append(objects.Nodes, &n.Node)
	}
	cluster := placement.NewCluster(objects, []*placement.Pod{&class.Placement})
	simulation := cluster.Simulate()
	for _, c := range singles {
		if n := c.nodes[0].Node; simulation.FitsOn(cluster.Pending[0], &n.Node) {
			return n
		}
	}
	return nil
}
