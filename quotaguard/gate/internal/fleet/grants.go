package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// RecordGrant enters an approved scale-up in a ledger. The approval must have the names of its Nodes.
func (f *Fleet) RecordGrant(l *ledger.Ledger, group *nodegroup.Spec, approval *quotaguard.Approval) {
	now := f.clock.Now().UTC()
	grant := ledger.Grant{
		Group:      group.Name,
		Count:      len(approval.Nodes),
		Names:      slices.Clone(approval.Nodes),
		Time:       now,
		AsOf:       approval.AsOf.UTC(),
		Digest:     f.digests[group.Name],
		OutOfStock: now.Before(l.StockOuts[group.Name]),
	}
	if approval.Reserve {
		grant.Reserved = grant.Names[0]
	}
	l.Grants = append(l.Grants, grant)
}

// RecordRemovals enters the removal of some of a group's instances in a ledger, and cancels those that have yet to
// be created. It fails if the ledger would grow too large.
func RecordRemovals(l *ledger.Ledger, group *nodegroup.Spec, instances []nodegroup.Instance) error {
	before := l.Capacity()
	names := sets.New[string]()
	for _, instance := range instances {
		removal := ledger.Removal{Group: group.Name, Name: instance.Name}
		if instance.NodeName != instance.Name {
			removal.Node = instance.NodeName
		}
		l.Removals = append(l.Removals, removal)
		names.Insert(instance.Name)
	}
	l.RemoveNames(names)
	if !before.AllowsRemovals(group.Name, l.Capacity()) {
		return fmt.Errorf("the ledger has no room for %d more removals of group %s; "+
			"ask for fewer, or wait for those it has", len(instances), group.Name)
	}
	return nil
}

// isCurrent reports whether a grant was checked against its group's present configuration, so that its nodes may be
// created.
func (f *Fleet) isCurrent(grant ledger.Grant) bool {
	return f.groups[grant.Group] != nil && grant.Digest == f.digests[grant.Group]
}

// isOutdated reports whether a grant's group has been removed from the configuration, or changed since the grant.
func (f *Fleet) isOutdated(grant ledger.Grant) bool {
	return !f.isCurrent(grant) && !f.needsMigration(grant)
}

// isDue reports whether it is time to create a grant's nodes. They simulate their boot time by waiting in the ledger.
// A grant that is out of stock is never due.
func (f *Fleet) isDue(grant ledger.Grant) bool {
	group := f.groups[grant.Group]
	// Another replica's clock may be ahead, which must not delay a node that has no boot time.
	return group != nil && !grant.OutOfStock && (group.BootTime == 0 || f.clock.Since(grant.Time) >= group.BootTime)
}

// untilDue returns how long it is until the next node has booted, but at most maxWait.
func (f *Fleet) untilDue(maxWait time.Duration) time.Duration {
	f.mu.RLock()
	defer f.mu.RUnlock()
	now := f.clock.Now()
	wait := maxWait
	for _, e := range f.expected {
		if left := e.ordered.Add(f.groups[e.group].BootTime).Sub(now); e.open && left > 0 {
			wait = min(wait, left)
		}
	}
	return wait
}

// CancelOutdated cancels the grants whose group is no longer configured, or whose digest (of the group's node and
// tenant) is no longer the group's. Grants without a digest stay for migration, and nodes that exist already stay.
func (f *Fleet) CancelOutdated(ctx context.Context, l *ledger.Ledger) {
	for _, grant := range slices.Clone(l.Grants) {
		if f.isOutdated(grant) {
			klog.FromContext(ctx).Info("Cancelling a grant, since its group has changed or gone",
				"group", grant.Group, "nodes", len(grant.Names))
			f.cancel(l, grant.Group, grant.Names)
		}
	}
}

// cancel takes some granted nodes out of a ledger. Those that have been created stay in the cluster: they may be
// running pods, and are charged at their real size. The others get a removal, in case one is being created now.
func (f *Fleet) cancel(l *ledger.Ledger, group string, names []string) {
	for _, name := range names {
		if removal := (ledger.Removal{Group: group, Name: name}); !f.remains(removal) {
			l.Removals = append(l.Removals, removal)
		}
	}
	l.RemoveNames(sets.New(names...))
}
