package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Estimate packs pods onto at most limit new nodes, and stops at the first pod
// that needs one more. placed, if not nil, hears which node each pod gets.
//
// Pods that are not plain go first. They decide how many nodes are needed at the
// least, and groups whose nodes are alike can then share that part of the work.
func (s *Simulation) Estimate(
	template *Node, pods []*PendingPod, limit int, placed func(pod *PendingPod, node int),
) *Packer {
	return s.estimate(template, pods, limit, placed).Packer
}

// nodeCount is how many new nodes some pods took, up to a limit.
type nodeCount struct {
	pods         []*PendingPod
	limit, nodes int
	// retried holds the classes that had a second try. That depends on the
	// plain pods which the fork had placed before, and context describes those.
	retried sets.Set[*class]
	context string
}

// NodesNeeded is the length of an Estimate. The forks of one Simulation work it out once
// for the same pods and the same Kind of node. s must place no more pods afterwards.
func (s *Simulation) NodesNeeded(template *Node, pods []*PendingPod, limit int) int {
	if s.parent == nil || s.placedConstrained {
		return s.Estimate(template, pods, limit, nil).Len()
	}
	kind, before := s.cluster.KindOf(template), s.placedPlain
	for _, known := range s.parent.counts[kind] {
		reachesLimit := known.nodes < known.limit || limit <= known.limit
		if reachesLimit && slices.Equal(known.pods, pods) && describe(before, known.retried) == known.context {
			return min(known.nodes, limit)
		}
	}
	e := s.estimate(template, pods, limit, nil)
	if s.parent.counts == nil {
		s.parent.counts = map[Kind][]nodeCount{}
	}
	if s.cluster.mayKeep(pods) {
		count := nodeCount{pods, limit, e.Len(), e.retried, describe(before, e.retried)}
		s.parent.counts[kind] = append(s.parent.counts[kind], count)
	}
	return e.Len()
}

func (s *Simulation) estimate(template *Node, pods []*PendingPod, limit int, placed func(*PendingPod, int)) *estimator {
	e := s.newEstimator(template, limit, placed)
	var constrained []*PendingPod
	if s.cluster.constraints != nil {
		for _, pod := range pods {
			if !pod.IsPlain() && s.couldFit(pod, e.template) {
				constrained = append(constrained, pod)
			}
		}
	}
	failed := e.placeConstrained(constrained)
	for _, pod := range pods {
		if e.full {
			break
		}
		if pod.IsPlain() && e.template.hasRoom(pod.shape) {
			e.place(pod)
		}
	}
	Retry(failed, func(pod *PendingPod) bool {
		e.retried.Insert(pod.class)
		return e.place(pod)
	})
	return e
}

type estimator struct {
	*Packer
	template *nodeState
	limit    int
	placed   func(pod *PendingPod, node int)
	// full is set once a pod has needed a node past the limit.
	full bool
	// retried holds the class of each pod that has had a second try.
	retried sets.Set[*class]
}

func (s *Simulation) newEstimator(template *Node, limit int, placed func(*PendingPod, int)) *estimator {
	if placed == nil {
		placed = func(*PendingPod, int) {}
	}
	return &estimator{
		Packer:   s.NewPacker(),
		template: s.stateOf(template),
		limit:    limit,
		placed:   placed,
		retried:  sets.New[*class](),
	}
}

func (e *estimator) place(pod *PendingPod) bool {
	if e.full {
		return false
	}
	node, ok := e.Place(pod, nil)
	if !ok && e.Len() < e.limit {
		node, ok = e.PlaceOnNew(pod, e.template.Node)
	} else if !ok {
		e.full = e.simulation.Fits(pod, e.template.Node)
	}
	if ok {
		e.placed(pod, node)
	}
	return ok
}

// packing is where some pods that are not plain went, on one kind of new node.
type packing struct {
	signature string
	free      vector
	limit     int
	pods      []*PendingPod
	// nodes holds an index for each pod, or -1.
	nodes []int
}

// placeConstrained returns the pods that got no node.
func (e *estimator) placeConstrained(pods []*PendingPod) (failed []*PendingPod) {
	if len(pods) == 0 {
		return nil
	}
	s := e.simulation
	if s.parent == nil || s.placedConstrained {
		return slices.DeleteFunc(pods, e.place)
	}
	for i, node := range s.parent.packingOf(e.template, pods, min(e.limit, len(pods))).nodes {
		if node < 0 {
			failed = append(failed, pods[i])
			continue
		}
		if node == e.Len() {
			e.AddNode(e.template.Node)
		}
		s.assume(pods[i], e.nodes[node])
		e.placed(pods[i], node)
	}
	return failed
}

func (s *Simulation) packingOf(template *nodeState, pods []*PendingPod, limit int) *packing {
	signature := s.cluster.constraints.signatures[template.Node]
	for _, known := range s.packings {
		if known.signature == signature && known.limit == limit &&
			slices.Equal(known.free, template.free) && slices.Equal(known.pods, pods) {
			return known
		}
	}
	p := &packing{signature: signature, free: template.free, limit: limit, pods: pods}
	e := s.Fork().newEstimator(template.Node, limit, func(_ *PendingPod, node int) { p.nodes = append(p.nodes, node) })
	for _, pod := range pods {
		if !e.place(pod) {
			p.nodes = append(p.nodes, -1)
		}
	}
	s.packings = append(s.packings, p)
	return p
}
