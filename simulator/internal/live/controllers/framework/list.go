package framework

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/platforms"
)

// List returns objects of a kind. They may be the cache's own, and must not be changed.
func List[T runtime.Object](
	ctx context.Context, reader client.Reader, empty client.ObjectList, options ...client.ListOption,
) (items []T, _ error) {
	if err := reader.List(ctx, empty, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	err := meta.EachListItem(empty, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}

// ListSources returns the objects of some kinds, decoded into the Go types that the guard's quota sources use.
func ListSources(
	ctx context.Context, reader client.Reader, kinds ...platforms.Kind,
) (objects []metav1.Object, _ error) {
	for _, kind := range kinds {
		items, err := List[*unstructured.Unstructured](ctx, reader, kind.NewList())
		if err != nil {
			return nil, err
		}
		known, _ := manifest.SourceKind(kind.GroupVersionKind())
		for _, item := range items {
			data, _ := item.MarshalJSON() // it came from JSON
			object, err := known.Decode(data)
			if err != nil {
				return nil, err
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}
