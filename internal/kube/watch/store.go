package watch

import (
	"iter"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// Store is what a Feed fills.
type Store[Item any] interface {
	Update(key types.NamespacedName, item Item)
	Delete(key types.NamespacedName)
	Replace(items iter.Seq2[types.NamespacedName, Item])
}

// Map is a Store that lists its items. The zero value is ready, and safe for concurrent use.
type Map[Item any] struct {
	// Equal, if set, picks out the updates that change nothing.
	Equal func(a, b Item) bool

	mu    sync.Mutex
	items map[types.NamespacedName]Item
	// list is nil after a change.
	list []Item
}

// Update adds an item, in place of any that has its key.
func (m *Map[Item]) Update(key types.NamespacedName, item Item) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if old, found := m.items[key]; found && m.Equal != nil && m.Equal(old, item) {
		return
	}
	if m.items == nil {
		m.items = map[types.NamespacedName]Item{}
	}
	m.items[key], m.list = item, nil
}

// Delete removes an item.
func (m *Map[Item]) Delete(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.items, key)
	m.list = nil
}

// Replace drops all other items.
func (m *Map[Item]) Replace(items iter.Seq2[types.NamespacedName, Item]) {
	collected := maps.Collect(items)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.items, m.list = collected, nil
}

// List returns the same slice until something changes. It must not be written to.
func (m *Map[Item]) List() []Item {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.list == nil {
		m.list = slices.AppendSeq(make([]Item, 0, len(m.items)), maps.Values(m.items))
	}
	return m.list
}
