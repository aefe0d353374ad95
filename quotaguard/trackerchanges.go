package quotaguard

import (
	"slices"

	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/nodegroup"
)

// Changes is what has happened to a Tracker's footprints, and so to the groups that share their limits.
type Changes struct {
	// Footprints lists the limits of the quotas and ClusterQueues that own a group, and whose footprint may have
	// changed.
	Footprints []Footprint
	// Ceilings lists the groups that the ceiling rule now allows more nodes, or fewer.
	Ceilings []CeilingChange
	// Stranded lists the groups that are at their ceiling, and strand other amounts of quota than when they were last
	// listed. Their Limit has no Detail.
	Stranded []GroupVerdict
}

// CeilingChange is how many more nodes the ceiling rule allowed a group at the last TakeChanges, and allows it now.
type CeilingChange struct {
	Group         *nodegroup.Spec
	Before, After int
}

// changeLog holds what has been charged since the last TakeChanges.
type changeLog struct {
	quotas  worklist.Set[*quota]
	queues  worklist.Set[*queue]
	budgets worklist.Set[*budget]
}

// noteNodesOf logs all that is charged for a group's nodes.
func (t *Tracker) noteNodesOf(g *group) {
	for _, q := range g.tenant.owners {
		t.changed.quotas.Add(q)
	}
	if q := g.tenant.queue; q != nil {
		t.changed.queues.Add(q)
	}
	for _, b := range g.budgets {
		t.changed.budgets.Add(b)
	}
}

// HasChanges reports whether TakeChanges might return any.
func (t *Tracker) HasChanges() bool {
	return !t.changed.quotas.IsEmpty() || !t.changed.queues.IsEmpty() || !t.changed.budgets.IsEmpty()
}

// TakeChanges returns what has changed since its last call. Its first call takes all that is charged to be new.
func (t *Tracker) TakeChanges() (changes Changes) {
	t.redivide()
	f := t.measured.footprints
	for _, q := range t.changed.quotas.Take() {
		changes.Footprints = append(changes.Footprints, f.quotas[q.index].describeAll()...)
		t.checkCeilings(q.owns, &changes)
	}
	var roots worklist.Set[*queue]
	for _, q := range t.changed.queues.Take() {
		if t.measured.tenancy.tenants[nodegroup.Tenant{ClusterQueue: q.Object.Name}] != nil {
			changes.Footprints = append(changes.Footprints, q.describeLimits(f.queues.charged)...)
		}
		roots.Add(q.root)
	}
	for _, root := range roots.Take() {
		t.checkCeilings(root.ownedInTree, &changes)
	}
	for _, b := range t.changed.budgets.Take() {
		t.checkCeilings(b.groups, &changes)
	}
	return changes
}

// checkCeilings adds to changes how the ceilings of some groups have changed.
func (t *Tracker) checkCeilings(groups []*group, changes *Changes) {
	for _, each := range groups {
		g := t.groups[each.Spec]
		ceiling := t.ceilingOf(g)
		if ceiling != g.lastCeiling {
			changes.Ceilings = append(changes.Ceilings, CeilingChange{each.Spec, g.lastCeiling, ceiling})
			g.lastCeiling = ceiling
		}
		if ceiling == 0 && g.stopped == nil && g.noteWhatIsLeft(t.measured.ceilings.balance) {
			changes.Stranded = append(changes.Stranded, t.verdictAtCeiling(g))
		}
	}
}

// noteWhatIsLeft updates lastLeft for a group at its ceiling, and reports whether the group strands other amounts than
// before. It allocates nothing in the usual case, since a full cohort has all its groups at their ceilings.
func (g *trackedGroup) noteWhatIsLeft(b balance) (isNew bool) {
	left := make([]int64, 0, 8)
	for _, charge := range g.charges {
		free := b.free(charge)
		if charge.nodesIn(free) > 0 {
			free = -1
		}
		left = append(left, free)
	}
	if slices.Max(left) <= 0 || slices.Equal(left, g.lastLeft) {
		return false
	}
	g.lastLeft = append(g.lastLeft[:0], left...)
	return true
}

// verdictAtCeiling returns the verdict for a group that one of its charges stops.
func (t *Tracker) verdictAtCeiling(g *trackedGroup) GroupVerdict {
	all, c := t.measured.ceilings, *g.groupCeiling
	_, tightest := all.countAllowed(&c)
	c.allowed = allowance{limit: all.balance.describe(*tightest)}
	return GroupVerdict{
		Name: c.group.Name, Size: c.size, Limit: c.allowed.limit, IsLimited: true, Stranded: all.stranded(&c),
	}
}
