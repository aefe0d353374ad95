// Package watch keeps stores up to date from the API server, and says when they cannot be trusted.
package watch

import (
	"context"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
)

// Client lists and watches one resource. The typed and the dynamic clients do.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

// maxSilence is how long an open watch may bring nothing and be trusted. The API server sends a bookmark every minute.
const maxSilence = 90 * time.Second

// Feed is a list and a watch that fill a Store.
type Feed struct {
	// OnError, if set before Run, is called for each request that fails, with its verb.
	OnError func(ctx context.Context, verb string, err error)

	clock     clock.PassiveClock
	reflector *cache.Reflector
	// heard is when the last list, event or bookmark came.
	heard   atomic.Pointer[time.Time]
	failure atomic.Pointer[error]
	// synced is set by the first full list. listing is set while one is due, and watching while a watch is open.
	synced, listing, watching atomic.Bool
}

// NewFeed returns a Feed that stores what trim makes of each object.
func NewFeed[Object, Item any, List runtime.Object](
	client Client[List], trim func(*Object) Item, store Store[Item],
) *Feed {
	f := &Feed{clock: clock.RealClock{}, OnError: func(context.Context, string, error) {}}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			f.listing.Store(true)
			list, err := client.List(ctx, options)
			f.note(ctx, "list", err)
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			verb := "watch"
			// A streaming watch replaces the list. If it fails, the reflector falls back to a list.
			if ptr.Deref(options.SendInitialEvents, false) {
				f.listing.Store(true)
				verb = "stream"
			}
			opened, err := client.Watch(ctx, options)
			f.note(ctx, verb, err)
			if err != nil {
				return nil, err
			}
			f.watching.Store(true)
			return openWatch{opened, f}, nil
		},
	}
	f.reflector = cache.NewReflector(source, new(Object), &reflectorStore[Object, Item]{f, trim, store}, 0)
	return f
}

// openWatch tells its Feed when it is stopped.
type openWatch struct {
	apiwatch.Interface
	feed *Feed
}

func (w openWatch) Stop() {
	w.feed.watching.Store(false)
	w.Interface.Stop()
}

func (f *Feed) note(ctx context.Context, verb string, err error) {
	f.failure.Store(&err)
	if err != nil {
		f.OnError(ctx, verb, err)
	}
}

// Run keeps trying until ctx ends. It logs no error, since its caller knows which ones matter.
func (f *Feed) Run(ctx context.Context) {
	backoff := wait.Backoff{Duration: time.Second / 2, Factor: 2, Jitter: 1, Steps: 6}
	delay := backoff.DelayWithReset(clock.RealClock{}, time.Minute)
	_ = delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if err := f.reflector.ListAndWatchWithContext(ctx); err != nil && f.Err() == nil {
			f.failure.Store(&err)
		}
		return false, nil
	})
}

// HasSynced reports whether the store has ever been filled.
func (f *Feed) HasSynced() bool { return f.synced.Load() }

// IsCurrent reports whether the store is full, and an open watch brings it every change.
func (f *Feed) IsCurrent() bool {
	return f.watching.Load() && !f.listing.Load() && f.clock.Since(ptr.Deref(f.heard.Load(), time.Time{})) < maxSilence
}

// Err is why the last request failed, if it did.
func (f *Feed) Err() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Trim drops an object's managed fields, for a Feed that keeps the rest of it.
func Trim[Object metav1.Object](object Object) Object {
	object.SetManagedFields(nil)
	return object
}
