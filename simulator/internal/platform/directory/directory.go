// Package directory tells the simulator's controllers which quotas and tenants
// a namespace has.
package directory

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/source"
)

// Directory holds a recent reading of the cluster's quotas.
type Directory struct {
	reader *source.Reader
	// syncing keeps an old reading from replacing a newer one.
	syncing sync.Mutex
	latest  atomic.Pointer[Listing]
}

// Listing is the quotas and namespaces at one moment.
type Listing struct {
	Quotas     []quotaguard.Quota
	Namespaces map[string]*corev1.Namespace
}

// Start reads the cluster now, and then every second until ctx ends.
func Start(ctx context.Context, reader *source.Reader) (*Directory, error) {
	d := &Directory{reader: reader}
	if err := d.Sync(ctx); err != nil {
		return nil, err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := d.Sync(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Cannot read the quotas")
		}
	}, time.Second)
	return d, nil
}

// Sync reads the cluster now.
func (d *Directory) Sync(ctx context.Context) error {
	d.syncing.Lock()
	defer d.syncing.Unlock()
	reading := d.reader.Read(ctx)
	if err := reading.Err(); err != nil {
		return err
	}
	listing := &Listing{Quotas: reading.Quotas, Namespaces: map[string]*corev1.Namespace{}}
	for _, ns := range reading.Namespaces {
		listing.Namespaces[ns.Name] = ns
	}
	d.latest.Store(listing)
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
	return slices.DeleteFunc(slices.Clone(listing.Quotas), func(q quotaguard.Quota) bool { return q.Selects == nil || ns == nil || !q.Selects(ns) }), nil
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
