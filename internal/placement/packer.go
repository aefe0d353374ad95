package placement

import (
	corev1 "k8s.io/api/core/v1"
)

// Packer does first-fit bin packing on a list of nodes.
type Packer struct {
	simulation *Simulation
	nodes      []*nodeState
	// nextWithRoom is, by shape, the first node that has not turned it away. Room
	// only shrinks, so a node that has need not be asked again.
	nextWithRoom []int
	// nextAllowed is the same for the plugins.
	nextAllowed map[*class]*cursor
}

// cursor holds for as long as the pod's topology rules are not relaxed.
type cursor struct{ next, relaxations int }

// Accept lists, in order, the indexes of the Packer's nodes that a pod which is not plain may use.
type Accept func(pod *PendingPod) []int

// NewPacker returns a Packer that tries the nodes in this order.
func (s *Simulation) NewPacker(nodes ...*Node) *Packer {
	p := &Packer{simulation: s, nodes: make([]*nodeState, len(nodes)), nextAllowed: map[*class]*cursor{}}
	if len(s.nodes) == 0 {
		s.nodes = make(map[*Node]*nodeState, len(nodes)+1)
	}
	for i, node := range nodes {
		p.nodes[i] = s.stateOf(node)
	}
	return p
}

// Len is the number of its nodes.
func (p *Packer) Len() int { return len(p.nodes) }

// Place puts a pod on the first node that can take it, and returns its index. accept may be nil.
func (p *Packer) Place(pod *PendingPod, accept Accept) (node int, ok bool) {
	node, ok = p.find(pod, accept)
	if ok {
		p.simulation.assume(pod, p.nodes[node])
	}
	return node, ok
}

// PlaceOnNew adds a copy of a template and puts the pod on it, unless it would not fit there.
func (p *Packer) PlaceOnNew(pod *PendingPod, template *Node) (node int, ok bool) {
	if !p.simulation.Fits(pod, template) {
		return 0, false
	}
	node = p.AddNode(template)
	p.simulation.assume(pod, p.nodes[node])
	return node, true
}

// AddNode adds a copy of a template, and returns its index.
func (p *Packer) AddNode(template *Node) int {
	p.nodes = append(p.nodes, p.simulation.addNode(p.simulation.stateOf(template)))
	return len(p.nodes) - 1
}

// PlaceAll places what it can, in the order that Estimate uses, and returns the
// other pods in their own order. accept and placed may be nil.
func (p *Packer) PlaceAll(pods []*PendingPod, accept Accept, placed func(pod *PendingPod, node int)) []*PendingPod {
	if len(p.nodes) == 0 {
		return pods
	}
	var done []*PendingPod
	place := func(pod *PendingPod) bool {
		node, ok := p.Place(pod, accept)
		if !ok {
			return false
		}
		if placed != nil {
			placed(pod, node)
		}
		done = append(done, pod)
		return true
	}
	var failed []*PendingPod
	if p.simulation.cluster.constraints != nil {
		for _, pod := range pods {
			if !pod.IsPlain() && !p.isFullFor(pod.shape) && !place(pod) {
				failed = append(failed, pod)
			}
		}
	}
	fullFor := 0
	for _, pod := range pods {
		if !pod.IsPlain() || p.isFullFor(pod.shape) || place(pod) {
			continue
		}
		// One more shape has found no room.
		if fullFor++; fullFor == p.simulation.cluster.plainShapes {
			break
		}
	}
	Retry(failed, place)

	return p.simulation.cluster.without(pods, done)
}

// isFullFor reports whether every node is already known to lack room for a shape.
func (p *Packer) isFullFor(s *shape) bool {
	return p.nextWithRoom != nil && p.nextWithRoom[s.id] == len(p.nodes)
}

// Retry offers place the pods that a later placement can help, until it takes no more of them.
func Retry(failed []*PendingPod, place func(*PendingPod) bool) {
	for {
		var again []*PendingPod
		progress := false
		for _, pod := range failed {
			switch {
			case pod.IsPlain() || !pod.class.canRelax():
			case place(pod):
				progress = true
			default:
				again = append(again, pod)
			}
		}
		if !progress {
			return
		}
		failed = again
	}
}

func (p *Packer) find(pod *PendingPod, accept Accept) (node int, ok bool) {
	if p.nextWithRoom == nil {
		p.nextWithRoom = make([]int, p.simulation.cluster.shapeCount)
	}
	first := p.nextWithRoom[pod.shape.id]
	for first < len(p.nodes) && !p.nodes[first].hasRoom(pod.shape) {
		first++
	}
	p.nextWithRoom[pod.shape.id] = first
	if pod.IsPlain() {
		return first, first < len(p.nodes)
	}

	if accept != nil {
		for _, i := range accept(pod) {
			if i >= first && p.nodes[i].hasRoom(pod.shape) && p.simulation.filter(pod, p.nodes[i]) == nil {
				return i, true
			}
		}
		return 0, false
	}
	if first == len(p.nodes) {
		return 0, false
	}
	allowed := p.cursorOf(pod.class)
	for i := max(first, allowed.next); i < len(p.nodes); i++ {
		if !p.nodes[i].hasRoom(pod.shape) {
			continue
		}
		if p.simulation.filterTopology(pod, p.nodes[i]) == nil && p.simulation.filterClass(pod, p.nodes[i]) == nil {
			if p.simulation.filterVolumes(pod, p.nodes[i]) == nil {
				return i, true
			}
			continue
		}
		// The next replica can skip this node if it could not use those before it either.
		if p.lacksRoom(pod.shape, max(allowed.next, first), i) {
			allowed.next = i + 1
		}
	}
	return 0, false
}

func (p *Packer) lacksRoom(s *shape, from, to int) bool {
	for _, node := range p.nodes[from:to] {
		if node.hasRoom(s) {
			return false
		}
	}
	return true
}

func (p *Packer) cursorOf(c *class) *cursor {
	relaxations := 0
	if c.canRelax() {
		relaxations = p.simulation.topologyOf(c).relaxations
	}
	known := p.nextAllowed[c]
	if known == nil || known.relaxations != relaxations {
		known = &cursor{relaxations: relaxations}
		p.nextAllowed[c] = known
	}
	return known
}

// Unused is the share of a resource that the Packer's nodes have left, if a pending pod asks for it.
func (p *Packer) Unused(name corev1.ResourceName, template *Node) float64 {
	size := p.simulation.stateOf(template).free
	for i, known := range p.simulation.cluster.resourceNames {
		if known != name || size[i] <= 0 {
			continue
		}
		free := 0.0
		for _, node := range p.nodes {
			free += float64(node.free[i])
		}
		return free / float64(size[i]) / float64(len(p.nodes))
	}
	return 1
}
