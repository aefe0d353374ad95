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
	"sigs.k8s.io/controller-runtime/pkg/builder"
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

// Lister holds a recent listing of the cluster's quotas, queues and namespaces. It is safe for concurrent use.
type Lister struct {
	reader *source.Reader
	latest atomic.Pointer[Listing]

	// syncing keeps an old listing from replacing a newer one, and guards listeners.
	syncing   sync.Mutex
	listeners []func(before, after *Listing)
}

// Listing is a snapshot of the quotas, queues and namespaces. It must not be changed.
type Listing struct {
	Quotas     []quotaguard.Quota
	Queues     *queues.Set
	Namespaces map[string]*corev1.Namespace
}

// Setup reads the cluster now, and adds the controller that does so again after each change.
func Setup(ctx context.Context, env framework.Env, reader *source.Reader) (*Lister, error) {
	l := &Lister{reader: reader}
	if err := l.Sync(ctx); err != nil {
		return nil, err
	}
	anyChange := framework.Batched(200*time.Millisecond, func(client.Object) []reconcile.Request {
		return []reconcile.Request{framework.RequestFor("quotas")}
	})
	// A ResourceQuota has no generation, so compare the specs to ignore updates of its status.
	specChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before := e.ObjectOld.(*corev1.ResourceQuota)
		after := e.ObjectNew.(*corev1.ResourceQuota)
		return !equality.Semantic.DeepEqual(before.Spec, after.Spec)
	}}
	watches := env.Controller("quotalister").
		Watches(&corev1.Namespace{}, anyChange).
		Watches(&corev1.ResourceQuota{}, anyChange, builder.WithPredicates(specChanged))
	for _, kind := range crds.Sources() {
		if env.Serves(kind) {
			watches.Watches(kind.New(), anyChange, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
		}
	}
	return l, watches.Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, l.Sync(ctx)
	}))
}

// Changes returns an event source for other controllers. For each new listing, it enqueues the requests that keysOf
// returns.
func (l *Lister) Changes(keysOf func(before, after *Listing) []reconcile.Request) ctrlsource.Source {
	return ctrlsource.Func(func(_ context.Context, queue framework.Queue) error {
		l.syncing.Lock()
		defer l.syncing.Unlock()
		l.listeners = append(l.listeners, func(before, after *Listing) {
			for _, key := range keysOf(before, after) {
				queue.Add(key)
			}
		})
		return nil
	})
}

// Sync reads the cluster now, and notifies the sources that Changes has returned.
func (l *Lister) Sync(ctx context.Context) error {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	reading := l.reader.Read(ctx)
	if err := reading.Err(); err != nil {
		return err
	}
	var limits quotaguard.Snapshot
	reading.Fill(&limits)
	listing := &Listing{Quotas: limits.Quotas, Queues: limits.Queues, Namespaces: map[string]*corev1.Namespace{}}
	for _, ns := range reading.Namespaces {
		listing.Namespaces[ns.Name] = ns
	}
	before := l.latest.Swap(listing)
	for _, listener := range l.listeners {
		listener(before, listing)
	}
	return nil
}

// Latest returns the most recent listing.
func (l *Lister) Latest() *Listing { return l.latest.Load() }

// ClusterQuotasOf lists the cluster quotas that select a namespace. If the namespace is newer than the latest listing,
// it reads the cluster again first.
func (l *Lister) ClusterQuotasOf(ctx context.Context, namespace string) ([]quotaguard.Quota, error) {
	if l.Latest().Namespaces[namespace] == nil {
		if err := l.Sync(ctx); err != nil {
			return nil, err
		}
	}
	listing := l.Latest()
	ns := listing.Namespaces[namespace]
	return slices.DeleteFunc(slices.Clone(listing.Quotas), func(q quotaguard.Quota) bool {
		return q.Selects == nil || ns == nil || !q.Selects(ns)
	}), nil
}

// NamespacesOf returns the sorted names of the namespaces that a quota covers.
func (l *Listing) NamespacesOf(q *quotaguard.Quota) (names []string) {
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

// NamespacesSharingQuota lists the namespaces that share a cluster quota with the given one, including itself. A name
// appears once for each quota that it shares.
func (l *Listing) NamespacesSharingQuota(namespace string) (names []string) {
	ns := l.Namespaces[namespace]
	for i := range l.Quotas {
		q := &l.Quotas[i]
		if q.Selects != nil && ns != nil && q.Selects(ns) {
			names = append(names, l.NamespacesOf(q)...)
		}
	}
	return names
}
