package placement

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// topologyState is what the pod affinity and topology spread plugins have counted for one class.
type topologyState struct {
	pod   *corev1.Pod
	cycle fwk.CycleState
	// failure is set if the pod's rules do not parse.
	failure *fwk.Status
	// hasAffinity is false while the affinity plugin has nothing to check.
	hasAffinity bool
	spreads     []spreadCounts
	// relaxations counts the changes after which a node that was rejected may be accepted.
	relaxations int
}

func (t *topologyState) clone() *topologyState {
	clone := *t
	clone.cycle = t.cycle.Clone()
	clone.spreads = slices.Clone(t.spreads)
	for i := range clone.spreads {
		clone.spreads[i].detach()
	}
	return &clone
}

// topologySlot is one class within one Simulation.
type topologySlot struct {
	// state is the parent's until owned is set.
	state *topologyState
	owned bool
	// unseen holds the pods that were placed since the state was last used.
	unseen []boundPod
}

func (s *Simulation) slotOf(c *class) *topologySlot {
	slot := s.topology[c]
	if slot == nil {
		if s.topology == nil {
			s.topology = map[*class]*topologySlot{}
		}
		slot = &topologySlot{}
		s.topology[c] = slot
	}
	return slot
}

// recordTopology only takes a note, since most classes are never asked about again.
func (s *Simulation) recordTopology(placed *class, node *Node) {
	for _, affected := range placed.affects {
		slot := s.slotOf(affected)
		slot.unseen = append(slot.unseen, boundPod{placed.pod, node})
	}
}

// topologyOf brings a class's counts up to date with the simulation.
func (s *Simulation) topologyOf(c *class) *topologyState {
	constraints, slot := s.cluster.constraints, s.slotOf(c)
	switch {
	case slot.state != nil:
	case s.parent != nil:
		slot.state = s.parent.topologyOf(c)
	default:
		slot.state = constraints.initialTopology(c)
	}
	isBehind := func(counts spreadCounts) bool { return counts.isBehind(s.added) }
	if slot.state.failure != nil || (len(slot.unseen) == 0 && !slices.ContainsFunc(slot.state.spreads, isBehind)) {
		return slot.state
	}
	if !slot.owned {
		slot.state, slot.owned = slot.state.clone(), true
	}
	for _, placed := range slot.unseen {
		constraints.addPod(c, slot.state, placed)
	}
	slot.unseen = slot.unseen[:0]
	constraints.showLowestDomains(slot.state, s.added)
	return slot.state
}

// describe is equal for two lists of placements that look the same to the given classes.
func describe(placements []plainPlacement, to sets.Set[*class]) string {
	var description []byte
	for _, placed := range placements {
		for _, c := range placed.class.affects {
			if !to.Has(c) {
				continue
			}
			description = fmt.Append(description, " ", placed.class.id, c.id)
			for _, term := range slices.Concat(c.affinity, c.antiAffinity) {
				value, found := placed.node.label(term.TopologyKey)
				description = fmt.Appendf(description, " %q %t", value, found)
			}
			for i := range c.spreads {
				value, _ := placed.node.label(c.spreads[i].topologyKey)
				counts := spreadCounts{spreadRule: &c.spreads[i], rules: c.rules}
				description = fmt.Appendf(description, " %q %t", value, counts.includes(placed.node))
			}
		}
	}
	return string(description)
}

// initialTopology runs PreFilter on the bound pods that a class's rules select, or that repel it.
func (c *constraints) initialTopology(of *class) *topologyState {
	if of.topology != nil {
		return of.topology
	}
	state := &topologyState{pod: c.plugins.podInfo(of.pod).GetPod(), cycle: framework.NewCycleState()}
	of.topology = state

	related := slices.Clone(of.repelledBy)
	if terms := slices.Concat(of.affinity, of.antiAffinity); len(terms) > 0 {
		related = append(related, c.boundPods().matchTerms(terms, c.namespaceLabels)...)
	}
	c.preFilterAffinity(state, related)
	if len(state.pod.Spec.TopologySpreadConstraints) == 0 {
		return state
	}

	var counted []boundPod
	seen := sets.New[boundPod]()
	for i := range of.spreads {
		counts := c.newSpreadCounts(of, &of.spreads[i])
		for _, bound := range c.boundPods().match(of.pod.Namespace, counts.selector) {
			if counts.add(bound) && !seen.Has(bound) {
				counted = append(counted, bound)
				seen.Insert(bound)
			}
		}
		state.spreads = append(state.spreads, counts)
	}
	status := c.plugins.preFilter(c.plugins.spread, state.cycle, state.pod, c.plugins.nodeInfosWith(counted))
	if rejection(status) != nil {
		state.failure = status
		return state
	}
	c.showLowestDomains(state, nil)
	return state
}

func (c *constraints) preFilterAffinity(state *topologyState, related []boundPod) {
	status := c.plugins.preFilter(c.plugins.affinity, state.cycle, state.pod, c.plugins.nodeInfosWith(related))
	state.hasAffinity, state.failure = status.IsSuccess(), rejection(status)
}

// addPod tells the plugins of a pod that has been placed. AddPod fails only without a PreFilter.
func (c *constraints) addPod(of *class, state *topologyState, placed boundPod) {
	pod, node := c.plugins.podInfo(placed.pod), c.plugins.emptyNodeInfo(placed.node)
	if state.hasAffinity {
		c.plugins.affinity.PreFilterExtensions().AddPod(background, state.cycle, state.pod, pod, node)
	} else if placed.pod.Spec.hasAntiAffinity {
		c.preFilterAffinity(state, []boundPod{placed})
	}
	if len(of.affinity) > 0 {
		state.relaxations++
	}

	counted := false
	for i := range state.spreads {
		counts := &state.spreads[i]
		if placed.pod.Namespace == of.pod.Namespace && counts.selector.Matches(*placed.pod.labels) {
			counted = counts.add(placed) || counted
		}
	}
	if counted {
		c.plugins.spread.PreFilterExtensions().AddPod(background, state.cycle, state.pod, pod, node)
	}
}

// showLowestDomains makes the spread plugin look at the domain with the fewest
// pods, by adding a pod there and removing it. The plugin needs that since it is
// not shown empty domains, and since AddPod keeps track of only the two lowest.
func (c *constraints) showLowestDomains(state *topologyState, added []*Node) {
	extensions := c.plugins.spread.PreFilterExtensions()
	for i := range state.spreads {
		counts := &state.spreads[i]
		if counts.sample == nil {
			continue
		}
		lowest := counts.lowest(added)
		if lowest.pods > counts.minimum {
			state.relaxations++
		}
		counts.minimum = lowest.pods
		pod, node := c.plugins.podInfo(counts.sample), c.plugins.emptyNodeInfo(lowest.node)
		extensions.AddPod(background, state.cycle, state.pod, pod, node)
		extensions.RemovePod(background, state.cycle, state.pod, pod, node)
	}
}

// filterTopology runs the plugins that read the pods on other nodes.
func (s *Simulation) filterTopology(pod *PendingPod, node *nodeState) *fwk.Status {
	if !pod.class.hasTopologyRules {
		return nil
	}
	state, p := s.topologyOf(pod.class), s.cluster.constraints.plugins
	if state.failure != nil || (!state.hasAffinity && len(state.spreads) == 0) {
		return state.failure
	}
	info := p.emptyNodeInfo(node.Node)
	if state.hasAffinity {
		if status := rejection(p.affinity.Filter(background, state.cycle, state.pod, info)); status != nil {
			return status
		}
	}
	if len(state.spreads) > 0 {
		return rejection(p.spread.Filter(background, state.cycle, state.pod, info))
	}
	return nil
}
