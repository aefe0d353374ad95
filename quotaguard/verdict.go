package quotaguard

import (
	"cmp"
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
	// shares holds, by name, the share of each group that cluster-autoscaler may balance.
	shares map[string]share
	mu     sync.Mutex
	demand *demand
}

// GroupVerdict says how far one group may grow.
type GroupVerdict struct {
	Name string
	// Size leaves out nodes that are being deleted.
	Size     int
	Headroom int
	// Share is the part of Headroom to publish. It is all of it, unless
	// cluster-autoscaler balances the group with others and adds their headrooms up.
	Share int
	Limit Limit
	// Stranded is the quota that whole nodes of this group cannot use.
	Stranded corev1.ResourceList
}

// Evaluate applies the rules to every group.
func Evaluate(s *Snapshot) *Verdict {
	c := measure(s, !s.Unguarded && s.Unreadable == nil)
	v := &Verdict{cluster: c}
	for _, g := range c.groups {
		allowed := g.room()
		if allowed.nodes > 0 && g.byDemand {
			d, unlock := v.lockDemand()
			allowed = allowed.least(d.allowance(g, d.newNodes(g, allowed.nodes, nil, nil)))
			unlock()
		}
		g.headroom = allowed.nodes
		v.Groups = append(v.Groups, GroupVerdict{
			Name:     g.Name,
			Size:     g.size,
			Headroom: g.headroom,
			Share:    g.headroom,
			Limit:    allowed.limit,
			Stranded: c.stranded(g),
		})
	}
	v.divideShares()
	return v
}

// lockDemand locks and returns the demand, which is worked out on first use.
func (v *Verdict) lockDemand() (d *demand, unlock func()) {
	v.mu.Lock()
	if v.demand == nil {
		v.demand = newDemand(v.cluster)
	}
	return v.demand, v.mu.Unlock
}

// worthAGoroutine is the number of nodes and pending pods from which one saves more than it costs.
const worthAGoroutine = 200

// measure works out footprints and ceilings. If the demand is likely to be asked for, it prepares that meanwhile.
func measure(s *Snapshot, forDemand bool) *cluster {
	c := relate(s)
	options, err := s.state.parseFlags(s.AutoscalerFlags)
	c.options, c.unreadable = options, cmp.Or(s.Unreadable, err)
	c.pods = s.statePods.with(s.Pods, nil)
	c.devices = s.state.indexDevices(s)
	c.findNodes()
	forDemand = forDemand && c.limitsPods
	preparePlacement := func() {
		c.findExamples()
		// A booked request's pods depend on the usage.
		if forDemand && len(c.Requests.Requests) == 0 {
			c.collectPending()
		}
	}
	// Both halves wait for memory more than they compute, and neither reads what the other writes.
	var forPlacement sync.WaitGroup
	if len(c.nodes)+len(c.pods.unbound) < worthAGoroutine {
		preparePlacement()
	} else {
		forPlacement.Go(preparePlacement)
	}
	c.chargeNodes()
	c.chargePods()
	if forDemand {
		c.admission = newAdmission(c)
	}
	forPlacement.Wait()
	for _, g := range c.groups {
		g.cost = c.cost(g)
		g.budgets = g.findBudgets()
		g.ceiling = c.applyCeiling(g)
		g.byDemand = c.needsDemand(g)
	}
	return c
}

// Ceiling is what the ceiling rule and maxSize allow a group, whatever the demand.
func (v *Verdict) Ceiling(group string) (nodes int, limit Limit) {
	var room allowance
	if g := v.cluster.group(group); g != nil {
		room = g.room()
	}
	return room.nodes, room.limit
}

// Footprints lists, for each quota and queue that owns a group, every resource that it limits.
func (v *Verdict) Footprints() (footprints []Footprint) {
	for _, q := range v.cluster.quotas {
		if len(q.owns) > 0 {
			for _, name := range slices.Sorted(maps.Keys(q.bounds)) {
				footprints = append(footprints, q.footprint(name))
			}
		}
	}
	return append(footprints, v.cluster.queueFootprints()...)
}
