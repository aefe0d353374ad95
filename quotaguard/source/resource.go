package source

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/quotamark/quotamark/internal/rbac"
	"github.com/quotamark/quotamark/internal/watch"
)

// resource is one kind of object, read straight from the API server or from a watch.
type resource[Item any] struct {
	list  func(context.Context) ([]Item, error)
	feed  *watch.Feed
	items watch.Map[Item]
}

// newResource takes the resource's name as RBAC writes it.
func newResource[Object, Item any, List runtime.Object](
	name string, client watch.Client[List], trim func(*Object) Item,
) *resource[Item] {
	r := &resource[Item]{}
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
		if verb == "watch" && apierrors.IsForbidden(err) {
			permission.Missing(ctx)
		}
	}
	return r
}

// read lists the objects unless a watch is open. So a CRD that has just been installed is never missed.
func (r *resource[Item]) read(ctx context.Context, cached bool) ([]Item, error) {
	if cached && r.feed.IsCurrent() {
		return r.items.List(), nil
	}
	return r.list(ctx)
}
