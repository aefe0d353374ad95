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
	// fixedIn is the queue's quotas in the flavor, if there is only one.
	fixedIn *memberQuotas
}

// chargesFor returns what a queue is charged, per covered resource, for a node or a pod of some size. Each charge
// lists the flavors whose nodeLabels match the labels in has. If none matches, it lists all flavors if orAny is set,
// and otherwise none.
func (f *forest) chargesFor(queue string, size amounts, has labels.Set, orAny bool) (charges []queueCharge) {
	for _, group := range f.specs[queue].ResourceGroups {
		var all, matching []string
		for _, flavor := range group.Flavors {
			all = append(all, flavor.Name)
			spec := f.specs[flavorPrefix+flavor.Name]
			if spec != nil && labels.SelectorFromSet(spec.NodeLabels).Matches(has) {
				matching = append(matching, flavor.Name)
			}
		}
		if len(matching) == 0 && orAny {
			matching = all
		}
		for _, name := range slices.Sorted(slices.Values(group.CoveredResources)) {
			if size[name] == 0 {
				continue
			}
			c := queueCharge{queue: queue, resource: name, flavors: matching, amount: size[name]}
			if len(matching) == 1 {
				c.fixedIn = f.linkedQuotasOf(memberResource{queue, matching[0], name})
			}
			charges = append(charges, c)
		}
	}
	return charges
}

// roomFor returns how much of the wanted charge fits in a cohort tree, under the best division of the earlier charges
// among their flavors. It also returns the key of the queue or cohort whose limit decides that.
func (f *forest) roomFor(wanted queueCharge, earlier []queueCharge) (room int64, limitedBy string) {
	n := &network{
		forest: f, resource: wanted.resource,
		fixed: make(map[*memberQuotas]int64, len(earlier)/2), residual: map[edge]int64{},
	}
	var flexible []queueCharge
	for _, c := range earlier {
		isLike := func(other queueCharge) bool {
			return other.queue == c.queue && slices.Equal(other.flavors, c.flavors)
		}
		if c.resource != wanted.resource {
			continue
		}
		if c.fixedIn != nil {
			n.addFixed(c.fixedIn, c.amount)
		} else if i := slices.IndexFunc(flexible, isLike); i >= 0 {
			flexible[i].amount = plus(flexible[i].amount, c.amount)
		} else {
			flexible = append(flexible, c)
		}
	}
	for _, c := range flexible {
		n.send(c)
	}
	room = n.send(wanted)
	// Walk up the tree to the first member that can borrow no more, or else to the root.
	for limitedBy = wanted.queue; f.parentOf(limitedBy) != ""; limitedBy = f.parentOf(limitedBy) {
		mayBorrow := func(flavor string) bool {
			member := vertex{key: limitedBy, flavor: flavor}
			cohort := vertex{key: f.parentOf(limitedBy), flavor: flavor}
			return n.residual[edge{member, cohort}] > 0
		}
		if !slices.ContainsFunc(wanted.flavors, mayBorrow) {
			break
		}
	}
	return room, limitedBy
}

// network is a flow network for one resource. A charge flows to its queue in one of its flavors, and from there into
// the queue's local quota, or up through the cohorts into theirs.
type network struct {
	forest   *forest
	resource corev1.ResourceName
	// fixed holds what the charges that have only one flavor use of each queue and cohort. It is subtracted from the
	// capacities.
	fixed map[*memberQuotas]int64

	neighbours map[vertex][]vertex
	// residual holds each edge's remaining capacity.
	residual map[edge]int64
	// charges counts the charges that have been sent, which gives each its own vertex.
	charges int
}

// vertex is a queue or a cohort in one flavor, or else a charge by its number. The zero value is the sink.
type vertex struct {
	key, flavor string
	charge      int
}

type edge struct{ from, to vertex }

// connect adds an edge. A negative capacity counts as zero.
func (n *network) connect(from, to vertex, capacity int64) {
	if n.neighbours == nil {
		n.neighbours = map[vertex][]vertex{}
	}
	n.neighbours[from] = append(n.neighbours[from], to)
	n.neighbours[to] = append(n.neighbours[to], from)
	n.residual[edge{from, to}] = max(capacity, 0)
}

// addFixed charges a queue an amount, and each cohort above it for what its member uses beyond its local quota.
func (n *network) addFixed(at *memberQuotas, amount int64) {
	for ; at != nil && amount > 0; at = at.cohort {
		before := n.fixed[at]
		after := plus(before, amount)
		n.fixed[at] = after
		amount = max(after-at.local, 0) - max(before-at.local, 0)
	}
}

// addLimits connects a queue, and the cohorts above it, to the sink.
func (n *network) addLimits(key, flavor string) {
	at := vertex{key: key, flavor: flavor}
	if _, added := n.residual[edge{from: at}]; added {
		return
	}
	quotas := n.forest.quotasOf(memberResource{key, flavor, n.resource})
	used := n.fixed[quotas]
	parent := n.forest.parentOf(key)
	if parent == "" {
		n.connect(at, vertex{}, quotas.subtree-used)
		return
	}
	n.connect(at, vertex{}, quotas.local-used)
	n.connect(at, vertex{key: parent, flavor: flavor}, quotas.maxUsage-max(used, quotas.local))
	n.addLimits(parent, flavor)
}

// send adds a charge, pushes it along augmenting paths, and returns how much of it reaches the sink.
func (n *network) send(c queueCharge) (sent int64) {
	n.charges++
	source := vertex{charge: n.charges}
	for _, flavor := range c.flavors {
		n.addLimits(c.queue, flavor)
		n.connect(source, vertex{key: c.queue, flavor: flavor}, maxAmount)
	}
	for sent < c.amount {
		path := n.shortestPath(source)
		if path == nil {
			break
		}
		amount := c.amount - sent
		for _, e := range path {
			amount = min(amount, n.residual[e])
		}
		for _, e := range path {
			n.residual[e] -= amount
			n.residual[edge{e.to, e.from}] += amount
		}
		sent += amount
	}
	return sent
}

// shortestPath returns the edges of a shortest path with spare capacity from source to the sink, last edge first. It
// returns nil if there is none.
func (n *network) shortestPath(source vertex) (path []edge) {
	cameFrom := map[vertex]vertex{source: source}
	for queue := []vertex{source}; len(queue) > 0; queue = queue[1:] {
		for _, next := range n.neighbours[queue[0]] {
			if _, seen := cameFrom[next]; seen || n.residual[edge{queue[0], next}] <= 0 {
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
