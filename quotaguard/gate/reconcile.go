package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/quotaguard/internal/ledger"
)

const (
	period = time.Second
	// bookLife is how long a Book may be acted on. A leader that was frozen for
	// longer thus sends nothing when it wakes.
	bookLife = 5 * time.Second
	// removalLife is how long a finished removal is kept, well past bookLife.
	removalLife = time.Minute
	// patience is how many passing errors in a row count as a failure.
	patience = 5
)

// Run carries out the ledger's grants and removals while this replica leads,
// until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	for name, backend := range g.config.Backends {
		wg.Go(func() {
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if !g.config.Leading() {
					return
				}
				bounded, cancel := context.WithTimeout(ctx, 6*bookLife)
				defer cancel()
				if err := backend.Tidy(bounded); err != nil && ctx.Err() == nil {
					logger.Error(err, "Cannot tidy the backend's objects", "backend", name)
				}
			}, period/2)
		})
	}
	wg.Go(func() { g.keepReservations(ctx) })
	setbacks := map[string]setback{}
	for ctx.Err() == nil {
		progressed, err := g.reconcile(ctx, setbacks)
		if err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot carry out the ledger yet")
		}
		if !progressed {
			select {
			case <-ctx.Done():
			case <-g.wake:
			case <-time.After(period):
			}
		}
	}
}

func (g *Gate) reconcile(ctx context.Context, setbacks map[string]setback) (progressed bool, err error) {
	work, cancel := context.WithTimeout(ctx, bookLife)
	defer cancel()
	book, err := g.catchUp(work)
	if err != nil || !g.config.Leading() {
		return false, err
	}
	p := newPass(g)
	p.queueRemovals(book)
	p.queueCreations(book, setbacks)
	err = p.run(work)
	p.noteSetbacks(book, setbacks)

	record, cancel := context.WithTimeout(ctx, bookLife)
	defer cancel()
	if len(p.created)+len(p.deleted)+len(p.expired) > 0 {
		written := g.update(record, p.record, nil)
		progressed, err = written == nil, errors.Join(err, written)
	}
	reviewed, reviewErr := g.reviewGrants(record, book)
	return progressed || reviewed, errors.Join(err, reviewErr)
}

// catchUp reads the ledger, and checks on the nodes that the caches fail to show.
func (g *Gate) catchUp(ctx context.Context) (*ledger.Book, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.lock.Release(1)
	book, err := g.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	// While nodes are being made the caches always lag a little, so that is no time to ask.
	making := slices.ContainsFunc(book.Grants, func(grant ledger.Grant) bool { return g.fleet.groups[grant.Group] != nil })
	if behind := g.fleet.settle(); len(behind) > 0 && !making {
		if _, err := g.fleet.verify(ctx, behind); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot check on new nodes")
		}
	}
	return book, nil
}
