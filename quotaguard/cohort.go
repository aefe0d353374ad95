package quotaguard

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/worklist"
)

// maxSiblingsNamed bounds the message about a full cohort.
const maxSiblingsNamed = 3

// siblingIndex finds the ClusterQueues whose nodes fill a cohort. It caches its answers, so it is not safe for
// concurrent use.
type siblingIndex struct {
	charged *queueFootprints
	// known is indexed like each root's tree. stale holds the queues that have been charged since it was last read.
	known map[treeResource][]sibling
	stale worklist.Set[*queues.Queue]
}

// treeResource is one resource in one tree of cohorts.
type treeResource struct {
	root     *queue
	resource corev1.ResourceName
}

// sibling is a ClusterQueue, with what its nodes cost and how much of that none of its pods requests.
type sibling struct {
	*queue
	nodes, idle int64
	// text is empty until it is described. Each of the cohort's groups names the same few siblings.
	text string
}

// comesBefore reports whether s has more idle room than other or, with as much, more nodes.
func (s *sibling) comesBefore(other *sibling) bool {
	return s.idle > other.idle || (s.idle == other.idle && s.nodes > other.nodes)
}

func (s *sibling) describe(name corev1.ResourceName) string {
	if s.text == "" {
		idle, nodes := resources.Quantity(name, s.idle), resources.Quantity(name, s.nodes)
		s.text = fmt.Sprintf("the nodes of %s, where %s of %s %s are idle", s.quota, &idle, &nodes, name)
	}
	return s.text
}

func newSiblingIndex(charged *queueFootprints) *siblingIndex {
	return &siblingIndex{charged: charged, known: map[treeResource][]sibling{}}
}

// describe names the other queues under a cohort that compete for a limit's flavors: those with the most idle room
// on their nodes, or else the largest. It returns "" if no other queue has such nodes.
func (x *siblingIndex) describe(limit *queueLimit, cohort *Quota) string {
	name := limit.choice.Resource
	var first []*sibling
	all := x.inTree(treeResource{limit.queue.root, name})
	for i := range all {
		s := &all[i]
		if s.nodes == 0 {
			continue
		}
		// Of equal ones, the earlier comes first.
		place := len(first)
		for place > 0 && s.comesBefore(first[place-1]) {
			place--
		}
		if place < maxSiblingsNamed && s.queue != limit.queue && s.isUnder(cohort) &&
			x.isChargedInAny(s.queue, limit.choice) {
			first = slices.Insert(first[:min(len(first), maxSiblingsNamed-1)], place, s)
		}
	}
	var parts []string
	for _, s := range first {
		parts = append(parts, s.describe(name))
	}
	return strings.Join(parts, ", and ")
}

// invalidate notes that a queue's nodes or pods have changed.
func (x *siblingIndex) invalidate(q *queues.Queue) {
	if len(x.known) > 0 {
		x.stale.Add(q)
	}
}

// inTree lists all queues of a tree, with their nodes' amounts of a resource.
func (x *siblingIndex) inTree(key treeResource) []sibling {
	for _, q := range x.stale.Take() {
		x.update(q)
	}
	if x.known[key] == nil {
		for _, q := range key.root.tree {
			x.known[key] = append(x.known[key], x.siblingOf(q, key.resource))
		}
	}
	return x.known[key]
}

// update works out a queue's entries anew.
func (x *siblingIndex) update(q *queues.Queue) {
	for key, all := range x.known {
		if key.root.Queue == q.Root() {
			i := slices.IndexFunc(all, func(s sibling) bool { return s.Queue == q })
			all[i] = x.siblingOf(all[i].queue, key.resource)
		}
	}
}

func (x *siblingIndex) siblingOf(q *queue, name corev1.ResourceName) sibling {
	nodes := x.charged.nodeCosts[q.Queue][name]
	if nodes == 0 {
		return sibling{queue: q}
	}
	// The pods on other nodes are in both totals, and so cancel out.
	idle := x.charged.charged.Total(q.Queue, name) - x.charged.podUsage.Total(q.Queue, name)
	return sibling{queue: q, nodes: nodes, idle: min(max(idle, 0), nodes)}
}

// isChargedInAny reports whether a queue is charged in any of the flavors that another queue needs.
func (x *siblingIndex) isChargedInAny(q *queue, needed queues.FlavorChoice) bool {
	return slices.ContainsFunc(needed.Flavors, func(flavor *queues.Flavor) bool {
		return x.charged.charged.Used(q.Queue,
			queues.FlavorResource{Flavor: flavor.Name, Resource: needed.Resource}) > 0
	})
}
