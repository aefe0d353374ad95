package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/ledger"
)

const (
	period = time.Second
	// bookTTL is how long a Book may be acted on. A leader that was frozen for
	// longer thus sends nothing when it wakes.
	bookTTL = 5 * time.Second
	// removalTTL is how long a finished removal is kept, well past bookTTL.
	removalTTL = time.Minute
	// maxRetries is how many transient errors in a row count as a failure.
	maxRetries = 5
)

// Run carries out the ledger's grants and removals while this replica leads,
// until ctx ends.
func (g *Gate) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	for name := range g.config.Backends {
		background.Go(func() { g.repeat(ctx, func(ctx context.Context) { g.tidy(ctx, name) }) })
	}
	background.Go(func() {
		// Check the RBAC permission now, so that a missing one is logged at startup and not when it is first
		// needed.
		g.reserver.mayPatchPods(ctx)
		g.repeat(ctx, g.keepReservations)
	})
	retries := map[string]retryState{}
	for ctx.Err() == nil {
		progressed, err := g.reconcile(ctx, retries)
		if err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot carry out the ledger yet")
		}
		if !progressed {
			select {
			case <-ctx.Done():
			case <-g.wake:
			case <-g.clock.After(g.fleet.untilDue(period)):
			}
		}
	}
}

// repeat calls work twice in a period while this replica leads, until ctx ends.
func (g *Gate) repeat(ctx context.Context, work func(context.Context)) {
	for ctx.Err() == nil {
		if g.config.Leading() {
			work(ctx)
		}
		select {
		case <-ctx.Done():
		case <-g.clock.After(period / 2):
		}
	}
}

func (g *Gate) tidy(ctx context.Context, backend string) {
	bounded, cancel := context.WithTimeout(ctx, 6*bookTTL)
	defer cancel()
	if err := g.config.Backends[backend].Reconcile(bounded); err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot tidy the backend's objects", "backend", backend)
	}
}

func (g *Gate) reconcile(ctx context.Context, retries map[string]retryState) (progressed bool, err error) {
	work, cancel := context.WithTimeout(ctx, bookTTL)
	defer cancel()
	book, err := g.catchUp(work)
	if err != nil || !g.config.Leading() {
		return false, err
	}
	p := newPass(g)
	p.queueRemovals(book)
	p.queueCreations(book, retries)
	err = p.run(work)
	p.recordFailures(book, retries)

	record, cancel := context.WithTimeout(ctx, bookTTL)
	defer cancel()
	if len(p.created)+len(p.deleted)+len(p.expired) > 0 {
		writeErr := g.update(record, p.record, nil)
		progressed = writeErr == nil
		err = errors.Join(err, writeErr)
	}
	reviewed, reviewErr := g.reviewGrants(record, book)
	return progressed || reviewed, errors.Join(err, reviewErr)
}

// catchUp reads the ledger, and checks on the nodes that the caches fail to show.
func (g *Gate) catchUp(ctx context.Context) (*ledger.Ledger, error) {
	if err := g.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer g.lock.Release(1)
	book, err := g.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	// The caches always lag a little while nodes are being created, so ask the API server only afterwards.
	creating := slices.ContainsFunc(book.Grants, g.fleet.isDue)
	if behind := g.fleet.settle(); len(behind) > 0 && !creating {
		if _, err := g.fleet.verify(ctx, behind); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot check on new nodes")
		}
	}
	return book, nil
}
