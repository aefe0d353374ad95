package worklist

import (
	"cmp"
	"maps"
	"slices"
)

// Order is an item's place in a queue: the higher priority first, and then the older.
type Order struct {
	Priority int32
	// Serial is unique, and rises with the time of creation.
	Serial uint64
}

// Compare is negative if o comes before other.
func (o Order) Compare(other Order) int {
	return cmp.Or(cmp.Compare(other.Priority, o.Priority), cmp.Compare(o.Serial, other.Serial))
}

// QueueOrder returns o, so that a struct which embeds an Order is an Item.
func (o Order) QueueOrder() Order { return o }

// Item is something that can wait in Queues.
type Item interface{ QueueOrder() Order }

// Queues holds waiting items, in one sorted queue for each key. The caller gives the same key to items that would
// get the same answer. If the head of a queue is refused, the rest would be too, so a pass costs as much as there
// are queues, however long they are. No queue is empty.
type Queues[K comparable, T Item] map[K][]T

func (q Queues[K, T]) find(key K, item T) (index int, found bool) {
	return slices.BinarySearchFunc(q[key], item.QueueOrder(), func(each T, order Order) int {
		return each.QueueOrder().Compare(order)
	})
}

// Add inserts an item into a queue, unless it is there.
func (q Queues[K, T]) Add(key K, item T) {
	if i, found := q.find(key, item); !found {
		q[key] = slices.Insert(q[key], i, item)
	}
}

// Remove takes an item out of a queue, if it is there.
func (q Queues[K, T]) Remove(key K, item T) {
	i, found := q.find(key, item)
	switch {
	case !found:
	case len(q[key]) == 1:
		delete(q, key)
	case i == 0:
		// The usual case, which must not cost the length of the queue.
		clear(q[key][:1])
		q[key] = q[key][1:]
	default:
		q[key] = slices.Delete(q[key], i, i+1)
	}
}

// Serve offers try the heads of some queues, merged in order. If try returns true, it must have taken the item out
// of its queue, and the next one is offered in its turn. If try returns false, the rest of that queue is skipped.
func (q Queues[K, T]) Serve(keys []K, try func(T) bool) {
	type head struct {
		key   K
		order Order
	}
	compare := func(a, b head) int { return a.order.Compare(b.order) }
	heads := make([]head, 0, len(keys))
	for _, key := range keys {
		if len(q[key]) > 0 {
			heads = append(heads, head{key, q[key][0].QueueOrder()})
		}
	}
	slices.SortFunc(heads, compare)
	heads = slices.Compact(heads)

	for len(heads) > 0 {
		key := heads[0].key
		isTaken := len(q[key]) > 0 && try(q[key][0])
		if !isTaken || len(q[key]) == 0 {
			heads = heads[1:]
			continue
		}
		// Replace the first head by its successor, at its sorted place.
		next := head{key, q[key][0].QueueOrder()}
		i, _ := slices.BinarySearchFunc(heads[1:], next, compare)
		copy(heads, heads[1:i+1])
		heads[i] = next
	}
}

// All returns the items of all queues, merged in order.
func (q Queues[K, T]) All() []T {
	all := slices.Concat(slices.Collect(maps.Values(q))...)
	slices.SortFunc(all, func(a, b T) int { return a.QueueOrder().Compare(b.QueueOrder()) })
	return all
}
