// Package quotalister tells the simulator's controllers which quotas and tenants
// a namespace has.
package quotalister

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrlbuilder "sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/crds"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// Directory holds a recent reading of the cluster's quotas.
type Directory struct {
	reader *source.Reader
	latest atomic.Pointer[Listing]

	// syncing keeps an old reading from replacing a newer one, and guards listeners.
	syncing   sync.Mutex
	listeners []func(before, after *Listing)
}

// Listing is the quotas and namespaces at one moment.
type Listing struct {
	Quotas     []quotaguard.Quota
	Queues     *queues.Set
	Namespaces map[string]*corev1.Namespace
}

// Setup reads the cluster now, and adds the controller that does so again after each change.
func Setup(ctx context.Context, env framework.Env, reader *source.Reader) (*Directory, error) {
	d := &Directory{reader: reader}
	if err := d.Sync(ctx); err != nil {
		return nil, err
	}
	anyChange := framework.Batched(200*time.Millisecond, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.Key("quotas")}
	})
	// A ResourceQuota has no generation.
	specChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*corev1.ResourceQuota), e.ObjectNew.(*corev1.ResourceQuota)
		return !equality.Semantic.DeepEqual(before.Spec, after.Spec)
	}}
	builder := env.Controller("directory").
		Watches(&corev1.Namespace{}, anyChange).
		Watches(&corev1.ResourceQuota{}, anyChange, ctrlbuilder.WithPredicates(specChanged))
	for _, kind := range crds.Sources() {
		if env.Serves(kind) {
			builder.Watches(kind.New(), anyChange, ctrlbuilder.WithPredicates(predicate.GenerationChangedPredicate{}))
		}
	}
	return d, builder.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, d.Sync(ctx)
	}))
}

// Changes is a source for other controllers, which enqueues what keysOf makes of each new reading.
func (d *Directory) Changes(keysOf func(before, after *Listing) []reconcile.Request) ctrlsource.Source {
	return ctrlsource.Func(func(_ context.Context, queue framework.Queue) error {
		d.syncing.Lock()
		defer d.syncing.Unlock()
		d.listeners = append(d.listeners, func(before, after *Listing) {
			for _, key := range keysOf(before, after) {
				queue.Add(key)
			}
		})
		return nil
	})
}

// Sync reads the cluster now.
func (d *Directory) Sync(ctx context.Context) error {
	d.syncing.Lock()
	defer d.syncing.Unlock()
	reading := d.reader.Read(ctx)
	if err := reading.Err(); err != nil {
		return err
	}
	var limits quotaguard.Snapshot
	reading.Fill(&limits)
	listing := &Listing{Quotas: limits.Quotas, Queues: limits.Queues, Namespaces: map[string]*corev1.Namespace{}}
	for _, ns := range reading.Namespaces {
		listing.Namespaces[ns.Name] = ns
	}
	before := d.latest.Swap(listing)
	for _, listener := range d.listeners {
		listener(before, listing)
	}
	return nil
}

// Latest returns the last reading.
func (d *Directory) Latest() *Listing { return d.latest.Load() }

// ClusterQuotasOf lists the cluster quotas that select a namespace.
func (d *Directory) ClusterQuotasOf(ctx context.Context, namespace string) ([]quotaguard.Quota, error) {
	if d.Latest().Namespaces[namespace] == nil {
		if err := d.Sync(ctx); err != nil {
			return nil, err
		}
	}
	listing := d.Latest()
	ns := listing.Namespaces[namespace]
	return slices.DeleteFunc(slices.Clone(listing.Quotas), func(q quotaguard.Quota) bool {
		return q.Selects == nil || ns == nil || !q.Selects(ns)
	}), nil
}

// Covered lists, in order, the namespaces that a quota covers.
func (l *Listing) Covered(q *quotaguard.Quota) (names []string) {
	if q.Selects == nil {
		return []string{q.Object.Namespace}
	}
	for name, ns := range l.Namespaces {
		if q.Selects(ns) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Sharing lists the namespaces that have a cluster quota in common with one.
func (l *Listing) Sharing(namespace string) (names []string) {
	for i := range l.Quotas {
		if q, ns := &l.Quotas[i], l.Namespaces[namespace]; q.Selects != nil && ns != nil && q.Selects(ns) {
			names = append(names, l.Covered(q)...)
		}
	}
	return names
}
