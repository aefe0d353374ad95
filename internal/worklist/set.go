// Package worklist holds the containers in which the components of a simulation keep what they have yet to do.
// None of them depends on the order of a Go map, so every run of a scenario gives the same answer.
package worklist

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Set holds each item once, in the order in which the items were added. The zero value is ready.
type Set[T comparable] struct {
	items []T
	// has repeats the items once there are more than maxSearched.
	has sets.Set[T]
}

// maxSearched is the number of items up to which searching them is quicker than a map. Most sets have one or two.
const maxSearched = 16

// Add appends an item, unless the set has it.
func (s *Set[T]) Add(item T) {
	if s.has.Has(item) || (s.has == nil && slices.Contains(s.items, item)) {
		return
	}
	s.items = append(s.items, item)
	if s.has != nil {
		s.has.Insert(item)
	} else if len(s.items) > maxSearched {
		s.has = sets.New(s.items...)
	}
}

// IsEmpty reports whether the set has no item.
func (s *Set[T]) IsEmpty() bool { return len(s.items) == 0 }

// Take returns the items and empties the set.
func (s *Set[T]) Take() []T {
	items := s.items
	*s = Set[T]{}
	return items
}

// SwapDelete removes the item at an index in constant time, by moving the last item there.
func SwapDelete[T any](items []T, index int) []T {
	last := len(items) - 1
	items[index] = items[last]
	return slices.Delete(items, last, last+1)
}
