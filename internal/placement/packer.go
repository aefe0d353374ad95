package placement

// Packer does first-fit bin packing on a list of nodes.
type Packer struct {
	simulation *Simulation
	nodes      []*nodeState
	// nextWithRoom holds, by shape id, the index of the first node that is not known to lack room for the shape. Free
	// resources only shrink, so earlier nodes need not be checked again.
	nextWithRoom []int
	// nextAllowed holds, by class, the first node that the filters are not known to reject.
	nextAllowed map[*class]*cursor
}

// cursor marks the first node that is worth filtering for a class. It is valid while relaxations equals that of the
// class's topologyState.
type cursor struct{ next, relaxations int }

// AllowedNodes restricts a pod that is not plain to some of a Packer's nodes. It returns their indexes, in the
// order to try.
type AllowedNodes func(pod *PendingPod) []int

// NewPacker returns a Packer that tries the nodes in this order.
func (s *Simulation) NewPacker(nodes ...*Node) *Packer {
	p := &Packer{simulation: s, nodes: make([]*nodeState, len(nodes)), nextAllowed: map[*class]*cursor{}}
	if len(s.nodes) == 0 {
		s.nodes = make(map[*Node]*nodeState, len(nodes)+1)
	}
	// One allocation for all nodes is much quicker than two for each.
	width := len(s.cluster.resourceNames)
	states, free := make([]nodeState, len(nodes)), make(vector, len(nodes)*width)
	for i, node := range nodes {
		if p.nodes[i] = s.nodes[node]; p.nodes[i] == nil {
			states[i].free = free[i*width : (i+1)*width]
			p.nodes[i] = s.addState(node, &states[i])
		}
	}
	return p
}

// Len returns the number of nodes, including those that were added.
func (p *Packer) Len() int { return len(p.nodes) }

// Place puts a pod on the first node that can take it, and returns that node's index. If accept is nil, all nodes are
// tried.
func (p *Packer) Place(pod *PendingPod, accept AllowedNodes) (node int, ok bool) {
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

// PlaceAll places as many pods as it can on the Packer's nodes, and returns the others in their original order. Like
// Estimate, it places the pods that are not plain first, then the plain ones, and then retries. If placed is not nil,
// it is called with each placed pod and the index of its node. accept is as for Place.
func (p *Packer) PlaceAll(
	pods []*PendingPod, accept AllowedNodes, placed func(pod *PendingPod, node int),
) []*PendingPod {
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
	fullShapes := 0
	for _, pod := range pods {
		if !pod.IsPlain() || p.isFullFor(pod.shape) || place(pod) {
			continue
		}
		// One more shape has found no room. Once all have, no remaining plain pod can be placed.
		fullShapes++
		if fullShapes == p.simulation.cluster.plainShapes {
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

// Retry calls place again for the failed pods that have pod affinity or topology spread, since placing other pods can
// make room for those. It repeats until a whole pass places none.
func Retry(failed []*PendingPod, place func(*PendingPod) bool) {
	for {
		var again []*PendingPod
		progress := false
		for _, pod := range failed {
			switch {
			case pod.IsPlain() || !pod.class.canRelax():
				// No other placement can help this pod, so drop it.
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

// find returns the index of the first node that can take a pod, without placing it. It advances the cursors that let
// later pods of the same shape or class skip nodes.
func (p *Packer) find(pod *PendingPod, accept AllowedNodes) (node int, ok bool) {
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
			// Volumes differ within a class, so this rejection must not advance its cursor.
			continue
		}
		// The next pod of the class can skip this node, if it cannot use any node before it either.
		if p.noneHasRoom(pod.shape, max(allowed.next, first), i) {
			allowed.next = i + 1
		}
	}
	return 0, false
}

// noneHasRoom reports whether all of p.nodes[from:to] lack room for a shape.
func (p *Packer) noneHasRoom(s *shape, from, to int) bool {
	for _, node := range p.nodes[from:to] {
		if node.hasRoom(s) {
			return false
		}
	}
	return true
}

// cursorOf returns a class's cursor. It starts again from the first node if the class's topology rules have relaxed.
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
