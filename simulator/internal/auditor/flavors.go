package auditor

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// queueCharge is an amount of one resource that a ClusterQueue may count under any of some flavors.
type queueCharge struct {
	queue    string
	resource corev1.ResourceName
	flavors  []string
	amount   int64
}

// chargesFor returns what a queue is charged for a node or a pod of some size. Each charge has the flavors
// whose nodeLabels are among the given labels. If there is none, it has all if orAny is set, and else none.
func (f forest) chargesFor(queue string, size amounts, has labels.Set, orAny bool) (charges []queueCharge) {
	for _, group := range f[queue].ResourceGroups {
		var all, matching []string
		for _, flavor := range group.Flavors {
			all = append(all, flavor.Name)
			spec := f["ResourceFlavor "+flavor.Name]
			if spec != nil && labels.SelectorFromSet(spec.NodeLabels).Matches(has) {
				matching = append(matching, flavor.Name)
			}
		}
		if len(matching) == 0 && orAny {
			matching = all
		}
		for _, name := range slices.Sorted(slices.Values(group.CoveredResources)) {
			if size[name] > 0 {
				charges = append(charges, queueCharge{queue, name, matching, size[name]})
			}
		}
	}
	return charges
}

// roomFor is how much a cohort tree has left for a further charge, under the best division of the earlier
// ones among their flavors. It also names the queue or cohort whose limit sets that.
func (f forest) roomFor(wanted queueCharge, earlier []queueCharge) (room int64, limitedBy string) {
	n := &network{forest: f, resource: wanted.resource, fixed: map[string]map[slot]int64{}, left: map[edge]int64{}}
	var flexible []queueCharge
	for _, c := range earlier {
		switch {
		case c.resource != wanted.resource:
		case len(c.flavors) == 1:
			if n.fixed[c.queue] == nil {
				n.fixed[c.queue] = map[slot]int64{}
			}
			s := slot{c.flavors[0], c.resource}
			n.fixed[c.queue][s] = plus(n.fixed[c.queue][s], c.amount)
		default:
			flexible = append(flexible, c)
		}
	}
	for _, c := range flexible {
		n.send(c)
	}
	room = n.send(wanted)
	for limitedBy = wanted.queue; f.parentOf(limitedBy) != ""; limitedBy = f.parentOf(limitedBy) {
		mayBorrow := func(flavor string) bool {
			member, cohort := vertex{key: limitedBy, flavor: flavor}, vertex{key: f.parentOf(limitedBy), flavor: flavor}
			return n.left[edge{member, cohort}] > 0
		}
		if !slices.ContainsFunc(wanted.flavors, mayBorrow) {
			break
		}
	}
	return room, limitedBy
}

// network is a flow network for one resource. A charge flows to the queue in one of its flavors, and from there
// into the quota that the queue keeps, or up through the cohorts into theirs.
type network struct {
	forest   forest
	resource corev1.ResourceName
	// fixed holds the charges that have one flavor. They are taken off the capacities.
	fixed map[string]map[slot]int64

	neighbours map[vertex][]vertex
	left       map[edge]int64
	charges    int
}

// vertex is a queue or a cohort in one flavor, or else a charge by its number. The zero value is the sink.
type vertex struct {
	key, flavor string
	charge      int
}

type edge struct{ from, to vertex }

func (n *network) connect(from, to vertex, capacity int64) {
	if n.neighbours == nil {
		n.neighbours = map[vertex][]vertex{}
	}
	n.neighbours[from], n.neighbours[to] = append(n.neighbours[from], to), append(n.neighbours[to], from)
	n.left[edge{from, to}] = max(capacity, 0)
}

// addLimits connects a queue, and the cohorts above it, to the sink.
func (n *network) addLimits(key, flavor string) {
	at, s := vertex{key: key, flavor: flavor}, slot{flavor, n.resource}
	if _, added := n.left[edge{from: at}]; added {
		return
	}
	subtree, kept, used := n.forest.totals(key, s, n.fixed)
	parent := n.forest.parentOf(key)
	if parent == "" {
		n.connect(at, vertex{}, subtree-used)
		return
	}
	most := int64(largest)
	if borrowing := n.forest.quotaOf(key, s).BorrowingLimit; borrowing != nil {
		most = plus(subtree, amountOf(n.resource, *borrowing))
	}
	n.connect(at, vertex{}, kept-used)
	n.connect(at, vertex{key: parent, flavor: flavor}, most-max(used, kept))
	n.addLimits(parent, flavor)
}

// send adds a charge, and returns how much of it reaches the sink.
func (n *network) send(c queueCharge) (sent int64) {
	n.charges++
	source := vertex{charge: n.charges}
	for _, flavor := range c.flavors {
		n.addLimits(c.queue, flavor)
		n.connect(source, vertex{key: c.queue, flavor: flavor}, largest)
	}
	for sent < c.amount {
		path := n.shortestPath(source)
		if path == nil {
			break
		}
		amount := c.amount - sent
		for _, e := range path {
			amount = min(amount, n.left[e])
		}
		for _, e := range path {
			n.left[e] -= amount
			n.left[edge{e.to, e.from}] += amount
		}
		sent += amount
	}
	return sent
}

// shortestPath returns nil if no path from a vertex to the sink has capacity left.
func (n *network) shortestPath(source vertex) (path []edge) {
	cameFrom := map[vertex]vertex{source: source}
	for queue := []vertex{source}; len(queue) > 0; queue = queue[1:] {
		for _, next := range n.neighbours[queue[0]] {
			if _, seen := cameFrom[next]; seen || n.left[edge{queue[0], next}] <= 0 {
				continue
			}
			cameFrom[next] = queue[0]
			queue = append(queue, next)
			if next != (vertex{}) {
				continue
			}
			for at := next; at != source; at = cameFrom[at] {
				path = append(path, edge{cameFrom[at], at})
			}
			return path
		}
	}
	return nil
}
