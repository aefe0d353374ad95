package gate

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard/internal/ledger"
)

const (
	period  = time.Second
	workers = 8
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

// setback is a group's run of failed creations.
type setback struct {
	count int
	retry time.Time
}

// pass is one round of work on one Book.
type pass struct {
	*Gate
	// stop is when to start no more work and record what was done.
	stop    time.Time
	workers errgroup.Group

	mu               sync.Mutex
	created, deleted sets.Set[string]
	failed           map[string]error // by group
}

func (g *Gate) reconcile(ctx context.Context, setbacks map[string]setback) (progressed bool, err error) {
	work, cancel := context.WithTimeout(ctx, bookLife)
	defer cancel()
	book, err := g.catchUp(work)
	if err != nil || !g.config.Leading() {
		return false, err
	}

	p := &pass{Gate: g, stop: time.Now().Add(period), created: sets.New[string](), deleted: sets.New[string](), failed: map[string]error{}}
	p.workers.SetLimit(workers)
	expired := p.remove(work, book)
	p.create(work, book, setbacks)
	err = p.workers.Wait()
	p.noteSetbacks(book, setbacks)
	for _, failure := range p.failed {
		err = errors.Join(err, failure)
	}
	if len(p.created)+len(p.deleted)+len(expired) == 0 {
		return false, err
	}

	record, cancel := context.WithTimeout(ctx, bookLife)
	defer cancel()
	written := g.update(record, func(book *ledger.Book) (bool, error) {
		book.Strike(p.created)
		book.Removals = slices.DeleteFunc(book.Removals, func(r ledger.Removal) bool { return expired.Has(r.Name) })
		for i, removal := range book.Removals {
			if p.deleted.Has(removal.Name) {
				book.Removals[i].Done = time.Now().UTC()
			}
		}
		return true, nil
	}, nil)
	return written == nil, errors.Join(err, written)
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
		if err := g.fleet.verify(ctx, behind); err != nil {
			klog.FromContext(ctx).Error(err, "Cannot check on new nodes")
		}
	}
	return book, nil
}

// remove starts the removals, and returns those that can be forgotten.
func (p *pass) remove(ctx context.Context, book *ledger.Book) (expired sets.Set[string]) {
	expired = sets.New[string]()
	for _, removal := range book.Removals {
		group := p.fleet.groups[removal.Group]
		if group == nil {
			continue
		}
		if !removal.Done.IsZero() {
			age, present := time.Since(removal.Done), p.config.Backends[group.Backend].Remains(removedInstance(removal))
			if !present && age > removalLife {
				expired.Insert(removal.Name)
			}
			if !present || age < 2*period {
				continue
			}
		}
		p.start(func() error {
			if err := p.config.Backends[group.Backend].Delete(ctx, removedInstance(removal)); err != nil {
				return err
			}
			p.note(func() { p.deleted.Insert(removal.Name) })
			return nil
		})
	}
	return expired
}

func (p *pass) create(ctx context.Context, book *ledger.Book, setbacks map[string]setback) {
	for _, grant := range book.Grants {
		group := p.fleet.groups[grant.Group]
		if group == nil || time.Now().Before(setbacks[grant.Group].retry) {
			continue
		}
		for _, name := range grant.Names {
			p.start(func() error {
				var failing bool
				if p.note(func() { failing = p.failed[group.Name] != nil }); failing {
					return nil
				}
				if err := p.config.Backends[group.Backend].Create(ctx, group, name); err != nil {
					p.note(func() { p.failed[group.Name] = err })
				} else {
					p.note(func() { p.created.Insert(name) })
				}
				return nil
			})
		}
	}
}

func (p *pass) start(job func() error) {
	if time.Now().Before(p.stop) && p.config.Leading() {
		p.workers.Go(job)
	}
}

func (p *pass) note(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// noteSetbacks spaces out a failing group's tries, and shows a lasting failure on
// its instances, so that cluster-autoscaler gives them up and tries another group.
func (p *pass) noteSetbacks(book *ledger.Book, setbacks map[string]setback) {
	stuck := sets.New[string]()
	for _, grant := range book.Grants {
		if !p.created.HasAny(grant.Names...) {
			stuck.Insert(grant.Group)
		}
	}
	for group := range setbacks {
		if !stuck.Has(group) {
			delete(setbacks, group)
			p.fleet.setFailure(group, nil)
		}
	}
	for group, err := range p.failed {
		count := setbacks[group].count + 1
		setbacks[group] = setback{count, time.Now().Add(time.Duration(min(count, patience)) * period / 2)}
		refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
		if refused || count >= patience {
			p.fleet.setFailure(group, &nodegroup.Failure{Code: "CreateFailed", Message: err.Error(), OutOfResources: apierrors.IsForbidden(err)})
		}
	}
}
