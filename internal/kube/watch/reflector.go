package watch

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// reflectorStore adapts a Store to client-go's Reflector.
type reflectorStore[Object, Item any] struct {
	feed  *Feed
	trim  func(*Object) Item
	store Store[Item]
}

// trimmed is an item with just the metadata that the reflector needs while it streams a list.
type trimmed[Item any] struct {
	key  types.NamespacedName
	item Item
}

// GetObjectMeta lets the reflector compute the item's key.
func (t *trimmed[Item]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: t.key.Namespace, Name: t.key.Name}
}

func keyOf(object any) types.NamespacedName {
	meta := object.(metav1.Object)
	return types.NamespacedName{Namespace: meta.GetNamespace(), Name: meta.GetName()}
}

// trimOnce converts an object to an item with its key, unless Transformer has already done so.
func (s *reflectorStore[Object, Item]) trimOnce(object any) *trimmed[Item] {
	if done, ok := object.(*trimmed[Item]); ok {
		return done
	}
	return &trimmed[Item]{keyOf(object), s.trim(object.(*Object))}
}

// Transformer trims each object of a streamed list as it arrives, so that the full list is never in memory.
func (s *reflectorStore[Object, Item]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.trimOnce(object), nil }
}

func (s *reflectorStore[Object, Item]) Add(object any) error { return s.Update(object) }

func (s *reflectorStore[Object, Item]) Update(object any) error {
	t := s.trimOnce(object)
	s.store.Update(t.key, t.item)
	return nil
}

func (s *reflectorStore[Object, Item]) Delete(object any) error {
	s.store.Delete(keyOf(object))
	return nil
}

// Replace stores a full list, and marks the feed as synced.
func (s *reflectorStore[Object, Item]) Replace(objects []any, _ string) error {
	s.store.Replace(func(yield func(types.NamespacedName, Item) bool) {
		for _, object := range objects {
			if t := s.trimOnce(object); !yield(t.key, t.item) {
				return
			}
		}
	})
	s.UpdateResourceVersion("")
	s.feed.synced.Store(true)
	s.feed.listing.Store(false)
	return nil
}

func (s *reflectorStore[Object, Item]) Resync() error { return nil }

// UpdateResourceVersion records that the watch is alive. The reflector calls it after each event, bookmarks included.
func (s *reflectorStore[Object, Item]) UpdateResourceVersion(string) {
	s.feed.lastActivity.Store(new(s.feed.clock.Now()))
}
