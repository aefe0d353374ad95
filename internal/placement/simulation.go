package placement

import (
	"slices"
	"strconv"

	resourceapi "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
)

// Simulation records the pods that have been placed and the nodes that have been added, on top of a Cluster.
type Simulation struct {
	cluster *Cluster
	// parent is the Simulation that this one was forked from, or nil.
	parent *Simulation
	// nodes holds the state of the nodes that this simulation has looked at.
	nodes map[*Node]*nodeState
	// added lists the new nodes, including the parent's. It stays empty if all pending pods are plain.
	added []*Node
	// topology holds the classes that have been asked about, or that a placement has affected.
	topology map[*class]*topologySlot
	// placedConstrained is set once this simulation itself has placed a pod that is not plain.
	placedConstrained bool
	// placedPlain holds its own placements of the plain pods that another pod's rules select.
	placedPlain []plainPlacement
	// packings and counts cache the work of Estimate and NodesNeeded for this simulation's forks.
	packings []*packing
	counts   map[TemplateClass][]nodeCount
	// holders maps each shared resource claim that this simulation has allocated to its node.
	holders map[*resourceapi.ResourceClaim]*Node
}

// plainPlacement records that a plain pod of a class was placed on a node.
type plainPlacement struct {
	class *class
	node  *Node
}

// nodeState is a node's free resources, placed pods and devices within one Simulation.
type nodeState struct {
	*Node
	free vector
	// placed holds the added pods that have host ports or volumes.
	placed []*Pod
	// info and devices are computed on first use, by infoOf and allocate.
	info    fwk.NodeInfo
	devices *freeDevices
}

// hasRoom reports whether the node has a shape's requests free, and passes its node rules.
func (n *nodeState) hasRoom(s *shape) bool {
	return n.free.firstShortage(s.requests) < 0 && ((s.rules.selectsAll && !n.tainted) || s.rules.admit(n.Object))
}

// Simulate returns a Simulation in which no pending pod has been placed yet.
func (c *Cluster) Simulate() *Simulation {
	return &Simulation{cluster: c, nodes: map[*Node]*nodeState{}}
}

// Fork returns a Simulation that continues from s without changing it. The fork reads the state of s lazily, so s must
// not place pods afterwards.
func (s *Simulation) Fork() *Simulation {
	return &Simulation{cluster: s.cluster, parent: s, nodes: map[*Node]*nodeState{}, added: slices.Clip(s.added)}
}

// stateOf returns this simulation's own state of a node, which it adds on first use.
func (s *Simulation) stateOf(node *Node) *nodeState {
	if state := s.nodes[node]; state != nil {
		return state
	}
	return s.addState(node, &nodeState{free: make(vector, len(s.cluster.resourceNames))})
}

// addState fills in a node's state, and keeps it. It copies that from the nearest ancestor that has one, or else
// computes it from the Cluster.
func (s *Simulation) addState(node *Node, state *nodeState) *nodeState {
	state.Node = node
	if inherited := s.parent.knownState(node); inherited != nil {
		copy(state.free, inherited.free)
		state.placed = slices.Clip(inherited.placed)
		state.devices = inherited.devices
	} else {
		s.cluster.writeFreeOn(node, state.free)
	}
	s.nodes[node] = state
	return state
}

// knownState returns a node's state in s or its nearest ancestor that has one. It returns nil if none has, or if s is
// nil.
func (s *Simulation) knownState(node *Node) *nodeState {
	for ; s != nil; s = s.parent {
		if state := s.nodes[node]; state != nil {
			return state
		}
	}
	return nil
}

// addNode adds a copy of a template, and counts its daemons for the topology rules. The copy is not put in s.nodes, so
// only the caller can place pods on it.
func (s *Simulation) addNode(template *nodeState) *nodeState {
	state := &nodeState{Node: template.Node, free: slices.Clone(template.free)}
	// A copy needs an identity of its own only if the plugins will run.
	if constraints := s.cluster.constraints; constraints != nil {
		state.Node = template.StartingCopy("new-node-"+strconv.Itoa(len(s.added)), nil)
		s.added = append(s.added, state.Node)
		for _, daemon := range constraints.daemonsOf[template.Node] {
			s.recordTopology(daemon, state.Node)
		}
	}
	return state
}

// assume records that a pod is placed on a node, like the scheduler's step of that name. It checks nothing.
func (s *Simulation) assume(pod *PendingPod, node *nodeState) {
	node.free.subtract(pod.shape.requests)
	if pod.class == nil {
		return
	}
	if pod.IsPlain() {
		s.placedPlain = append(s.placedPlain, plainPlacement{pod.class, node.Node})
	} else {
		s.placedConstrained = true
	}
	s.recordTopology(pod.class, node.Node)
	if pod.class.devices != nil {
		s.assumeDevices(pod.class.devices, node)
	}
	if len(pod.Spec.hostPorts) > 0 || len(pod.volumes) > 0 {
		node.placed = append(node.placed, pod.Pod)
		node.info = nil
	}
}

// Fits reports whether a new copy of a template could take the pod now.
func (s *Simulation) Fits(pod *PendingPod, template *Node) bool {
	state := s.stateOf(template)
	return state.hasRoom(pod.shape) && s.filterNew(pod, state) == nil
}

// FitsOn reports whether one of the cluster's own nodes could take the pod now.
func (s *Simulation) FitsOn(pod *PendingPod, node *Node) bool {
	state := s.stateOf(node)
	return state.hasRoom(pod.shape) && (pod.IsPlain() || s.filter(pod, state) == nil)
}

// HasRoom reports whether a template or node satisfies the pod's requests, node selector, node affinity and
// tolerations. It runs no plugin, so the answer is the same for all pods of a Spec.
func (s *Simulation) HasRoom(pod *PendingPod, template *Node) bool {
	return s.stateOf(template).hasRoom(pod.shape)
}

// WithRoom returns, in a new slice, those of the pods for which HasRoom is true. If there are no pods, s may be nil.
func (s *Simulation) WithRoom(pods []*PendingPod, template *Node) (fitting []*PendingPod) {
	if len(pods) == 0 {
		return nil
	}
	state := s.stateOf(template)
	for _, pod := range pods {
		if state.hasRoom(pod.shape) {
			fitting = append(fitting, pod)
		}
	}
	return fitting
}

// CouldFit reports whether a new copy of a template could take the pod, ignoring pod affinity, anti-affinity and
// topology spread, whose answers change as other pods are placed.
func (s *Simulation) CouldFit(pod *PendingPod, template *Node) bool {
	return s.couldFit(pod, s.stateOf(template))
}

func (s *Simulation) couldFit(pod *PendingPod, template *nodeState) bool {
	return template.hasRoom(pod.shape) && (pod.IsPlain() || s.filterLocal(pod, template) == nil)
}
