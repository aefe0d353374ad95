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
	// failure is set if the pod's rules do not parse. It can then run on no node.
	failure *fwk.Status
	// hasAffinity is set once the InterPodAffinity plugin has something to check for the class.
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

// topologySlot holds a class's topologyState within one Simulation, and copies it on the first write.
type topologySlot struct {
	// state is shared with the parent simulation or the class until owned is set.
	state *topologyState
	owned bool
	// unapplied holds the pods that were placed since the state was last brought up to date.
	unapplied []boundPod
}

// slotOf returns a class's slot, and creates it on first use.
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

// recordTopology queues a placement for each class that it affects. topologyOf applies it later, because most classes
// are never asked about again.
func (s *Simulation) recordTopology(placed *class, node *Node) {
	for _, affected := range placed.affects {
		slot := s.slotOf(affected)
		slot.unapplied = append(slot.unapplied, boundPod{placed.pod, node})
	}
}

// topologyOf returns a class's topologyState, after applying the placements and new nodes that it has not seen.
func (s *Simulation) topologyOf(c *class) *topologyState {
	constraints := s.cluster.constraints
	slot := s.slotOf(c)
	switch {
	case slot.state != nil:
		// This simulation has asked about the class before.
	case s.parent != nil:
		slot.state = s.parent.topologyOf(c)
	default:
		slot.state = constraints.initialTopology(c)
	}
	isStale := func(counts spreadCounts) bool { return counts.isStale(s.added) }
	if slot.state.failure != nil || (len(slot.unapplied) == 0 && !slices.ContainsFunc(slot.state.spreads, isStale)) {
		return slot.state
	}
	if !slot.owned {
		slot.state = slot.state.clone()
		slot.owned = true
	}
	for _, placed := range slot.unapplied {
		constraints.addPod(c, slot.state, placed)
	}
	slot.unapplied = slot.unapplied[:0]
	constraints.refreshMinDomains(slot.state, s.added)
	return slot.state
}

// placementsKey returns a string that is equal for two lists of placements if they affect the given classes in the same
// way.
func placementsKey(placements []plainPlacement, to sets.Set[*class]) string {
	var key []byte
	for _, placed := range placements {
		for _, c := range placed.class.affects {
			if !to.Has(c) {
				continue
			}
			key = fmt.Append(key, " ", placed.class.id, c.id)
			for _, term := range slices.Concat(c.affinity, c.antiAffinity) {
				value, found := placed.node.label(term.TopologyKey)
				key = fmt.Appendf(key, " %q %t", value, found)
			}
			for i := range c.spreads {
				value, _ := placed.node.label(c.spreads[i].topologyKey)
				counts := spreadCounts{spreadRule: &c.spreads[i], rules: c.rules}
				key = fmt.Appendf(key, " %q %t", value, counts.includes(placed.node))
			}
		}
	}
	return string(key)
}

// initialTopology returns a class's cached topologyState for the unchanged cluster. It runs PreFilter on only the bound
// pods that the class's rules select, or whose anti-affinity selects the class.
func (c *constraints) initialTopology(of *class) *topologyState {
	if of.topology != nil {
		return of.topology
	}
	state := &topologyState{pod: c.plugins.podInfo(of.pod).GetPod(), cycle: framework.NewCycleState()}
	of.topology = state

	related := slices.Clone(of.excludedBy)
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
	c.refreshMinDomains(state, nil)
	return state
}

// preFilterAffinity runs InterPodAffinity's PreFilter on the related pods, and records the outcome in state.
func (c *constraints) preFilterAffinity(state *topologyState, related []boundPod) {
	status := c.plugins.preFilter(c.plugins.affinity, state.cycle, state.pod, c.plugins.nodeInfosWith(related))
	state.hasAffinity = status.IsSuccess()
	state.failure = rejection(status)
}

// addPod updates a class's topologyState with a placed pod. It ignores the status of the plugins' AddPod, which fails
// only if PreFilter has not run.
func (c *constraints) addPod(of *class, state *topologyState, placed boundPod) {
	pod, node := c.plugins.podInfo(placed.pod), c.plugins.emptyNodeInfo(placed.node)
	if state.hasAffinity {
		c.plugins.affinity.PreFilterExtensions().AddPod(background, state.cycle, state.pod, pod, node)
	} else if placed.pod.Spec.hasAntiAffinity {
		// PreFilter skipped the class before, so there is no state to add the pod to.
		c.preFilterAffinity(state, []boundPod{placed})
	}
	if len(of.affinity) > 0 {
		state.relaxations++
	}

	counted := false
	for i := range state.spreads {
		counts := &state.spreads[i]
		if placed.pod.Namespace == of.pod.Namespace && counts.selector.Matches(*placed.pod.labels) {
			if counts.add(placed) {
				counted = true
			}
		}
	}
	if counted {
		c.plugins.spread.PreFilterExtensions().AddPod(background, state.cycle, state.pod, pod, node)
	}
}

// refreshMinDomains makes the spread plugin notice the domain with the fewest pods, by adding a pod there and removing
// it again. The plugin needs that because it is not shown empty domains, and because its AddPod tracks only the two
// lowest.
func (c *constraints) refreshMinDomains(state *topologyState, added []*Node) {
	extensions := c.plugins.spread.PreFilterExtensions()
	for i := range state.spreads {
		counts := &state.spreads[i]
		if counts.matchingPod == nil {
			continue
		}
		lowest := counts.lowest(added)
		if lowest.pods > counts.minimum {
			state.relaxations++
		}
		counts.minimum = lowest.pods
		pod, node := c.plugins.podInfo(counts.matchingPod), c.plugins.emptyNodeInfo(lowest.node)
		extensions.AddPod(background, state.cycle, state.pod, pod, node)
		extensions.RemovePod(background, state.cycle, state.pod, pod, node)
	}
}

// filterTopology runs the plugins that also read the pods on other nodes: InterPodAffinity and PodTopologySpread.
func (s *Simulation) filterTopology(pod *PendingPod, node *nodeState) *fwk.Status {
	if !pod.class.hasTopologyRules {
		return nil
	}
	state := s.topologyOf(pod.class)
	p := s.cluster.constraints.plugins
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
