package quotaguard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// maxSiblingsNamed bounds the message about a full cohort.
const maxSiblingsNamed = 3

// ceilingLimit describes a budget that stops a group. If the limit is a cohort's, it also names the other queues
// whose nodes fill the cohort: Kueue counts only their pods, so it shows quota as free that the guard does not.
func (c *cluster) ceilingLimit(left balance, b budget) Limit {
	limit := Limit{Rule: Ceiling, Footprint: left.footprint(b)}
	if b.queue != nil && limit.Quota != b.queue.quota {
		limit.Detail = c.describeSiblings(b, limit.Quota)
	}
	return limit
}

// sibling is another ClusterQueue of a cohort, with what its nodes cost and how much of that no pod of it requests.
type sibling struct {
	*queue
	nodes, idle int64
}

// describeSiblings names the queues under a cohort that have the most idle room on their nodes, or else the largest.
func (c *cluster) describeSiblings(b budget, cohort *Quota) string {
	siblings := slices.DeleteFunc(slices.Clone(c.siblingsIn(b.queue.root, b.resource)), func(s sibling) bool {
		return s.queue == b.queue || !s.isUnder(cohort) || !s.usesAnyOf(c.balance.queued, b.choice())
	})
	quantity := func(amount int64) string { return new(resources.Quantity(b.resource, amount)).String() }
	var parts []string
	for _, s := range siblings[:min(len(siblings), maxSiblingsNamed)] {
		parts = append(parts, fmt.Sprintf("the nodes of %s, where %s of %s %s are idle",
			s.quota, quantity(s.idle), quantity(s.nodes), b.resource))
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, ", and ")
}

// siblingsIn lists the queues of a tree that have nodes with a resource, the one with the most idle first.
func (c *cluster) siblingsIn(root *queue, name corev1.ResourceName) []sibling {
	if known, found := root.siblings[name]; found {
		return known
	}
	var siblings []sibling
	for _, member := range c.Queues.All() {
		q := c.queues[member]
		if nodes := q.nodeCost[name]; q.root == root && nodes > 0 {
			// The pods on other nodes are in both totals, and so cancel out.
			idle := c.balance.queued.Total(member, name) - c.queuedPods.Total(member, name)
			siblings = append(siblings, sibling{q, nodes, min(max(idle, 0), nodes)})
		}
	}
	slices.SortStableFunc(siblings, func(a, b sibling) int {
		return cmp.Or(cmp.Compare(b.idle, a.idle), cmp.Compare(b.nodes, a.nodes))
	})
	if root.siblings == nil {
		root.siblings = map[corev1.ResourceName][]sibling{}
	}
	root.siblings[name] = siblings
	return siblings
}

func (q *queue) isUnder(cohort *Quota) bool {
	return q != nil && (q.quota == cohort || q.parent.isUnder(cohort))
}

// usesAnyOf reports whether the queue is charged in any of the flavors that another queue needs.
func (q *queue) usesAnyOf(division queues.FlexibleUsage, needed queues.FlavorChoice) bool {
	return slices.ContainsFunc(needed.Flavors, func(flavor *queues.Flavor) bool {
		return division.Used(q.Queue, queues.FlavorResource{Flavor: flavor.Name, Resource: needed.Resource}) > 0
	})
}
