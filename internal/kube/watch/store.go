package watch

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Store receives the changes that a Feed observes. Replace delivers a full list, which supersedes all earlier items.
type Store[Item any] interface {
	Update(key types.NamespacedName, item Item)
	Delete(key types.NamespacedName)
	Replace(items iter.Seq2[types.NamespacedName, Item])
}

// Map is a Store that lists its items. The zero value is ready to use, and safe for concurrent use.
type Map[Item any] struct {
	// Equal, if set, reports whether an update changes nothing. Such an update is ignored.
	Equal func(a, b Item) bool

	mu    sync.Mutex
	items map[types.NamespacedName]Item
	// list caches the result of List. A change resets it to nil.
	list []Item
}

// Update adds an item, or replaces the one with the same key.
func (m *Map[Item]) Update(key types.NamespacedName, item Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old, found := m.items[key]; found && m.Equal != nil && m.Equal(old, item) {
		return
	}
	if m.items == nil {
		m.items = map[types.NamespacedName]Item{}
	}
	m.items[key] = item
	m.list = nil
}

// Delete removes an item.
func (m *Map[Item]) Delete(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.items, key)
	m.list = nil
}

// Replace replaces all items with the given ones.
func (m *Map[Item]) Replace(items iter.Seq2[types.NamespacedName, Item]) {
	collected := maps.Collect(items)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items = collected
	m.list = nil
}

// List returns the items in no particular order. It returns the same slice until something changes, and the caller must
// not modify it.
func (m *Map[Item]) List() []Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.list == nil {
		m.list = slices.AppendSeq(make([]Item, 0, len(m.items)), maps.Values(m.items))
	}
	return m.list
}
