package source

import (
	"context"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quotamark/quotamark/internal/kube/rbac"
	"github.com/quotamark/quotamark/internal/kube/watch"
)

// resource reads one kind of object, straight from the API server or from a watch.
type resource[Item any] struct {
	name string
	// optional describes the permission to list the objects, if the provider can run without it. Otherwise it is nil.
	optional *rbac.Optional
	// denied is set if the resource is optional and the feed's last list was forbidden.
	denied atomic.Bool

	list  func(context.Context) ([]Item, error)
	feed  *watch.Feed
	items watch.Map[Item]
}

// newResource returns a resource that converts each of the client's objects with trim. name is the resource's name in
// RBAC, for the warning that is logged once if a permission is missing.
func newResource[Object, Item any, List runtime.Object](
	name string, client watch.Client[List], trim func(*Object) Item,
) *resource[Item] {
	r := &resource[Item]{name: name}
	r.list = func(ctx context.Context) (items []Item, err error) {
		list, err := client.List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		err = meta.EachListItem(list, func(object runtime.Object) error {
			items = append(items, trim(any(object).(*Object)))
			return nil
		})
		return items, err
	}
	permission := &rbac.Optional{Permission: "watch " + name, Without: "they are listed at every Refresh"}
	r.feed = watch.NewFeed(client, trim, &r.items)
	r.feed.OnError = func(ctx context.Context, verb string, err error) {
		if verb == "list" && r.optional != nil {
			r.denied.Store(apierrors.IsForbidden(err))
		}
		switch {
		case !apierrors.IsForbidden(err):
		case verb == "watch":
			r.denied.Store(false)
			permission.Missing(ctx)
		case r.denied.Load():
			r.optional.Missing(ctx)
		}
	}
	return r
}

// makeOptional marks the permission to list the resource as optional. without says what is lost if it is missing.
func (r *resource[Item]) makeOptional(without string) {
	r.optional = &rbac.Optional{Permission: "list and watch " + r.name, Without: without}
}

// isDenied reports whether the feed is currently forbidden to list the resource, so that a Refresh need not try too.
func (r *resource[Item]) isDenied() bool {
	return r.denied.Load() && apierrors.IsForbidden(r.feed.Err())
}

// read returns the watch's items if cached is set and the watch is current. Otherwise it lists them from the API
// server, so that a CRD that has just been installed is never missed.
func (r *resource[Item]) read(ctx context.Context, cached bool) ([]Item, error) {
	if cached && r.feed.IsCurrent() {
		return r.items.List(), nil
	}
	return r.list(ctx)
}
