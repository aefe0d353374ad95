package auditor

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// change is one object as it now is, or as it last was if it is gone.
type change[T metav1.Object] struct {
	object T
	gone   bool
	// since is the earliest that it can have happened. It is zero for what was there from the start.
	since time.Time
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// follower lists and watches one kind. An informer would not do: it backs off for up
// to a minute, and does not say when it was disconnected.
type follower[T metav1.Object, L runtime.Object] struct {
	client  listWatcher[L]
	options metav1.ListOptions
	lock    sync.Locker
	changed func(change[T])
	// resumed, if set, is called when events may have been missed.
	resumed func()
	// rare is set for a kind that most clusters lack. It is then looked for less often, and may be forbidden.
	rare bool

	known   map[types.UID]T
	version string
	contact time.Time
}

// start lists once, and then follows in the background.
func (f *follower[T, L]) start(ctx context.Context) error {
	if err := f.list(ctx); err != nil {
		return err
	}
	go func() {
		for ctx.Err() == nil {
			if f.version != "" && f.watch(ctx) {
				continue
			}
			if f.rare && f.version == "" {
				time.Sleep(3 * time.Second)
			}
			time.Sleep(200 * time.Millisecond)
			f.version = ""
			if f.list(ctx) == nil && f.resumed != nil {
				f.lock.Lock()
				f.resumed()
				f.lock.Unlock()
			}
		}
	}()
	return nil
}

func (f *follower[T, L]) list(ctx context.Context) error {
	asked := time.Now()
	var items []runtime.Object
	// A kind that is not installed has no objects.
	if list, err := f.client.List(ctx, f.options); err == nil {
		if items, err = meta.ExtractListWithAlloc(list); err != nil {
			return err
		}
		f.version, _ = meta.NewAccessor().ResourceVersion(list)
	} else if !apierrors.IsNotFound(err) && (!f.rare || !apierrors.IsForbidden(err)) {
		return err
	}

	f.lock.Lock()
	defer f.lock.Unlock()
	before := f.known
	f.known = make(map[types.UID]T, len(items))
	for _, item := range items {
		f.known[item.(T).GetUID()] = item.(T)
	}
	for uid, object := range before {
		if _, present := f.known[uid]; !present {
			f.changed(change[T]{object, true, f.contact})
		}
	}
	for _, object := range f.known {
		f.changed(change[T]{object, false, f.contact})
	}
	f.contact = asked
	return nil
}

// watch runs until the watch ends, and reports whether it can be resumed without a new list.
func (f *follower[T, L]) watch(ctx context.Context) bool {
	options := f.options
	options.ResourceVersion = f.version
	w, err := f.client.Watch(ctx, options)
	if err != nil {
		return false
	}
	defer w.Stop()
	opened := time.Now()
	for event := range w.ResultChan() {
		object, ok := event.Object.(T)
		if !ok || event.Type == watch.Error {
			return false
		}
		object.SetManagedFields(nil)
		f.version = object.GetResourceVersion()
		if event.Type == watch.Deleted {
			delete(f.known, object.GetUID())
		} else {
			f.known[object.GetUID()] = object
		}
		f.lock.Lock()
		f.changed(change[T]{object, event.Type == watch.Deleted, time.Now()})
		f.lock.Unlock()
	}
	f.contact = time.Now()
	// client-go hides a refused connection as a watch that ends at once.
	return time.Since(opened) > time.Minute
}
