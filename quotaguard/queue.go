package quotaguard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// queue is a queue or a cohort within one cluster.
type queue struct {
	*queues.Queue
	// quota stands for it in a Footprint.
	quota        *Quota
	parent, root *queue
	// owns holds the groups of a ClusterQueue and, for a root, those of its whole tree.
	owns []*group
	// unreadable is set on a root if the nodes of one of those cannot all be counted.
	unreadable error
	// namespaces holds those that have a LocalQueue which leads to it, or a pod in it.
	namespaces sets.Set[string]
	// nodeCost is the part of a ClusterQueue's footprint that is its whole nodes.
	nodeCost resources.Amounts
	// siblings caches siblingsIn, on a root.
	siblings map[corev1.ResourceName][]sibling
}

// submission is how a pod is submitted to queues. Replicas share one.
type submission struct {
	queues.Submission
	nodeSelector labels.Set
	// requests includes the pod itself, as one of the resource pods.
	requests resources.Amounts
}

func (c *cluster) relateQueues() {
	c.queues = make(map[*queues.Queue]*queue, len(c.Queues.All()))
	for _, q := range c.Queues.All() {
		quota := &Quota{Object: q.Object, Unreadable: q.Err}
		c.queues[q] = &queue{Queue: q, quota: quota, namespaces: sets.New[string]()}
		c.limitsPods = c.limitsPods || q.LimitsPods()
	}
	for _, q := range c.queues {
		q.parent, q.root = c.queues[q.Parent], c.queues[q.Root()]
	}
	for namespace, q := range c.Queues.LocalQueues {
		c.queues[q].namespaces.Insert(namespace)
	}
}

func (c *cluster) clusterQueue(name string) *queue {
	return c.queues[c.Queues.Get(queues.Name{Kind: queues.ClusterQueue, Name: name})]
}

func (q *queue) own(g *group) {
	q.owns = append(q.owns, g)
	if q.root != q {
		q.root.owns = append(q.root.owns, g)
	}
}

// queuesOf lists those that cover a namespace's pods of one shape.
func (c *cluster) queuesOf(namespace string, s *shape) []*queues.Queue {
	if s.submission == nil {
		return nil
	}
	return c.Queues.Covering(namespace, s.submission.Submission)
}

// whyUnqueued is empty unless a pod names a queue that is missing or closed. If that is fatal, the pod never runs.
func (c *cluster) whyUnqueued(pod *Pod) (why string, isFatal bool) {
	if pod.shape.submission == nil {
		return "", false
	}
	return c.Queues.WhyUnqueued(pod.Namespace, pod.shape.submission.Submission)
}

// asAdmitted is how a queue is charged for a pod. Its Requests must not be changed.
func (s *shape) asAdmitted(nodeLabels labels.Set) queues.PodUsage {
	by := s.submission
	return queues.PodUsage{Requests: by.requests, NodeSelector: by.nodeSelector, NodeLabels: nodeLabels}
}

// chargeQueues works out the queues' footprints, and what their pods use on any node.
func (c *cluster) chargeQueues() {
	c.balance.queued, c.queuedPods = queues.NewFlexibleUsage(), queues.NewFlexibleUsage()
	if len(c.queues) == 0 && !c.Queues.HasGangs() {
		return
	}
	c.placedMembers = map[*queues.Gang]int{}
	for _, g := range c.groups {
		if g.queue != nil {
			g.queue.root.unreadable = cmp.Or(g.queue.root.unreadable, g.Unreadable)
		}
	}
	for n := range c.allNodes {
		if q := c.clusterQueue(n.payer.Value().ClusterQueue); q != nil {
			c.chargeQueueForNodes(q, n, 1)
		}
	}
	for _, g := range c.groups {
		if g.queue != nil && g.Unlisted > 0 {
			c.chargeQueueForNodes(g.queue, &g.unlisted, g.Unlisted)
		}
	}
	anywhere, elsewhere := c.queuedPods.Batch(), c.balance.queued.Batch()
	for _, pods := range c.countQueuedPods() {
		if gang := c.gangOf(pods.namespace, pods.shape); gang != nil {
			c.placedMembers[gang] += pods.count
		}
		admitted := pods.shape.asAdmitted(pods.nodeLabels)
		for _, q := range c.queuesOf(pods.namespace, pods.shape) {
			c.queues[q].namespaces.Insert(pods.namespace)
			anywhere.Charge(q, admitted, pods.count)
			if !pods.nominated && !paysFor(q, pods.payer) {
				elsewhere.Charge(q, admitted, pods.count)
			}
		}
	}
	anywhere.Flush()
	elsewhere.Flush()
	for _, pod := range c.pods.unbound {
		for _, q := range c.queuesOf(pod.Namespace, pod.shape) {
			c.queues[q].namespaces.Insert(pod.Namespace)
		}
	}
}

// paysFor reports whether a queue is charged for a payer's whole nodes, and so not for the pods on them.
func paysFor(q *queues.Queue, p payer) bool {
	return q.Object.Kind == queues.ClusterQueue && q.Object.Name == p.Value().ClusterQueue
}

func (c *cluster) chargeQueueForNodes(q *queue, n *node, times int) {
	if q.nodeCost == nil {
		q.nodeCost = resources.Amounts{}
	}
	nodeLabels := n.labels()
	for _, group := range q.ResourceGroups {
		flavors := group.FlavorsOf(nodeLabels)
		if len(flavors) == 0 {
			continue
		}
		for _, name := range group.Resources {
			cost := resources.Times(n.costOf(name), times)
			c.balance.queued.Add(queues.FlavorChoice{Queue: q.Queue, Resource: name, Flavors: flavors}, cost)
			q.nodeCost[name] = resources.Sum(q.nodeCost[name], cost)
		}
	}
}

// queuedPods is pods with room on a node that every queue treats alike.
type queuedPods struct {
	namespace string
	charge
	nodeLabels labels.Set
	count      int
}

// countQueuedPods groups the pods that are submitted to a queue. It goes in the order of the nodes, so that the
// same cluster always gives the same division among flavors.
func (c *cluster) countQueuedPods() (counted []*queuedPods) {
	type key struct {
		namespace string
		charge
		// A group's nodes have the same labels.
		group *group
		node  *node
	}
	known := map[key]*queuedPods{}
	for _, name := range slices.Sorted(maps.Keys(c.pods.byNode)) {
		n, k := c.nodes[name], key{}
		if k.payer = c.payerOn(name); n != nil && n.group != nil {
			k.group = n.group
		} else {
			k.node = n
		}
		for _, pod := range c.pods.byNode[name].pods {
			if pod.shape.submission == nil || !pod.isCharged(c.Now) {
				continue
			}
			k.namespace, k.shape, k.nominated = pod.Namespace, pod.shape, pod.node == ""
			if known[k] == nil {
				known[k] = &queuedPods{namespace: k.namespace, charge: k.charge, nodeLabels: n.labels()}
				counted = append(counted, known[k])
			}
			known[k].count++
		}
	}
	for _, g := range c.groups {
		for _, tally := range g.Tallies {
			if pod := tally.Pod; pod.shape.submission != nil {
				alike := charge{shape: pod.shape, payer: g.payer}
				counted = append(counted, &queuedPods{pod.Namespace, alike, g.template.Labels, tally.Count})
			}
		}
	}
	return counted
}

// footprint takes a limit of the queue or of one of its ancestors.
func (q *queue) footprint(of queues.Shortage) Footprint {
	for q.Queue != of.Queue {
		q = q.parent
	}
	return Footprint{
		Quota:  q.quota,
		Key:    of.Resource,
		Flavor: of.Flavor,
		Hard:   resources.Quantity(of.Resource, of.Limit),
		Used:   resources.Quantity(of.Resource, of.Used),
	}
}

// queueFootprints lists the limits of each queue that owns a group, of the cohorts above it, and of the
// queues of gang schedulers.
func (c *cluster) queueFootprints() (footprints []Footprint) {
	concerned := sets.New[*queues.Queue]()
	for _, g := range c.groups {
		if g.queue != nil {
			concerned.Insert(slices.Collect(g.queue.Path)...)
		}
	}
	for _, q := range c.Queues.All() {
		if !concerned.Has(q) && !q.IsGangSchedulerQueue() {
			continue
		}
		for _, slot := range q.FlavorResources() {
			limit := queues.Shortage{Queue: q, FlavorResource: slot, Used: c.balance.queued.Used(q, slot), Limit: q.PotentialAvailable(slot)}
			footprints = append(footprints, c.queues[q].footprint(limit))
		}
	}
	return footprints
}

// whyNoQueue is empty if a group's ClusterQueue can take pods.
func (c *cluster) whyNoQueue(g *group) string {
	if g.queue == nil {
		return fmt.Sprintf("cluster queue %s does not exist", g.Tenant.ClusterQueue)
	}
	selector := g.queue.Namespaces
	selected := func(ns *corev1.Namespace) bool { return selector.Matches(labels.Set(ns.Labels)) }
	if selector == nil || (!selector.Empty() && !slices.ContainsFunc(c.Namespaces, selected)) {
		return fmt.Sprintf("spec.namespaceSelector of %s selects no namespace", g.queue.quota)
	}
	return ""
}

// whyNoFlavor is empty if a group's node has a flavor for each of its resources that its queue covers.
func (g *group) whyNoFlavor() string {
	for i := 0; g.queue != nil && i < len(g.queue.ResourceGroups); i++ {
		group := g.queue.ResourceGroups[i]
		if group.IsUsedBy(g.cost) && len(group.FlavorsOf(labels.Set(g.template.Labels))) == 0 {
			return fmt.Sprintf("its node has the nodeLabels of no flavor in spec.resourceGroups[%d] of %s",
				i, g.queue.quota)
		}
	}
	return ""
}

// hasForeignQueue reports whether a queue that does not pay for a dedicated group's nodes limits its pods.
func (c *cluster) hasForeignQueue(g *group) bool {
	limitsNode := func(q *queue) bool {
		for name := range g.cost {
			if q.Covers(name) {
				return true
			}
		}
		return q.Err != nil || q.Closed != ""
	}
	namespaces := g.podNamespaces()
	for _, q := range c.queues {
		// A pod is in one ClusterQueue at most.
		isRival := g.queue != nil && q.Object.Kind == queues.ClusterQueue
		if !isRival && limitsNode(q) && q.namespaces.HasAny(namespaces.UnsortedList()...) {
			return true
		}
	}
	return false
}
