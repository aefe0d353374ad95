package gate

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

// isCurrent reports whether a grant was made for its group's present configuration, so that its nodes may be
// created.
func (f *fleet) isCurrent(grant ledger.Grant) bool {
	return f.groups[grant.Group] != nil && grant.Digest == f.purposes[grant.Group]
}

// reviewGrants cancels the grants that were made under another configuration, and checks again those that do not
// record their configuration.
func (g *Gate) reviewGrants(ctx context.Context, seen *ledger.Ledger) (changed bool, err error) {
	needsReview := func(grant ledger.Grant) bool { return !g.fleet.isCurrent(grant) }
	if !slices.ContainsFunc(seen.Grants, needsReview) {
		return false, nil
	}
	err = g.update(ctx, func(book *ledger.Ledger) (bool, error) {
		if !g.config.Leading() {
			return false, nil
		}
		if slices.ContainsFunc(book.Grants, g.fleet.isOutdated) {
			g.cancelOutdated(ctx, book)
			return true, nil
		}
		// One at a time, so that each is checked against those before it. One that
		// cannot be checked must not hold up those of other groups.
		var err error
		failed := sets.New[string]()
		for i, grant := range book.Grants {
			if needsReview(grant) && !failed.Has(grant.Group) {
				if err = g.recheck(ctx, book, i); err == nil {
					return true, nil
				}
				failed.Insert(grant.Group)
			}
		}
		return false, err
	}, func() { changed = true })
	return changed, err
}

func (g *Gate) cancelOutdated(ctx context.Context, book *ledger.Ledger) {
	for _, grant := range slices.Clone(book.Grants) {
		if g.fleet.isOutdated(grant) {
			klog.FromContext(ctx).Info("Cancelling a grant, since its group has changed or gone",
				"group", grant.Group, "nodes", len(grant.Names))
			g.cancel(book, grant.Group, grant.Names)
		}
	}
}

// cancel keeps the nodes that were already created: they may be running pods, and are charged at their real size.
// The others get a removal, in case one is being created now.
func (g *Gate) cancel(book *ledger.Ledger, group string, names []string) {
	for _, name := range names {
		if removal := (ledger.Removal{Group: group, Name: name}); !g.fleet.remains(removal) {
			book.Removals = append(book.Removals, removal)
		}
	}
	book.RemoveNames(sets.New(names...))
}

// recheck keeps as much of a grant as the ceiling allows under the group's present configuration.
func (g *Gate) recheck(ctx context.Context, book *ledger.Ledger, i int) error {
	grant := &book.Grants[i]
	group := g.fleet.groups[grant.Group]
	// The fleet already counts an open grant's nodes, so take the unchecked ones out of the snapshot.
	unchecked := sets.New[string]()
	for _, other := range book.Grants {
		for _, name := range other.Names {
			if !g.fleet.isCurrent(other) && !g.fleet.remains(ledger.Removal{Group: other.Group, Name: name}) {
				unchecked.Insert(name)
			}
		}
	}
	s := g.freshSnapshot(ctx, group)
	for i := range s.Groups {
		s.Groups[i].Instances = slices.DeleteFunc(s.Groups[i].Instances, func(instance nodegroup.Instance) bool {
			return unchecked.Has(instance.Name)
		})
	}
	fit, limit := quotaguard.Evaluate(s).Ceiling(group.Name)
	if limit.Rule == quotaguard.Unreadable {
		return fmt.Errorf("cannot check a grant of group %s again: %s", group.Name, limit)
	}

	grant.Digest = g.fleet.purposes[group.Name]
	toCreate := slices.DeleteFunc(slices.Clone(grant.Names), func(name string) bool { return !unchecked.Has(name) })
	if len(toCreate) > fit {
		klog.FromContext(ctx).Info("Cancelling the part of a grant that no longer fits",
			"group", group.Name, "nodes", len(toCreate)-fit, "limit", limit)
		g.cancel(book, group.Name, toCreate[fit:])
	}
	return nil
}
