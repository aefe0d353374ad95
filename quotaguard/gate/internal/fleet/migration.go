package fleet

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// A ledger of the format quotamark/v1 may hold open grants without a digest, which do not say what configuration they
// were checked against. This file migrates such a grant: it checks the grant again, and gives it the digest.

// needsMigration reports whether a grant of a configured group has no digest. Its nodes are charged, but not created.
func (f *Fleet) needsMigration(grant ledger.Grant) bool {
	return f.groups[grant.Group] != nil && grant.Digest == ledger.GroupDigest{}
}

// migrateOneGrant migrates the first grant without a digest that can be checked, and reports whether there was one. It
// takes one at a time so that each is checked against those before it. A group that cannot be checked does not hold up
// the others: its error is returned once no other grant is left.
func (r *Reconciler) migrateOneGrant(ctx context.Context, l *ledger.Ledger) (migrated bool, err error) {
	failed := sets.New[string]()
	for i, grant := range l.Grants {
		if !r.fleet.needsMigration(grant) || failed.Has(grant.Group) {
			continue
		}
		err = r.recheckGrant(ctx, l, &l.Grants[i])
		if err == nil {
			return true, nil
		}
		failed.Insert(grant.Group)
	}
	return false, err
}

// recheckGrant gives a grant without a digest that of its group's present configuration, and cancels those of its
// nodes that the group's ceiling no longer allows.
func (r *Reconciler) recheckGrant(ctx context.Context, l *ledger.Ledger, grant *ledger.Grant) error {
	f := r.fleet
	group := f.groups[grant.Group]
	// The fleet already counts an open grant's nodes, so take the unchecked ones out of the snapshot.
	unchecked := sets.New[string]()
	for _, other := range l.Grants {
		for _, name := range other.Names {
			if !f.isCurrent(other) && !f.remains(ledger.Removal{Group: other.Group, Name: name}) {
				unchecked.Insert(name)
			}
		}
	}
	s := r.guard.FreshSnapshot(ctx, group)
	for i := range s.Groups {
		s.Groups[i].Instances = slices.DeleteFunc(s.Groups[i].Instances, func(instance nodegroup.Instance) bool {
			return unchecked.Has(instance.Name)
		})
	}
	fit, limit := quotaguard.Evaluate(s).Ceiling(group.Name)
	if limit.Rule == quotaguard.Unreadable {
		return fmt.Errorf("cannot check a grant of group %s again: %s", group.Name, limit)
	}

	grant.Digest = f.digests[group.Name]
	toCreate := slices.DeleteFunc(slices.Clone(grant.Names), func(name string) bool { return !unchecked.Has(name) })
	if len(toCreate) > fit {
		klog.FromContext(ctx).Info("Cancelling the part of a grant that no longer fits",
			"group", group.Name, "nodes", len(toCreate)-fit, "limit", limit)
		f.cancel(l, group.Name, toCreate[fit:])
	}
	return nil
}
