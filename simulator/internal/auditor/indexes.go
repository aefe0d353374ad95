package auditor

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// nodeRetention is how long a deleted node is remembered, in case it registers after all.
const nodeRetention = time.Hour

// indexes let a grant be judged at the cost of its own tenants, and not of the whole cluster.
type indexes struct {
	// podsIn holds the pods by namespace.
	podsIn index[string, *pod]
	// externalPods holds, for each namespace and ClusterQueue, its pods that are bound to nodes that it does not own.
	externalPods index[nodegroup.Tenant, *pod]
	nodesOf      index[nodegroup.Tenant, *node]
	// unbound holds the pods that are or lately were pending, and withAntiAffinity those that have pod anti-affinity.
	unbound, withAntiAffinity sets.Set[*pod]
	// ended holds the pods that have finished or been deleted, oldest first, until they are pruned.
	ended []*pod
	// recent holds the nodes that are starting, or have lately come or gone.
	recent map[string]*node
	// gone names the deleted nodes that are no longer recent, oldest first, until they are pruned.
	gone []string
	// taken names the nodes that have had a pod other than a daemon.
	usedNodes sets.Set[string]
}

func newIndexes() indexes {
	return indexes{
		podsIn: index[string, *pod]{}, externalPods: index[nodegroup.Tenant, *pod]{},
		nodesOf: index[nodegroup.Tenant, *node]{},
		unbound: sets.New[*pod](), withAntiAffinity: sets.New[*pod](),
		recent: map[string]*node{}, usedNodes: sets.New[string](),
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

func (h *history) addPod(p *pod) {
	h.pods[p.UID] = p
	h.podsIn.add(p.Namespace, p)
	h.unbound.Insert(p)
	if p.Spec.Affinity != nil && p.Spec.Affinity.PodAntiAffinity != nil {
		h.withAntiAffinity.Insert(p)
	}
}

// tenants returns the tenants that a pod is charged to: its namespace, and its ClusterQueue, which may be empty.
func (p *pod) tenants() [2]nodegroup.Tenant {
	return [2]nodegroup.Tenant{{Namespace: p.Namespace}, {ClusterQueue: p.queue}}
}

// indexBinding adds a pod to externalPods when it is first seen on a node. It must be called before p.bound is set.
func (h *history) indexBinding(p *pod) {
	if !p.bound.IsZero() || p.Spec.NodeName == "" {
		return
	}
	p.queue = p.Labels[clusterQueueLabel]
	for _, tenant := range p.tenants() {
		if n := h.nodes[p.Spec.NodeName]; tenant.Name() != "" && (n == nil || n.tenant != tenant) {
			h.externalPods.add(tenant, p)
		}
	}
}

// indexNode adds a node that is new or has changed to the indexes, under the given tenant.
func (h *history) indexNode(name string, n *node, tenant nodegroup.Tenant) {
	h.nodesOf[n.tenant].Delete(n)
	h.nodesOf.add(tenant, n)
	h.nodes[name] = n
	h.recent[name] = n
	n.tenant = tenant
}

// prune drops the pods, nodes and quota versions that ended before a time, since no later check can need them.
func (h *history) prune(before time.Time) {
	isOld := func(t time.Time) bool { return !t.IsZero() && t.Before(before) }
	maps.DeleteFunc(h.unbound, func(p *pod, _ sets.Empty) bool { return isOld(p.bound) || isOld(p.ended) })
	for ; len(h.ended) > 0 && isOld(h.ended[0].ended); h.ended = h.ended[1:] {
		p := h.ended[0]
		delete(h.pods, p.UID)
		h.podsIn[p.Namespace].Delete(p)
		for _, tenant := range p.tenants() {
			h.externalPods[tenant].Delete(p)
		}
		h.withAntiAffinity.Delete(p)
	}
	for name, n := range h.recent {
		isGone := !n.present && isOld(n.freed) && (n.removed.IsZero() || isOld(n.removed))
		if isGone {
			h.gone = append(h.gone, name)
		}
		if isGone || (n.present && n.removed.IsZero() && isOld(n.ready)) {
			delete(h.recent, name)
		}
	}
	for ; len(h.gone) > 0; h.gone = h.gone[1:] {
		name := h.gone[0]
		if n := h.nodes[name]; n != nil && !n.present && h.recent[name] == nil {
			if n.freed.After(before.Add(-nodeRetention)) {
				break
			}
			h.nodesOf[n.tenant].Delete(n)
			h.usedNodes.Delete(name)
			delete(h.nodes, name)
		}
	}
	for key, versions := range h.quotas {
		if len(versions) > 1 {
			h.quotas[key] = slices.DeleteFunc(versions, func(v version[quota]) bool { return v.to.Before(before) })
		}
	}
}
