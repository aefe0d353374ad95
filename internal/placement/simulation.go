package placement

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/quotamark/quotamark/internal/resources"
)

// Simulation is a Cluster in which pods have been placed and nodes added.
type Simulation struct {
	cluster *Cluster
	parent  *Simulation
	nodes   map[*Node]*nodeState
	// added lists the new nodes, the parent's too.
	added []*Node
	// topology holds the classes that have been asked about, or that a placement has affected.
	topology map[*class]*topologySlot
	// placedConstrained is set once this simulation itself has placed a pod that is not plain.
	placedConstrained bool
	// placedPlain holds its own placements of the plain pods that another pod's rules select.
	placedPlain []plainPlacement
	// packings and counts remember what Estimate and NodesNeeded have worked out for its forks.
	packings []*packing
	counts   map[Kind][]nodeCount
	// holders has the node that it has given each shared resource claim.
	holders map[*resourceapi.ResourceClaim]*Node
}

type plainPlacement struct {
	class *class
	node  *Node
}

// nodeState is a node within one Simulation.
type nodeState struct {
	*Node
	free vector
	// placed holds the added pods that have host ports or volumes.
	placed []*Pod
	// info and devices are nil until they are needed.
	info    fwk.NodeInfo
	devices *freeDevices
}

func (n *nodeState) hasRoom(s *shape) bool {
	return n.free.lacks(s.requests) < 0 && ((s.rules.selectsAll && !n.tainted) || s.rules.admit(n.Object))
}

// Simulate starts from the cluster as it is.
func (c *Cluster) Simulate() *Simulation {
	return &Simulation{cluster: c, nodes: map[*Node]*nodeState{}}
}

// Fork goes on from where s stands, without changing it. s must then place no more pods.
func (s *Simulation) Fork() *Simulation {
	return &Simulation{cluster: s.cluster, parent: s, nodes: map[*Node]*nodeState{}, added: slices.Clip(s.added)}
}

func (s *Simulation) stateOf(node *Node) *nodeState {
	if state := s.nodes[node]; state != nil {
		return state
	}
	state := &nodeState{Node: node}
	if inherited := s.parent.knownState(node); inherited != nil {
		state.free, state.placed = slices.Clone(inherited.free), slices.Clip(inherited.placed)
		state.devices = inherited.devices
	} else {
		state.free = s.cluster.freeOn(node)
	}
	s.nodes[node] = state
	return state
}

// knownState returns nil if neither s nor any of its ancestors has looked at the node.
func (s *Simulation) knownState(node *Node) *nodeState {
	for ; s != nil; s = s.parent {
		if state := s.nodes[node]; state != nil {
			return state
		}
	}
	return nil
}

// addNode adds a copy of a template. Only the Packer that asks for it can use it.
func (s *Simulation) addNode(template *nodeState) *nodeState {
	state := &nodeState{Node: template.Node, free: slices.Clone(template.free)}
	// Only the plugins tell one copy from another.
	if constraints := s.cluster.constraints; constraints != nil {
		state.Node = template.Starting("new-node-"+strconv.Itoa(len(s.added)), nil)
		s.added = append(s.added, state.Node)
		for _, daemon := range constraints.daemonsOf[template.Node] {
			s.recordTopology(daemon, state.Node)
		}
	}
	return state
}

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
	if pod.Spec.hasHostPorts || len(pod.volumes) > 0 {
		node.placed, node.info = append(node.placed, pod.Pod), nil
	}
}

// Fits reports whether a new node could take the pod now.
func (s *Simulation) Fits(pod *PendingPod, template *Node) bool {
	state := s.stateOf(template)
	return state.hasRoom(pod.shape) && s.filterNew(pod, state) == nil
}

// FitsOn reports whether one of the cluster's own nodes could take the pod now.
func (s *Simulation) FitsOn(pod *PendingPod, node *Node) bool {
	state := s.stateOf(node)
	return state.hasRoom(pod.shape) && (pod.IsPlain() || s.filter(pod, state) == nil)
}

// HasRoom is Fits for the pod's resources, selectors and tolerations alone. It is the same for all pods of a Spec.
func (s *Simulation) HasRoom(pod *PendingPod, template *Node) bool {
	return s.stateOf(template).hasRoom(pod.shape)
}

// CouldFit is Fits without pod affinity and topology spread, which change as other pods are placed.
func (s *Simulation) CouldFit(pod *PendingPod, template *Node) bool {
	return s.couldFit(pod, s.stateOf(template))
}

func (s *Simulation) couldFit(pod *PendingPod, template *nodeState) bool {
	return template.hasRoom(pod.shape) && (pod.IsPlain() || s.filterLocal(pod, template) == nil)
}

// filter runs all the plugins.
func (s *Simulation) filter(pod *PendingPod, node *nodeState) *fwk.Status {
	if status := s.filterTopology(pod, node); status != nil {
		return status
	}
	return s.filterLocal(pod, node)
}

// filterNew runs the plugins on a node that has not been added yet.
func (s *Simulation) filterNew(pod *PendingPod, template *nodeState) *fwk.Status {
	if pod.IsPlain() {
		return nil
	}
	if status := s.filterLocal(pod, template); status != nil {
		return status
	}
	concernsPod := func(daemon *class) bool { return slices.Contains(daemon.affects, pod.class) }
	if slices.ContainsFunc(s.cluster.constraints.daemonsOf[template.Node], concernsPod) {
		trial := s.Fork()
		return trial.filterTopology(pod, trial.addNode(template))
	}
	return s.filterTopology(pod, template)
}

// Mismatch says why a new node cannot take a pod. One of its causes is set.
type Mismatch struct {
	// Unselected is set if its node selector or affinity rules the node out.
	Unselected bool
	// Resource is one that the node has too little of.
	Resource        corev1.ResourceName
	Requested, Free string
	// Taint is one that it does not tolerate.
	Taint *corev1.Taint
	// Filter is the message of a scheduler plugin.
	Filter string
}

// Explain returns nil if Fits holds.
func (s *Simulation) Explain(pod *PendingPod, template *Node) *Mismatch {
	state := s.stateOf(template)
	if !pod.shape.rules.selects(template.Object) {
		return &Mismatch{Unselected: true}
	}
	if i := state.free.lacks(pod.shape.requests); i >= 0 {
		name := s.cluster.resourceNames[i]
		requested := resources.Quantity(name, pod.shape.requests[i])
		free := resources.Quantity(name, max(state.free[i], 0))
		return &Mismatch{Resource: name, Requested: requested.String(), Free: free.String()}
	}
	if taint := pod.shape.rules.untolerated(template.Object); taint != nil {
		return &Mismatch{Taint: taint}
	}
	if status := s.filterNew(pod, state); status != nil {
		return &Mismatch{Filter: strings.TrimPrefix(status.Message(), "node(s) ")}
	}
	return nil
}
