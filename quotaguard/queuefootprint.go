package quotaguard

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// queueFootprints holds what the queues are charged.
type queueFootprints struct {
	// charged is the footprints: a ClusterQueue's whole nodes, and every queue's pods on other nodes. It is left
	// empty unless isRead is set.
	charged queues.FlexibleUsage
	isRead  bool
	// podUsage is what the queues' pods request on any node, which is what their own scheduler counts.
	podUsage queues.FlexibleUsage
	// nodeCosts is the part of each ClusterQueue's footprint that is whole nodes.
	nodeCosts map[*queues.Queue]resources.Amounts
	members   queueMembers
	siblings  *siblingIndex
	// placedMembers counts each gang's pods that have a node, or are nominated for one.
	placedMembers map[*queues.Gang]int
}

func chargeQueues(in *input, t *tenancy, p *payers, claims heldClaims) *queueFootprints {
	f := &queueFootprints{
		charged:       queues.NewFlexibleUsage(),
		podUsage:      queues.NewFlexibleUsage(),
		nodeCosts:     map[*queues.Queue]resources.Amounts{},
		members:       newQueueMembers(t.queueSet),
		isRead:        t.hasQueueFootprints(),
		placedMembers: map[*queues.Gang]int{},
	}
	f.siblings = newSiblingIndex(f)
	if len(t.queues) == 0 && !t.queueSet.HasGangs() {
		return f
	}
	podUsage, footprints := f.podUsage.Batch(), f.charged.Batch()
	for n := range p.chargedNodes {
		if q := t.clusterQueue(n.payer.Value().ClusterQueue); q != nil {
			f.chargeNodes(q.Queue, n, n.costWith(in.devices), footprints)
		}
	}
	for _, pods := range countQueuedPods(in, p) {
		f.chargePods(t, pods, podUsage, footprints)
	}
	chargeQueuedClaims(in, t, p, claims, podUsage, footprints)
	podUsage.Flush()
	footprints.Flush()
	f.members = f.members.with(t, in.pods.unbound)
	return f
}

// chargeNodes charges a ClusterQueue for some of its own nodes, in any of the flavors whose labels they have.
func (f *queueFootprints) chargeNodes(q *queues.Queue, n chargedNode, cost fullNodeCost, footprints charger) {
	if f.nodeCosts[q] == nil {
		f.nodeCosts[q] = resources.Amounts{}
	}
	f.siblings.invalidate(q)
	nodeCosts := f.nodeCosts[q]
	nodeLabels := n.labels()
	transformed := cost.transformedBy(q)
	for _, resourceGroup := range q.ResourceGroups {
		flavors := resourceGroup.FlavorsOf(nodeLabels)
		if len(flavors) == 0 {
			continue
		}
		for _, name := range resourceGroup.Resources {
			perNode := cost.of(name)
			if transformed != nil {
				perNode = transformed[name]
			}
			amount := resources.Times(perNode, n.count)
			footprints.Add(queues.FlavorChoice{Queue: q, Resource: name, Flavors: flavors}, amount)
			nodeCosts[name] = resources.Sum(nodeCosts[name], amount)
		}
	}
}

// transformedBy returns the cost under a queue's ResourceRules, which take the node as one pod that requests all of
// it. It returns nil if the queue has no rules.
func (c fullNodeCost) transformedBy(q *queues.Queue) resources.Amounts {
	if q.ResourceRules == nil {
		return nil
	}
	names := q.ResourceRules.Inputs()
	for _, resourceGroup := range q.ResourceGroups {
		names = append(names, resourceGroup.Resources...)
	}
	size := make(resources.Amounts, len(names))
	for _, name := range names {
		size[name] = c.of(name)
	}
	return q.ResourceRules.Apply(size)
}

// charger is a queues.FlexibleUsage, or a Batch for one.
type charger interface {
	Add(choice queues.FlavorChoice, amount int64)
	Charge(q *queues.Queue, pod queues.PodUsage, count int)
}

// chargePods adds some placed pods to their queues' pod usage, and to the footprint of each queue that does not pay for
// their nodes already. It also notes each queue's namespaces and each gang's placed members. It returns their queues.
func (f *queueFootprints) chargePods(t *tenancy, pods *queuedPods, podUsage, footprints charger) []*queues.Queue {
	if gang := t.gangOf(pods.namespace, pods.class); gang != nil {
		f.placedMembers[gang] += pods.count
	}
	usage := pods.class.queueUsage(pods.nodeLabels)
	covering := t.queuesOf(pods.namespace, pods.class)
	for _, q := range covering {
		f.members.link(pods.namespace, q, pods.count)
		f.siblings.invalidate(q)
		charge := usage.ChargedTo(q)
		podUsage.Charge(q, charge, pods.count)
		if f.isInFootprint(q, pods) {
			footprints.Charge(q, charge, pods.count)
		}
	}
	return covering
}

// isInFootprint reports whether some of a queue's pods count in its footprint by themselves.
func (f *queueFootprints) isInFootprint(q *queues.Queue, pods *queuedPods) bool {
	return f.isRead && !pods.nominated && !queuePaysFor(q, pods.payer)
}

// hasQueueFootprints reports whether any queue owns a group or belongs to a gang scheduler. No other queue's footprint
// limits a group or is described.
func (t *tenancy) hasQueueFootprints() bool {
	return slices.ContainsFunc(t.groups, func(g *group) bool { return g.tenant.queue != nil }) ||
		slices.ContainsFunc(t.queueSet.All(), (*queues.Queue).IsGangSchedulerQueue)
}

// chargeQueuedClaims charges the queues for their pods' ResourceClaims. A claim that several pods share counts once.
func chargeQueuedClaims(in *input, t *tenancy, p *payers, claims heldClaims, podUsage, footprints charger) {
	charged := claimSet{}
	for _, inNamespace := range claims {
		for _, held := range inNamespace {
			pod := held.pod
			covering := t.queuesOf(pod.Namespace, pod.class)
			if len(covering) == 0 || !markCharged(charged, held.Claim) {
				continue
			}
			usage := pod.class.queueUsage(p.inventory.byName[pod.node].labels())
			usage.Requests = queueChargeOf(in.devices, held.Claim)
			for _, q := range covering {
				podUsage.Charge(q, usage, 1)
				if pod.node != "" && !queuePaysFor(q, p.ofNode(pod.node)) {
					footprints.Charge(q, usage, 1)
				}
			}
		}
	}
}

// queuedPods is a number of pods that have a node or are nominated for one, and that every queue charges alike.
type queuedPods struct {
	usageKey
	namespace  string
	nodeLabels labels.Set
	count      int
}

// countQueuedPods groups the pods that are submitted to a queue, in no fixed order.
func countQueuedPods(in *input, p *payers) (counted []*queuedPods) {
	type key struct {
		usageKey
		namespace string
		// Either group or node is set. The nodes of one group have the same labels, so their pods are counted together.
		group *groupNodes
		node  *node
	}
	known := map[key]*queuedPods{}
	for name, onNode := range in.pods.byNode {
		n := p.inventory.byName[name]
		k := key{usageKey: usageKey{payer: p.ofNode(name)}}
		if n != nil && n.owner != nil {
			k.group = n.owner
		} else {
			k.node = n
		}
		for _, pod := range onNode.pods {
			if pod.class.submission == nil || !pod.isCharged(in.Now) {
				continue
			}
			k.namespace = pod.Namespace
			k.class = pod.class
			k.nominated = pod.node == ""
			if known[k] == nil {
				known[k] = &queuedPods{usageKey: k.usageKey, namespace: k.namespace, nodeLabels: n.labels()}
				counted = append(counted, known[k])
			}
			known[k].count++
		}
	}
	for _, nodes := range p.inventory.groups {
		for _, tally := range nodes.group.Tallies {
			if tally.Pod.class.submission != nil {
				counted = append(counted, nodes.queuedPodsOf(tally))
			}
		}
	}
	return counted
}

// queuedPodsOf describes the pods of one of the group's tallies.
func (nodes *groupNodes) queuedPodsOf(tally Tally) *queuedPods {
	return &queuedPods{
		usageKey:   usageKey{class: tally.Pod.class, payer: nodes.group.payer},
		namespace:  tally.Pod.Namespace,
		nodeLabels: nodes.template.Labels,
		count:      tally.Count,
	}
}

// describe lists the limits of each queue that owns a group, of the cohorts above it, and of the queues of gang
// schedulers.
func (f *queueFootprints) describe(t *tenancy) (footprints []Footprint) {
	owning := sets.New[*queues.Queue]()
	for _, g := range t.groups {
		if q := g.tenant.queue; q != nil {
			owning.Insert(slices.Collect(q.Path)...)
		}
	}
	for _, q := range t.queueSet.All() {
		if owning.Has(q) || q.IsGangSchedulerQueue() {
			footprints = append(footprints, t.queues[q].describeLimits(f.charged)...)
		}
	}
	return footprints
}
