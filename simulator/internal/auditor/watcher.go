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
	"k8s.io/utils/clock"
)

// change is an event about one object: its new state, or its last state if it was deleted.
type change[T metav1.Object] struct {
	object T
	gone   bool
	// since is the earliest time at which the change can have happened. It is zero for an object in the first list.
	since time.Time
}

// listWatcher is the part of a typed or dynamic client that a watcher needs.
type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// watcher lists and watches one kind. An informer would not do: it backs off for up to a minute, and does not say when
// it was disconnected.
type watcher[T metav1.Object, L runtime.Object] struct {
	client  listWatcher[L]
	options metav1.ListOptions
	clock   clock.PassiveClock
	// lock is held during each call of changed and resumed.
	lock    sync.Locker
	changed func(change[T])
	// resumed, if set, is called when events may have been missed.
	resumed func()
	// optional is set for a kind that most clusters lack. It is then polled less often, and Forbidden is no error.
	optional bool

	// known holds the objects that exist, so that a new list can show which were deleted.
	known map[types.UID]T
	// version is the resource version to watch from. It is empty if a new list is needed.
	version string
	// lastContact is the last time at which known was surely up to date.
	lastContact time.Time
}

// start lists once, and then watches in the background until ctx ends. It lists again whenever a watch breaks.
func (w *watcher[T, L]) start(ctx context.Context) error {
	if err := w.list(ctx); err != nil {
		return err
	}
	go func() {
		for ctx.Err() == nil {
			if w.version != "" && w.watch(ctx) {
				continue
			}
			if w.optional && w.version == "" {
				time.Sleep(3 * time.Second)
			}
			time.Sleep(200 * time.Millisecond)
			w.version = ""
			if w.list(ctx) == nil && w.resumed != nil {
				w.lock.Lock()
				w.resumed()
				w.lock.Unlock()
			}
		}
	}()
	return nil
}

// list reports every object that exists as changed, and every known object that no longer does as gone.
func (w *watcher[T, L]) list(ctx context.Context) error {
	asked := w.clock.Now()
	var items []runtime.Object
	list, err := w.client.List(ctx, w.options)
	switch {
	case err == nil:
		items, err = meta.ExtractListWithAlloc(list)
		if err != nil {
			return err
		}
		w.version, _ = meta.NewAccessor().ResourceVersion(list)
	case apierrors.IsNotFound(err), w.optional && apierrors.IsForbidden(err):
		// A kind that is not installed has no objects.
	default:
		return err
	}

	w.lock.Lock()
	defer w.lock.Unlock()
	before := w.known
	w.known = make(map[types.UID]T, len(items))
	for _, item := range items {
		w.known[item.(T).GetUID()] = item.(T)
	}
	for uid, object := range before {
		if _, present := w.known[uid]; !present {
			w.changed(change[T]{object, true, w.lastContact})
		}
	}
	for _, object := range w.known {
		w.changed(change[T]{object, false, w.lastContact})
	}
	w.lastContact = asked
	return nil
}

// watch runs until the watch ends, and reports whether it can be resumed without a new list.
func (w *watcher[T, L]) watch(ctx context.Context) bool {
	options := w.options
	options.ResourceVersion = w.version
	stream, err := w.client.Watch(ctx, options)
	if err != nil {
		return false
	}
	defer stream.Stop()
	opened := time.Now()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(T)
		if !ok || event.Type == watch.Error {
			return false
		}
		object.SetManagedFields(nil)
		w.version = object.GetResourceVersion()
		if event.Type == watch.Deleted {
			delete(w.known, object.GetUID())
		} else {
			w.known[object.GetUID()] = object
		}
		w.lock.Lock()
		w.changed(change[T]{object, event.Type == watch.Deleted, w.clock.Now()})
		w.lock.Unlock()
	}
	w.lastContact = w.clock.Now()
	// client-go hides a refused connection as a watch that ends at once.
	return time.Since(opened) > time.Minute
}
