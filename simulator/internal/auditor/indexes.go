package auditor

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// nodeMemory is how long a node that has gone is remembered, in case it registers after all.
const nodeMemory = time.Hour

// indexes let a grant be judged at the cost of its own tenants, and not of the whole cluster.
type indexes struct {
	// podsIn is by namespace.
	podsIn index[string, *pod]
	// guests holds the bound pods by their namespace and by their queue, but for those on that tenant's own nodes.
	guests  index[nodegroup.Tenant, *pod]
	nodesOf index[nodegroup.Tenant, *node]
	// unbound holds the pods that are, or have lately been, pending, and repelling those with anti-affinity.
	unbound, repelling sets.Set[*pod]
	// ended is in order of time.
	ended []*pod
	// recent holds the nodes that are starting, or have lately come or gone.
	recent map[string]*node
	// gone names the nodes that are neither recent nor there, the oldest first.
	gone []string
	// taken names the nodes that have had a pod other than a daemon.
	taken sets.Set[string]
}

func newIndexes() indexes {
	return indexes{
		podsIn: index[string, *pod]{}, guests: index[nodegroup.Tenant, *pod]{},
		nodesOf: index[nodegroup.Tenant, *node]{},
		unbound: sets.New[*pod](), repelling: sets.New[*pod](), recent: map[string]*node{}, taken: sets.New[string](),
	}
}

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
		h.repelling.Insert(p)
	}
}

func (p *pod) tenants() [2]nodegroup.Tenant {
	return [2]nodegroup.Tenant{{Namespace: p.Namespace}, {ClusterQueue: p.queue}}
}

// fileAsGuest takes a pod whose binding may just have been seen.
func (h *history) fileAsGuest(p *pod) {
	if !p.bound.IsZero() || p.Spec.NodeName == "" {
		return
	}
	p.queue = p.Labels[clusterQueueLabel]
	for _, tenant := range p.tenants() {
		if n := h.nodes[p.Spec.NodeName]; tenant.Name() != "" && (n == nil || n.tenant != tenant) {
			h.guests.add(tenant, p)
		}
	}
}

// file notes a node that is new or has changed, under its tenant.
func (h *history) file(name string, n *node, tenant nodegroup.Tenant) {
	h.nodesOf[n.tenant].Delete(n)
	h.nodesOf.add(tenant, n)
	h.nodes[name], h.recent[name], n.tenant = n, n, tenant
}

// forget drops what no grant can still be judged by.
func (h *history) forget(before time.Time) {
	isOld := func(t time.Time) bool { return !t.IsZero() && t.Before(before) }
	maps.DeleteFunc(h.unbound, func(p *pod, _ sets.Empty) bool { return isOld(p.bound) || isOld(p.ended) })
	for ; len(h.ended) > 0 && isOld(h.ended[0].ended); h.ended = h.ended[1:] {
		p := h.ended[0]
		delete(h.pods, p.UID)
		h.podsIn[p.Namespace].Delete(p)
		for _, tenant := range p.tenants() {
			h.guests[tenant].Delete(p)
		}
		h.repelling.Delete(p)
	}
	for name, n := range h.recent {
		isGone := !n.present && isOld(n.freed) && (n.left.IsZero() || isOld(n.left))
		if isGone {
			h.gone = append(h.gone, name)
		}
		if isGone || (n.present && n.left.IsZero() && isOld(n.ready)) {
			delete(h.recent, name)
		}
	}
	for ; len(h.gone) > 0; h.gone = h.gone[1:] {
		name := h.gone[0]
		if n := h.nodes[name]; n != nil && !n.present && h.recent[name] == nil {
			if n.freed.After(before.Add(-nodeMemory)) {
				break
			}
			h.nodesOf[n.tenant].Delete(n)
			h.taken.Delete(name)
			delete(h.nodes, name)
		}
	}
	for key, versions := range h.quotas {
		if len(versions) > 1 {
			h.quotas[key] = slices.DeleteFunc(versions, func(v version[quota]) bool { return v.to.Before(before) })
		}
	}
}
