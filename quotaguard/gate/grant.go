package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/internal/ledger"
)

// Grant adds count nodes to a group, all or none. It returns once the grant is
// recorded. A request that does not fit gives a *quotaguard.RefusalError.
func (g *Gate) Grant(ctx context.Context, group *nodegroup.Spec, count int) error {
	if count <= 0 {
		return fmt.Errorf("group %s cannot grow by %d: the number must be positive", group.Name, count)
	}
	defer g.wakeLeader()
	var approval quotaguard.Approval
	return g.update(ctx, func(book *ledger.Book) (changed bool, err error) {
		if !g.config.Leading() {
			return false, ErrNotLeader
		}
		if approval, err = g.round.Check(g.freshSnapshot(ctx, group), group.Name, count); err != nil {
			return false, err
		}
		book.Grants = append(book.Grants, ledger.Grant{
			Group: group.Name, Count: count, Names: newNames(group.Name, count), Time: time.Now().UTC(), AsOf: approval.AsOf.UTC(),
		})
		return true, nil
	}, func() { g.round.Granted(approval) })
}

// freshSnapshot asks the API server for all that the ceiling rests on. The
// ledger must have been read just before: a name that has left it is then sure
// to be among the objects.
func (g *Gate) freshSnapshot(ctx context.Context, group *nodegroup.Spec) *quotaguard.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	quotas := g.quotas.Read(ctx)
	s := g.snapshot()
	s.Namespaces, s.Quotas = quotas.Namespaces, quotas.Quotas
	concerned := slices.Collect(maps.Keys(g.fleet.groups))
	if !g.rivalled {
		concerned = quotaguard.SharingBudget(s, group.Name)
	}
	s.Unreadable = cmp.Or(quotas.Err(), g.fleet.verify(ctx, concerned), g.fill(s))
	return s
}

func newNames(group string, count int) []string {
	names := sets.New[string]()
	for len(names) < count {
		names.Insert(group + "-" + rand.String(8))
	}
	return sets.List(names)
}

// Release removes the nodes that choose picks from a group's present instances.
// The choice and its record are one step, so a rule about the group's size holds
// against concurrent calls. The nodes leave the size at once, and the footprint
// when they are gone.
func (g *Gate) Release(ctx context.Context, group *nodegroup.Spec, choose func([]nodegroup.Instance) ([]nodegroup.Instance, error)) error {
	defer g.wakeLeader()
	return g.update(ctx, func(book *ledger.Book) (bool, error) {
		chosen, err := choose(g.Instances(group))
		if err != nil {
			return false, err
		}
		names := sets.New[string]()
		for _, instance := range chosen {
			removal := ledger.Removal{Group: group.Name, Name: instance.Name}
			if instance.NodeName != instance.Name {
				removal.Node = instance.NodeName
			}
			book.Removals = append(book.Removals, removal)
			names.Insert(instance.Name)
		}
		book.Strike(names)
		return len(chosen) > 0, nil
	}, nil)
}

// update applies change to the newest ledger, anew after each conflict. If
// written is not nil, it runs after the write, still under the lock.
func (g *Gate) update(ctx context.Context, change func(*ledger.Book) (changed bool, err error), written func()) error {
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
		switch err := g.store.Write(ctx, book); {
		case errors.Is(err, ledger.ErrConflict):
			// Two providers that retry in step would starve each other.
			time.Sleep(wait.Jitter(2*time.Millisecond, 10))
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
func (g *Gate) readLedger(ctx context.Context) (*ledger.Book, error) {
	book, err := g.store.Read(ctx)
	if err != nil {
		return nil, err
	}
	if g.fleet.adopt(book) {
		g.round, g.rivalled = quotaguard.NewRound(nil), true
	}
	return book, nil
}

func (g *Gate) wakeLeader() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}
