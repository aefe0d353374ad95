package framework

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's work queue.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Batched returns an event handler that enqueues the requests of keysOf after a delay, so that a burst of events causes
// one reconcile.
func Batched(delay time.Duration, keysOf func(client.Object) []reconcile.Request) handler.EventHandler {
	enqueue := func(object client.Object, queue Queue) {
		for _, key := range keysOf(object) {
			queue.AddAfter(key, delay)
		}
	}
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, queue Queue) { enqueue(e.Object, queue) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, queue Queue) { enqueue(e.ObjectNew, queue) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue Queue) { enqueue(e.Object, queue) },
	}
}

// RequestFor returns the reconcile request for a name without a namespace.
func RequestFor(name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: name}}
}
