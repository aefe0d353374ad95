package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

const (
	// Period is the longest time between two passes over the ledger, and the longest that a pass starts new work.
	Period = time.Second
	// ledgerTTL is how long a ledger that has been read may be acted on. A leader that was frozen for longer thus
	// sends nothing when it wakes.
	ledgerTTL = 5 * time.Second
	// RemovalTTL is how long a finished removal stays in the ledger. It is well past ledgerTTL.
	RemovalTTL = time.Minute
	// backgroundTimeout bounds one call of the work that RepeatWhileLeading repeats.
	backgroundTimeout = 30 * time.Second
)

// Guard is what a Reconciler needs of the gate's Guard, which documents these methods.
type Guard interface {
	View(ctx context.Context, read func(*ledger.Ledger)) error
	Update(ctx context.Context, change func(*ledger.Ledger) (changed bool, err error)) (bool, error)
	FreshSnapshot(ctx context.Context, group *nodegroup.Spec) *quotaguard.Snapshot
}

// Reconciler creates and deletes the nodes that the ledger asks for, while this replica leads.
type Reconciler struct {
	fleet   *Fleet
	guard   Guard
	leading func() bool
	wake    chan struct{}
	// backoffs holds the groups whose last creations failed.
	backoffs map[string]backoff
}

// NewReconciler returns a Reconciler. fleet must be the guard's inventory.
func NewReconciler(fleet *Fleet, guard Guard, leading func() bool) *Reconciler {
	return &Reconciler{
		fleet:    fleet,
		guard:    guard,
		leading:  leading,
		wake:     make(chan struct{}, 1),
		backoffs: map[string]backoff{},
	}
}

// Wake makes Run start its next pass at once.
func (r *Reconciler) Wake() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Run reconciles the ledger and the backends until ctx ends.
func (r *Reconciler) Run(ctx context.Context) {
	logger := klog.FromContext(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	for name, backend := range r.fleet.backends {
		background.Go(func() {
			r.RepeatWhileLeading(klog.NewContext(ctx, logger.WithValues("backend", name)),
				func(ctx context.Context) error {
					if err := backend.Reconcile(ctx); err != nil {
						return fmt.Errorf("cannot reconcile the backend's objects: %w", err)
					}
					return nil
				})
		})
	}
	for ctx.Err() == nil {
		progressed, err := r.Reconcile(ctx)
		if err != nil && ctx.Err() == nil {
			logger.Error(err, "Cannot carry out the ledger yet")
		}
		if !progressed {
			select {
			case <-ctx.Done():
			case <-r.wake:
			case <-r.fleet.clock.After(r.fleet.untilDue(Period)):
			}
		}
	}
}

// RepeatWhileLeading calls work twice in a Period while this replica leads, and logs its errors, until ctx ends.
func (r *Reconciler) RepeatWhileLeading(ctx context.Context, work func(context.Context) error) {
	for ctx.Err() == nil {
		if r.leading() {
			bounded, cancel := context.WithTimeout(ctx, backgroundTimeout)
			err := work(bounded)
			cancel()
			if err != nil && ctx.Err() == nil {
				klog.FromContext(ctx).Error(err, "Background work failed, and will be retried")
			}
		}
		select {
		case <-ctx.Done():
		case <-r.fleet.clock.After(Period / 2):
		}
	}
}

// Reconcile makes one pass over the ledger, and reports whether it recorded any progress. Only one call may run at a
// time.
func (r *Reconciler) Reconcile(ctx context.Context) (progressed bool, err error) {
	work, cancel := context.WithTimeout(ctx, ledgerTTL)
	defer cancel()
	l, err := r.readLedger(work)
	if err != nil || !r.leading() {
		return false, err
	}
	p := newPass(r.fleet, r.leading)
	p.queueRemovals(l)
	p.queueCreations(l, r.backoffs)
	err = p.run(work)
	p.recordFailures(l, r.backoffs)

	record, cancel := context.WithTimeout(ctx, ledgerTTL)
	defer cancel()
	if p.hasProgress() {
		var writeErr error
		progressed, writeErr = r.guard.Update(record, p.record)
		err = errors.Join(err, writeErr)
	}
	reviewed, reviewErr := r.reviewGrants(record, l)
	return progressed || reviewed, errors.Join(err, reviewErr)
}

// readLedger returns the newest ledger, and asks the API server about the created nodes that the caches fail to show.
func (r *Reconciler) readLedger(ctx context.Context) (newest *ledger.Ledger, err error) {
	err = r.guard.View(ctx, func(l *ledger.Ledger) {
		newest = l
		lagging := r.fleet.forgetCached()
		// The caches always lag a little while nodes are being created, so ask only afterwards.
		if len(lagging) == 0 || slices.ContainsFunc(l.Grants, r.fleet.isDue) {
			return
		}
		if _, err := r.fleet.verify(ctx, lagging); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot check on new nodes")
		}
	})
	return newest, err
}

// reviewGrants cancels the outdated grants or, if there are none, migrates one. It does nothing if every grant in
// seen, a ledger that has just been read, is current.
func (r *Reconciler) reviewGrants(ctx context.Context, seen *ledger.Ledger) (changed bool, err error) {
	if !slices.ContainsFunc(seen.Grants, func(grant ledger.Grant) bool { return !r.fleet.isCurrent(grant) }) {
		return false, nil
	}
	return r.guard.Update(ctx, func(l *ledger.Ledger) (bool, error) {
		switch {
		case !r.leading():
			return false, nil
		case slices.ContainsFunc(l.Grants, r.fleet.isOutdated):
			r.fleet.CancelOutdated(ctx, l)
			return true, nil
		}
		return r.migrateOneGrant(ctx, l)
	})
}
