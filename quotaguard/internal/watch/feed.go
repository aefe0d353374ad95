package watch

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/internal/rbac"
)

// feed is an informer that knows whether its last attempt to connect worked.
type feed struct {
	resource string
	informer cache.SharedIndexInformer
	failure  atomic.Pointer[error]
	// optional is set if the feed may be forbidden. It is then empty, and keeps trying.
	optional *rbac.Optional
}

func newFeed(client cache.Getter, resource string, example runtime.Object, transform cache.TransformFunc) *feed {
	f := &feed{resource: resource}
	source := cache.NewListWatchFromClient(client, resource, metav1.NamespaceAll, fields.Everything())
	f.informer = cache.NewSharedIndexInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			object, err := source.ListWithContext(ctx, options)
			f.note(ctx, err)
			return object, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			w, err := source.WatchWithContext(ctx, options)
			f.note(ctx, err)
			return w, err
		},
	}, example, 0, nil)
	// These fail only once the informer runs.
	_ = f.informer.SetTransform(transform)
	_ = f.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if !f.isDenied() {
			cache.DefaultWatchErrorHandler(ctx, r, err)
		}
	})
	return f
}

func (f *feed) note(ctx context.Context, err error) {
	if f.optional != nil && apierrors.IsForbidden(err) {
		f.optional.Missing(ctx)
	}
	f.failure.Store(&err)
}

func (f *feed) lastFailure() error {
	if err := f.failure.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *feed) isDenied() bool { return f.optional != nil && apierrors.IsForbidden(f.lastFailure()) }

func (f *feed) err() error {
	err := f.lastFailure()
	if err == nil || (f.optional != nil && apierrors.IsForbidden(err)) {
		return nil
	}
	return fmt.Errorf("cannot watch %s: %w", f.resource, err)
}
