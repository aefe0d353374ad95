package fleet

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// At most workersPerQueue calls are in flight for one queue, and at most workers for all queues together.
	workersPerQueue = 8
	workers         = 24
	// ManyRemovals is the number of removals from which it is cheaper to list which nodes exist than to delete each
	// one.
	ManyRemovals = 100
	// MaxRetries is how many transient errors in a row count as a failure.
	MaxRetries = 5
)

// pass is one round of work on one version of the ledger. Each group's creations and its removals
// have a queue of their own, and the queues take turns, so none waits for another's backlog.
type pass struct {
	fleet   *Fleet
	leading func() bool
	// stop is when to start no more work and record what was done.
	stop      time.Time
	slots     *semaphore.Weighted
	creations map[string][]creation
	removals  map[string][]ledger.Removal
	// expired holds the removals that can be forgotten.
	expired sets.Set[string]

	mu               sync.Mutex
	created, deleted sets.Set[string]
	// createErrs and deleteErrs are by group.
	createErrs, deleteErrs map[string]error
}

type creation struct {
	spec *nodegroup.Spec
	name string
}

// backoff counts a group's failed creations in a row, and says until when it is not tried again.
type backoff struct {
	count int
	until time.Time
}

func newPass(fleet *Fleet, leading func() bool) *pass {
	return &pass{
		fleet:      fleet,
		leading:    leading,
		stop:       fleet.clock.Now().Add(Period),
		slots:      semaphore.NewWeighted(workers),
		creations:  map[string][]creation{},
		removals:   map[string][]ledger.Removal{},
		expired:    sets.New[string](),
		created:    sets.New[string](),
		deleted:    sets.New[string](),
		createErrs: map[string]error{},
		deleteErrs: map[string]error{},
	}
}

// queueRemovals queues the open removals, and the finished ones whose node has appeared again. It marks those that
// can be forgotten as expired.
func (p *pass) queueRemovals(l *ledger.Ledger) {
	for _, removal := range l.Removals {
		if !removal.Done.IsZero() {
			age, present := p.fleet.clock.Since(removal.Done), p.fleet.remains(removal)
			if !present && age > RemovalTTL {
				p.expired.Insert(removal.Name)
			}
			if !present || age < 2*Period {
				continue
			}
		}
		p.removals[removal.Group] = append(p.removals[removal.Group], removal)
	}
}

// queueCreations queues the nodes that have booted, unless their group is backed off.
func (p *pass) queueCreations(l *ledger.Ledger, backoffs map[string]backoff) {
	for _, grant := range l.Grants {
		if !p.fleet.isCurrent(grant) || !p.fleet.isDue(grant) ||
			p.fleet.clock.Now().Before(backoffs[grant.Group].until) {
			continue
		}
		spec := p.fleet.groups[grant.Group]
		if grant.Reserved != "" {
			spec = new(*spec)
			spec.Taints = append(slices.Clone(spec.Taints), nodegroup.ReservationTaint(grant.Reserved))
		}
		for _, name := range grant.Names {
			p.creations[grant.Group] = append(p.creations[grant.Group], creation{spec, name})
		}
	}
}

// run works through all queues at once, and returns the errors of the groups.
func (p *pass) run(ctx context.Context) error {
	var queues sync.WaitGroup
	for group, removals := range p.removals {
		queues.Go(func() {
			removals = p.finishAbsent(ctx, group, removals)
			p.drain(ctx, len(removals), func(i int) { p.remove(ctx, removals[i]) })
		})
	}
	for _, creations := range p.creations {
		queues.Go(func() { p.drain(ctx, len(creations), func(i int) { p.create(ctx, creations[i]) }) })
	}
	queues.Wait()
	return errors.Join(slices.AppendSeq(slices.Collect(maps.Values(p.createErrs)), maps.Values(p.deleteErrs))...)
}

// drain works through one queue until the pass's time is up.
func (p *pass) drain(ctx context.Context, length int, job func(i int)) {
	var running errgroup.Group
	running.SetLimit(workersPerQueue)
	mayStart := func() bool { return p.fleet.clock.Now().Before(p.stop) && p.leading() }
	for i := 0; i < length && mayStart(); i++ {
		running.Go(func() error {
			if p.slots.Acquire(ctx, 1) == nil {
				defer p.slots.Release(1)
				if mayStart() {
					job(i)
				}
			}
			return nil
		})
	}
	_ = running.Wait() // the jobs record their own errors
}

// finishAbsent uses one list call to finish the removals of nodes that were never created, as after a large grant
// is cancelled. It returns the other removals.
func (p *pass) finishAbsent(ctx context.Context, group string, removals []ledger.Removal) []ledger.Removal {
	if len(removals) < ManyRemovals {
		return removals
	}
	live := map[string]string{}
	for _, backend := range p.fleet.backendsOf(group) {
		listed, err := backend.List(ctx, []string{group})
		if err != nil {
			return removals
		}
		maps.Copy(live, listed)
	}
	return slices.DeleteFunc(removals, func(removal ledger.Removal) bool {
		absent := live[removal.Name] == "" && !p.fleet.remains(removal)
		if absent {
			p.withLock(func() { p.deleted.Insert(removal.Name) })
		}
		return absent
	})
}

func (p *pass) remove(ctx context.Context, removal ledger.Removal) {
	for _, backend := range p.fleet.backendsOf(removal.Group) {
		if err := backend.Delete(ctx, removedInstance(removal)); err != nil {
			p.withLock(func() { p.deleteErrs[removal.Group] = err })
			return
		}
	}
	p.withLock(func() { p.deleted.Insert(removal.Name) })
}

// create creates one node, unless another of its group has already failed in this pass.
func (p *pass) create(ctx context.Context, c creation) {
	var failing bool
	p.withLock(func() { failing = p.createErrs[c.spec.Name] != nil })
	if failing {
		return
	}
	if err := p.fleet.backends[c.spec.Backend].Create(ctx, c.spec, c.name); err != nil {
		p.withLock(func() { p.createErrs[c.spec.Name] = err })
		return
	}
	p.withLock(func() { p.created.Insert(c.name) })
}

func (p *pass) withLock(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *pass) hasProgress() bool { return len(p.created)+len(p.deleted)+len(p.expired) > 0 }

// record enters what was done in the newest ledger.
func (p *pass) record(l *ledger.Ledger) (changed bool, _ error) {
	l.RemoveNames(p.created)
	l.Removals = slices.DeleteFunc(l.Removals, func(r ledger.Removal) bool { return p.expired.Has(r.Name) })
	now := p.fleet.clock.Now().UTC()
	for i, removal := range l.Removals {
		if p.deleted.Has(removal.Name) {
			l.Removals[i].Done = now
		}
	}
	return true, nil
}

// recordFailures backs off a group whose creations fail. It shows a lasting failure on the instances, so that
// cluster-autoscaler gives them up and tries another group.
func (p *pass) recordFailures(l *ledger.Ledger, backoffs map[string]backoff) {
	stuck := sets.New[string]()
	for _, grant := range l.Grants {
		if p.fleet.isDue(grant) && !p.created.HasAny(grant.Names...) {
			stuck.Insert(grant.Group)
		}
	}
	for group := range backoffs {
		if !stuck.Has(group) {
			delete(backoffs, group)
			p.fleet.setFailure(group, nil)
		}
	}
	for group, err := range p.createErrs {
		count := backoffs[group].count + 1
		backoffs[group] = backoff{count, p.fleet.clock.Now().Add(time.Duration(min(count, MaxRetries)) * Period / 2)}
		refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
		if refused || count >= MaxRetries {
			failure := &nodegroup.Failure{
				Code:           "CreateFailed",
				Message:        err.Error(),
				OutOfResources: apierrors.IsForbidden(err),
			}
			p.fleet.setFailure(group, failure)
		}
	}
}
