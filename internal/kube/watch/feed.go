// Package watch keeps stores up to date from the API server. Unlike an informer, it reports when a store may be stale.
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

// Client lists and watches one resource. The typed and the dynamic clients implement it.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

// maxSilence is how long an open watch may deliver nothing and still count as current. The API server sends a bookmark
// every minute.
const maxSilence = 90 * time.Second

// Feed lists and watches one resource to fill a Store, and tracks whether that Store is current.
type Feed struct {
	// OnError is called for each request that fails. verb is "list", "watch", or "stream" for a watch that also sends
	// the initial list. It may be replaced only before Run.
	OnError func(ctx context.Context, verb string, err error)

	clock     clock.PassiveClock
	reflector *cache.Reflector
	// lastActivity is when the last list, event or bookmark arrived.
	lastActivity atomic.Pointer[time.Time]
	// failure points to the result of the last request, which is a nil error after a success.
	failure atomic.Pointer[error]
	// synced is set once the first full list has been stored.
	synced atomic.Bool
	// listing is set from the start of a list until its result has been stored.
	listing atomic.Bool
	// watching is set while a watch is open.
	watching atomic.Bool
}

// NewFeed returns a Feed that converts each object with trim, and puts the result in store.
func NewFeed[Object, Item any, List runtime.Object](
	client Client[List], trim func(*Object) Item, store Store[Item],
) *Feed {
	f := &Feed{clock: clock.RealClock{}, OnError: func(context.Context, string, error) {}}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			f.listing.Store(true)
			list, err := client.List(ctx, options)
			f.recordResult(ctx, "list", err)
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
			f.recordResult(ctx, verb, err)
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

// openWatch wraps a watch so that stopping it clears its Feed's watching flag.
type openWatch struct {
	apiwatch.Interface
	feed *Feed
}

func (w openWatch) Stop() {
	w.feed.watching.Store(false)
	w.Interface.Stop()
}

// recordResult stores a request's result for Err, and passes a failure to OnError.
func (f *Feed) recordResult(ctx context.Context, verb string, err error) {
	f.failure.Store(&err)
	if err != nil {
		f.OnError(ctx, verb, err)
	}
}

// Run lists and watches until ctx ends, retrying with backoff. It logs no errors, since only its caller knows which
// ones matter.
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

// IsCurrent reports whether the store is up to date: no list is in progress, a watch is open, and something has arrived
// within maxSilence.
func (f *Feed) IsCurrent() bool {
	return f.watching.Load() && !f.listing.Load() &&
		f.clock.Since(ptr.Deref(f.lastActivity.Load(), time.Time{})) < maxSilence
}

// Err returns the error of the last request, or nil if it succeeded.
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
