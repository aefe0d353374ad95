package auditor

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// nodeRetention is how long a deleted node is remembered, in case it registers after all.
const nodeRetention = time.Hour

// indexes let a grant be judged at the cost of its own tenants and of what has lately changed, and not of the whole
// cluster.
type indexes struct {
	// boundIn holds the bound pods by namespace. externalPods holds, for each namespace and ClusterQueue, those that
	// are bound to nodes that it does not own.
	boundIn      index[string, *podTally]
	externalPods index[nodegroup.Tenant, *podTally]
	// changing holds the pods that are pending or being deleted, or have lately been bound or have ended. Every other
	// pod has been bound throughout the time that any check looks at.
	changing []*pod
	// inPodGroup holds the pods by the key of their PodGroup, and withAntiAffinity those that have pod anti-affinity.
	inPodGroup       index[string, *pod]
	withAntiAffinity sets.Set[*pod]

	// steadyNodes counts, by tenant and group, the nodes that have the size of their template and have not changed
	// lately. nodesOf holds a tenant's other nodes, unless they are long gone.
	steadyNodes map[nodegroup.Tenant]map[*nodegroup.Spec]int64
	nodesOf     index[nodegroup.Tenant, *node]
	// recent holds the nodes that are starting, or have lately come or gone.
	recent []*node
	// gone holds the deleted nodes that are no longer recent, oldest first, until they are pruned.
	gone []*node
	// usedNodes names the nodes that have had a pod other than a daemon before they became steady.
	usedNodes sets.Set[string]
}

func newIndexes() indexes {
	return indexes{
		boundIn: index[string, *podTally]{}, externalPods: index[nodegroup.Tenant, *podTally]{},
		inPodGroup: index[string, *pod]{}, withAntiAffinity: sets.New[*pod](),
		steadyNodes: map[nodegroup.Tenant]map[*nodegroup.Spec]int64{}, nodesOf: index[nodegroup.Tenant, *node]{},
		usedNodes: sets.New[string](),
	}
}

// index maps each key to a set of values.
type index[K, V comparable] map[K]sets.Set[V]

func (x index[K, V]) add(key K, value V) {
	if x[key] == nil {
		x[key] = sets.New[V]()
	}
	x[key].Insert(value)
}

// podTally counts bound pods that every limit charges alike, until they are pruned. On a live cluster each pod has a
// tally of its own.
type podTally struct {
	// pod is one of them, and node is that one's node if it was known. Their nodes all have the same tenant.
	pod  *pod
	node *node
	// queue is the ClusterQueue that has admitted them, if any.
	queue string
	count int64
}

// tenants returns the tenants that the pods are charged to: their namespace, and their ClusterQueue, which may be
// empty.
func (t *podTally) tenants() [2]nodegroup.Tenant {
	return [2]nodegroup.Tenant{{Namespace: t.pod.Namespace}, {ClusterQueue: t.queue}}
}

// tenantOf returns a node's tenant. It is empty for a nil node, which is not known.
func tenantOf(n *node) nodegroup.Tenant {
	if n == nil {
		return nodegroup.Tenant{}
	}
	return n.tenant
}

// markChanging adds a pod to changing, unless it is there.
func (h *history) markChanging(p *pod) {
	if !p.isChanging {
		p.isChanging = true
		h.changing = append(h.changing, p)
	}
}

// indexPodGroup files a pod under the PodGroup that it now names.
func (h *history) indexPodGroup(p *pod, key string) {
	if key == p.podGroup {
		return
	}
	if h.inPodGroup[p.podGroup].Delete(p).Len() == 0 {
		delete(h.inPodGroup, p.podGroup)
	}
	p.podGroup = key
	if key != "" {
		h.inPodGroup.add(key, p)
	}
}

// indexBinding counts a pod that is first seen on a node, in one of its shape's tallies.
func (h *history) indexBinding(p *pod, n *node) {
	tallies := &p.tallies
	i := slices.IndexFunc(*tallies, func(t *podTally) bool { return tenantOf(t.node) == tenantOf(n) })
	if i < 0 {
		i = len(*tallies)
		*tallies = append(*tallies, &podTally{pod: p, node: n, queue: p.Labels[clusterQueueLabel]})
	}
	t := (*tallies)[i]
	p.tally = t
	t.count++
	if t.count > 1 {
		return
	}
	h.boundIn.add(p.Namespace, t)
	for _, tenant := range t.tenants() {
		if tenant.Name() != "" && tenantOf(n) != tenant {
			h.externalPods.add(tenant, t)
		}
	}
}

// indexNode adds a node that is new or has changed to the indexes, under the given tenant. It must be called before the
// node's spec is changed.
func (h *history) indexNode(n *node, tenant nodegroup.Tenant) {
	if n.isSteady {
		n.isSteady = false
		h.steadyNodes[n.tenant][n.spec]--
	}
	if !n.isRecent {
		n.isRecent = true
		h.recent = append(h.recent, n)
	}
	if n.tenant != tenant {
		h.nodesOf[n.tenant].Delete(n)
		n.tenant = tenant
	}
	h.nodesOf.add(tenant, n)
}

// prune drops the pods, nodes and quota versions that ended before a time, since no later check can need them.
func (h *history) prune(before time.Time) {
	isOld := func(t time.Time) bool { return !t.IsZero() && t.Before(before) }
	h.prunePods(isOld)
	h.pruneNodes(isOld, before.Add(-nodeRetention))
	if h.lastChange.After(h.prunedBefore) {
		for key, versions := range h.quotas {
			h.quotas[key] = slices.DeleteFunc(versions, func(v version[quota]) bool { return v.to.Before(before) })
		}
	}
	h.prunedBefore = before.Add(-time.Nanosecond)
}

func (h *history) prunePods(isOld func(time.Time) bool) {
	h.changing = slices.DeleteFunc(h.changing, func(p *pod) bool {
		if isOld(p.ended) {
			h.dropPod(p)
			return true
		}
		p.isChanging = !isOld(p.bound) || !p.ended.IsZero() || p.DeletionTimestamp != nil
		return !p.isChanging
	})
}

func (h *history) dropPod(p *pod) {
	delete(h.pods, p.UID)
	h.withAntiAffinity.Delete(p)
	h.indexPodGroup(p, "")
	t := p.tally
	if t == nil {
		return
	}
	t.count--
	if t.count == 0 {
		h.boundIn[p.Namespace].Delete(t)
		for _, tenant := range t.tenants() {
			h.externalPods[tenant].Delete(t)
		}
	}
}

// pruneNodes takes the nodes that have not changed lately out of recent, and forgets those that were freed before a
// time.
func (h *history) pruneNodes(isOld func(time.Time) bool, freedBefore time.Time) {
	h.recent = slices.DeleteFunc(h.recent, func(n *node) bool {
		isGone := !n.present && isOld(n.freed) && (n.removed.IsZero() || isOld(n.removed))
		isSettled := n.present && n.removed.IsZero() && isOld(n.ready)
		switch {
		case isGone:
			h.nodesOf[n.tenant].Delete(n)
			h.gone = append(h.gone, n)
		case isSettled && n.hasTemplateSize && (n.granted.IsZero() || isOld(n.granted)):
			h.makeSteady(n)
		}
		n.isRecent = !isGone && !isSettled
		return !n.isRecent
	})
	for ; len(h.gone) > 0; h.gone = h.gone[1:] {
		if n := h.gone[0]; h.nodes[n.name] == n && !n.present && !n.isRecent {
			if n.freed.After(freedBefore) {
				break
			}
			h.usedNodes.Delete(n.name)
			delete(h.nodes, n.name)
		}
	}
}

func (h *history) makeSteady(n *node) {
	h.nodesOf[n.tenant].Delete(n)
	if h.steadyNodes[n.tenant] == nil {
		h.steadyNodes[n.tenant] = map[*nodegroup.Spec]int64{}
	}
	h.steadyNodes[n.tenant][n.spec]++
	n.isSteady = true
}
