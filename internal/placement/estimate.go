package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Estimate packs pods first-fit onto at most limit new copies of a template, and returns the Packer that holds those
// nodes. It skips pods that do not fit a new node, and stops at the first pod that needs a node beyond the limit. If
// placed is not nil, it is called with each placed pod and the index of its node.
//
// Pods that are not plain are placed first. They set the minimum number of nodes, and groups with equivalent templates
// can then share that part of the work.
func (s *Simulation) Estimate(
	template *Node, pods []*PendingPod, limit int, placed func(pod *PendingPod, node int),
) *Packer {
	return s.estimate(template, pods, limit, placed).Packer
}

// nodeCount is one cached result of NodesNeeded: how many new nodes some pods took, up to a limit.
type nodeCount struct {
	pods         []*PendingPod
	limit, nodes int
	// retried holds the classes that were retried. The outcome of a retry depends on the plain pods that the fork had
	// placed before the estimate.
	retried sets.Set[*class]
	// plainKey is the placementsKey of those plain pods. The result is valid only for a fork with the same key.
	plainKey string
}

// NodesNeeded returns the number of nodes that Estimate would add. The forks of one Simulation share the result for the
// same pods and equivalent templates. s must not place pods afterwards, because a cached result leaves it unchanged and
// a computed one does not.
func (s *Simulation) NodesNeeded(template *Node, pods []*PendingPod, limit int) int {
	if s.parent == nil || s.placedConstrained {
		return s.Estimate(template, pods, limit, nil).Len()
	}
	templateClass := s.cluster.TemplateClassOf(template)
	before := s.placedPlain
	for _, known := range s.parent.counts[templateClass] {
		// A count that its own limit cut short says nothing about a higher limit.
		coversLimit := known.nodes < known.limit || limit <= known.limit
		if coversLimit && slices.Equal(known.pods, pods) && placementsKey(before, known.retried) == known.plainKey {
			return min(known.nodes, limit)
		}
	}
	e := s.estimate(template, pods, limit, nil)
	if s.parent.counts == nil {
		s.parent.counts = map[TemplateClass][]nodeCount{}
	}
	if s.cluster.reserveCache(pods) {
		count := nodeCount{pods, limit, e.Len(), e.retried, placementsKey(before, e.retried)}
		s.parent.counts[templateClass] = append(s.parent.counts[templateClass], count)
	}
	return e.Len()
}

// estimate implements Estimate, and returns the estimator so that NodesNeeded can see what was retried.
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

// estimator is a Packer that adds copies of one template as they are needed, up to a limit.
type estimator struct {
	*Packer
	template *nodeState
	limit    int
	placed   func(pod *PendingPod, node int)
	// full is set once a pod has needed a node past the limit.
	full bool
	// retried holds the class of each pod that has been retried.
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

// place puts a pod on a node that was added earlier, or else on a new one, and reports whether it did. If only the
// limit prevents that, it marks the estimator as full.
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

// packing is one cached result of packingOf: where some pods that are not plain were placed, on copies of a template
// with the given signature and free resources.
type packing struct {
	signature string
	free      vector
	limit     int
	pods      []*PendingPod
	// nodes holds the node index of each pod, or -1 if the pod was not placed.
	nodes []int
}

// placeConstrained places pods that are not plain, and returns those that got no node. A fork that has placed no such
// pod yet replays its parent's cached packing instead of running the plugins. It may overwrite pods.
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

// packingOf returns where the pods would be placed on at most limit copies of a template. It packs them in a fork of s,
// and caches the result in s.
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
