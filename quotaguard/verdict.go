package quotaguard

import (
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// Verdict is the result of applying the rules to one Snapshot. It is safe for concurrent use.
type Verdict struct {
	// Groups is in the snapshot's order.
	Groups []GroupVerdict

	measured *measurement
	// observed is the rules' own verdict, if this one is in effect in its place.
	observed *Verdict
	// headrooms holds each group's Headroom as the rules gave it, by the group's index. A caller may lower Groups.
	headrooms []int
	// shares holds, by name, the share of each group that cluster-autoscaler may balance.
	shares map[string]share
	// demandLock guards the demand, which caches answers as it is used.
	demandLock sync.Mutex
}

// GroupVerdict says how far one group may grow.
type GroupVerdict struct {
	Name string
	// Size counts the group's nodes, without those that are being deleted.
	Size int
	// Headroom is how many more nodes the group may add now.
	Headroom int
	// Share is the part of Headroom to publish. It is all of it, unless
	// cluster-autoscaler balances the group with others and adds their headrooms up.
	Share int
	// Limit is what stops the group from adding more than Headroom.
	Limit Limit
	// IsLimited is set if a quota, a queue or a budget could limit the group, whether or not one does now.
	IsLimited bool
	// Stranded is the quota that whole nodes of this group cannot use.
	Stranded corev1.ResourceList
}

// Evaluate applies the rules to every group.
func Evaluate(s *Snapshot) *Verdict {
	m := measure(s, !s.Unguarded && s.Unreadable == nil)
	v := &Verdict{measured: m}
	for i, ceiling := range m.ceilings.groups {
		allowed := ceiling.room()
		if allowed.nodes > 0 && ceiling.byDemand {
			d := m.demand()
			needed := d.nodesNeeded(d.groups[i], allowed.nodes)
			allowed = allowed.least(d.allowance(d.groups[i], needed))
		}
		v.headrooms = append(v.headrooms, allowed.nodes)
		v.Groups = append(v.Groups, GroupVerdict{
			Name:      ceiling.group.Name,
			Size:      ceiling.size,
			Headroom:  allowed.nodes,
			Share:     allowed.nodes,
			Limit:     allowed.limit,
			IsLimited: ceiling.isLimited,
			Stranded:  m.ceilings.stranded(ceiling),
		})
	}
	v.shares = divideShares(m, v.headrooms)
	for i := range v.Groups {
		if s, isBalanced := v.shares[v.Groups[i].Name]; isBalanced {
			v.Groups[i].Share = s.nodes
		}
	}
	return v
}

// Specs lists the groups' specs, in the order of Groups.
func (v *Verdict) Specs() (specs []*nodegroup.Spec) {
	for _, g := range v.measured.tenancy.groups {
		specs = append(specs, g.Spec)
	}
	return specs
}

// lockDemand returns the demand, which the caller may use until it calls unlock.
func (v *Verdict) lockDemand() (d *demand, unlock func()) {
	v.demandLock.Lock()
	return v.measured.demand(), v.demandLock.Unlock
}

// Ceiling returns how many more nodes the ceiling rule and maxSize allow a group, whatever the demand, and the limit
// that allows no more. An unknown group gets no nodes.
func (v *Verdict) Ceiling(group string) (nodes int, limit Limit) {
	g := v.measured.tenancy.group(group)
	if g == nil {
		return 0, Limit{}
	}
	room := v.measured.ceilings.groups[g.index].room()
	return room.nodes, room.limit
}

// Footprints lists, for each quota and queue that owns a group, every resource that it limits.
func (v *Verdict) Footprints() (footprints []Footprint) {
	m := v.measured
	for _, q := range m.tenancy.quotas {
		if len(q.owns) > 0 {
			footprints = append(footprints, m.footprints.quotas[q.index].describeAll()...)
		}
	}
	return append(footprints, m.footprints.queues.describe(m.tenancy)...)
}
