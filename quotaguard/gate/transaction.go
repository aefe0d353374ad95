package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Approve checks a request for count more nodes against the rules, all or nothing. If it fits, Approve calls record to
// enter it in the ledger, and returns once that is written. If another replica writes first, both steps are repeated.
// A request that does not fit gives a *quotaguard.RefusalError.
func (g *Guard) Approve(
	ctx context.Context, group *nodegroup.Spec, count int, record func(*ledger.Ledger, *quotaguard.Approval),
) error {
	if count <= 0 {
		return fmt.Errorf("group %s cannot grow by %d: the number must be positive", group.Name, count)
	}
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	var approval quotaguard.Approval
	_, err := g.update(ctx, func(l *ledger.Ledger) (changed bool, err error) {
		approval, err = g.check(ctx, l, group, count)
		if err != nil {
			return false, err
		}
		record(l, &approval)
		return true, nil
	})
	if err != nil {
		return err
	}
	g.granted(approval)
	return nil
}

// ApproveWithoutLedger is like Approve while the ledger is down. record must enter the request in the inventory itself.
// Another replica may then spend the same quota.
func (g *Guard) ApproveWithoutLedger(
	ctx context.Context, group *nodegroup.Spec, count int, record func(*quotaguard.Approval),
) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	approval, err := g.check(ctx, &ledger.Ledger{}, group, count)
	if err == nil {
		record(&approval)
		g.granted(approval)
	}
	return err
}

func (g *Guard) granted(approval quotaguard.Approval) {
	g.round.Granted(approval)
	if approval.Withheld != nil && g.options.Withheld != nil {
		g.options.Withheld(approval.Withheld)
	}
}

// check decides on a request from a fresh snapshot. The caller must hold the lock.
func (g *Guard) check(
	ctx context.Context, l *ledger.Ledger, group *nodegroup.Spec, count int,
) (quotaguard.Approval, error) {
	if !g.options.Leading() {
		return quotaguard.Approval{}, ErrNotLeader
	}
	// The nodes of outdated grants are not charged, so they must be cancelled in the write that may spend their quota.
	g.inventory.CancelOutdated(ctx, l)
	s := g.FreshSnapshot(ctx, group)
	approval, err := g.round.Check(s, group.Name, count)
	if err != nil {
		g.refused = true
		return approval, err
	}
	i := slices.IndexFunc(s.Groups, func(other quotaguard.Group) bool { return other.Name == group.Name })
	if fit, limit := g.inventory.MaxGrant(&s.Groups[i], l.Capacity()); count > fit {
		return approval, &quotaguard.RefusalError{Group: group.Name, Requested: count, Fit: fit, Limit: limit}
	}
	return approval, nil
}

// Update calls change with a copy of the newest ledger and, if change reports a change, writes the copy. If another
// replica has written meanwhile, it starts again. It reports whether it wrote.
func (g *Guard) Update(ctx context.Context, change func(*ledger.Ledger) (changed bool, err error)) (bool, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return false, err
	}
	defer g.lock.Release(1)
	return g.update(ctx, change)
}

// update is Update for a caller that holds the lock.
func (g *Guard) update(ctx context.Context, change func(*ledger.Ledger) (changed bool, err error)) (bool, error) {
	for {
		l, err := g.readLedger(ctx)
		if err != nil {
			return false, err
		}
		l = l.Clone()
		if changed, err := change(l); err != nil || !changed {
			return false, err
		}
		switch err := g.cluster.Ledger.Write(ctx, l); {
		case errors.Is(err, ledger.ErrConflict):
			// Two providers that retry in step would starve each other.
			g.cluster.Clock.Sleep(wait.Jitter(2*time.Millisecond, 10))
		case err != nil:
			return false, err
		default:
			g.sync(l)
			return true, nil
		}
	}
}

// View calls read with the newest ledger, which read must not change. This process writes no other version until
// read returns.
func (g *Guard) View(ctx context.Context, read func(*ledger.Ledger)) error {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer g.lock.Release(1)
	l, err := g.readLedger(ctx)
	if err != nil {
		return err
	}
	read(l)
	return nil
}

// readLedger reads the newest ledger, and notices if another provider has written it. The caller must hold the lock,
// so that the inventory sees the versions in order.
func (g *Guard) readLedger(ctx context.Context) (*ledger.Ledger, error) {
	l, err := g.cluster.Ledger.Read(ctx)
	if err != nil {
		return nil, err
	}
	if l.Version() != g.ledgerVersion {
		g.sync(l)
		g.round.Invalidate()
		g.otherWriter = true
	}
	return l, nil
}

func (g *Guard) sync(l *ledger.Ledger) {
	g.ledgerVersion = l.Version()
	g.inventory.Sync(l)
}
