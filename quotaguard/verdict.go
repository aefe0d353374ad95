package quotaguard

import (
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Verdict is what the rules make of one Snapshot. It is safe for concurrent use.
type Verdict struct {
	// Groups is in the snapshot's order.
	Groups []GroupVerdict

	cluster *cluster
	mu      sync.Mutex
	demand  *demand
}

// GroupVerdict says how far one group may grow.
type GroupVerdict struct {
	Name string
	// Size leaves out nodes that are being deleted.
	Size     int
	Headroom int
	Limit    Limit
	// Stranded is the quota that whole nodes of this group cannot use.
	Stranded corev1.ResourceList
}

// Evaluate applies the rules to every group.
func Evaluate(s *Snapshot) *Verdict {
	c := measure(s)
	v := &Verdict{cluster: c}
	for _, g := range c.groups {
		allowed := g.room()
		if allowed.nodes > 0 && g.byDemand {
			d, unlock := v.lockDemand()
			allowed = allowed.least(d.allowance(g, d.newNodes(g, allowed.nodes, nil, nil)))
			unlock()
		}
		v.Groups = append(v.Groups, GroupVerdict{Name: g.Name, Size: g.size, Headroom: allowed.nodes, Limit: allowed.limit, Stranded: g.stranded()})
	}
	return v
}

// lockDemand sorts the pending pods the first time that they are needed.
func (v *Verdict) lockDemand() (d *demand, unlock func()) {
	v.mu.Lock()
	if v.demand == nil {
		v.demand = newDemand(v.cluster)
	}
	return v.demand, v.mu.Unlock
}

// measure works out footprints and ceilings.
func measure(s *Snapshot) *cluster {
	c := relate(s)
	c.chargeNodes()
	c.chargePods()
	for _, g := range c.groups {
		g.ceiling, g.byDemand = c.applyCeiling(g), c.needsDemand(g)
	}
	return c
}

// Footprints lists, for each quota that owns a group, every resource that it limits.
func (v *Verdict) Footprints() (footprints []Footprint) {
	for _, q := range v.cluster.quotas {
		if len(q.owns) > 0 {
			for _, name := range slices.Sorted(maps.Keys(q.bounds)) {
				footprints = append(footprints, q.footprint(name))
			}
		}
	}
	return footprints
}
