package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Grant adds count nodes to a group, all or none. It returns once the grant is
// recorded. A request that does not fit gives a *quotaguard.RefusalError.
func (g *Gate) Grant(ctx context.Context, group *nodegroup.Spec, count int) error {
	if count <= 0 {
		return fmt.Errorf("group %s cannot grow by %d: the number must be positive", group.Name, count)
	}
	defer g.wakeLeader()
	var approval quotaguard.Approval
	return g.update(ctx, func(book *ledger.Ledger) (changed bool, err error) {
		if !g.config.Leading() {
			return false, ErrNotLeader
		}
		// The nodes of outdated grants are not charged, so cancel them in the same write that may spend their
		// budget.
		g.cancelOutdated(ctx, book)
		s := g.freshSnapshot(ctx, group)
		if approval, err = g.round.Check(s, group.Name, count); err != nil {
			g.refused = true
			return false, err
		}
		if fit, limit := recordable(group.Name, g.Instances(group), book.Capacity()); count > fit {
			return false, &quotaguard.RefusalError{Group: group.Name, Requested: count, Fit: fit, Limit: limit}
		}
		approval.Nodes = ledger.NewNames(group.Name, count)
		approval.Reserve = approval.Reserve && g.reserver.mayPatchPods(ctx)
		grant := ledger.Grant{
			Group: group.Name, Count: count, Names: slices.Clone(approval.Nodes),
			Time: g.clock.Now().UTC(), AsOf: approval.AsOf.UTC(), Digest: g.fleet.purposes[group.Name],
		}
		grant.OutOfStock = grant.Time.Before(book.StockOuts[group.Name])
		if approval.Reserve {
			grant.Reserved = grant.Names[0]
		}
		book.Grants = append(book.Grants, grant)
		return true, nil
	}, func() { g.round.Granted(approval) })
}

// Release removes the nodes that choose picks from a group's present instances.
// The choice and its record are one step, so a rule about the group's size holds
// against concurrent calls. The nodes leave the size at once, and the footprint
// when they are gone.
func (g *Gate) Release(
	ctx context.Context, group *nodegroup.Spec, choose func([]nodegroup.Instance) ([]nodegroup.Instance, error),
) error {
	defer g.wakeLeader()
	return g.update(ctx, func(book *ledger.Ledger) (bool, error) {
		chosen, err := choose(g.Instances(group))
		if err != nil {
			return false, err
		}
		before, names := book.Capacity(), sets.New[string]()
		for _, instance := range chosen {
			removal := ledger.Removal{Group: group.Name, Name: instance.Name}
			if instance.NodeName != instance.Name {
				removal.Node = instance.NodeName
			}
			book.Removals = append(book.Removals, removal)
			names.Insert(instance.Name)
		}
		book.RemoveNames(names)
		if !before.AllowsRemovals(group.Name, book.Capacity()) {
			return false, fmt.Errorf("the ledger has no room for %d more removals of group %s; "+
				"ask for fewer, or wait for those it has", len(chosen), group.Name)
		}
		return len(chosen) > 0, nil
	}, nil)
}

// update applies change to the newest ledger, and retries on conflict. If written is not nil, it runs after the
// write, still under the lock.
func (g *Gate) update(ctx context.Context, change func(*ledger.Ledger) (changed bool, err error), written func()) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	for {
		book, err := g.readLedger(ctx)
		if err != nil {
			return err
		}
		book = book.Clone()
		if changed, err := change(book); err != nil || !changed {
			return err
		}
		switch err := g.cluster.Ledger.Write(ctx, book); {
		case errors.Is(err, ledger.ErrConflict):
			// Two providers that retry in step would starve each other.
			g.clock.Sleep(wait.Jitter(2*time.Millisecond, 10))
		case err != nil:
			return err
		default:
			g.fleet.adopt(book)
			if written != nil {
				written()
			}
			return nil
		}
	}
}

// readLedger needs the lock, so that the fleet sees versions in order.
func (g *Gate) readLedger(ctx context.Context) (*ledger.Ledger, error) {
	book, err := g.cluster.Ledger.Read(ctx)
	if err != nil {
		return nil, err
	}
	if g.fleet.adopt(book) {
		g.round.Invalidate()
		g.otherWriter = true
	}
	return book, nil
}

func (g *Gate) wakeLeader() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}
