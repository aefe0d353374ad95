package virtual

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/resources"
)

// turn orders what waits: by priority, and then by age.
type turn struct {
	priority int32
	serial   uint64
}

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(other.priority, t.priority), cmp.Compare(t.serial, other.serial))
}

func (t turn) place() turn { return t }

type waiter interface{ place() turn }

// backlog holds what waits, in lines of those that are alike. If the first of a line cannot go on, neither
// can the rest, so a round costs as much as there are lines.
type backlog[K comparable, T waiter] map[K][]T

func (b backlog[K, T]) find(line K, item T) (int, bool) {
	return slices.BinarySearchFunc(b[line], item.place(), func(each T, t turn) int { return each.place().compare(t) })
}

func (b backlog[K, T]) add(line K, item T) {
	if i, found := b.find(line, item); !found {
		b[line] = slices.Insert(b[line], i, item)
	}
}

func (b backlog[K, T]) remove(line K, item T) {
	switch i, found := b.find(line, item); {
	case !found:
	case len(b[line]) == 1:
		delete(b, line)
	case i == 0:
		var none T
		b[line][0], b[line] = none, b[line][1:]
	default:
		b[line] = slices.Delete(b[line], i, i+1)
	}
}

// serve offers try what waits in some of the lines, each in its turn. If try takes one, it must remove it.
// If it does not, the rest of that line is passed over.
func (b backlog[K, T]) serve(lines []K, try func(T) (taken bool)) {
	type head struct {
		line K
		turn
	}
	inTurn := func(a, b head) int { return a.compare(b.turn) }
	heads := make([]head, 0, len(lines))
	for _, line := range lines {
		if len(b[line]) > 0 {
			heads = append(heads, head{line, b[line][0].place()})
		}
	}
	slices.SortFunc(heads, inTurn)
	heads = slices.Compact(heads)

	for len(heads) > 0 {
		line := heads[0].line
		if len(b[line]) == 0 || !try(b[line][0]) || len(b[line]) == 0 {
			heads = heads[1:]
			continue
		}
		next := head{line, b[line][0].place()}
		i, _ := slices.BinarySearchFunc(heads[1:], next, inTurn)
		copy(heads, heads[1:i+1])
		heads[i] = next
	}
}

// variety ranks resources by how many different amounts jobs ask for. What waits for several is put
// in line by the one of least variety, which gives the fewest lines.
func variety(name corev1.ResourceName) int {
	switch {
	case resources.IsGPU(name):
		return 0
	case strings.HasSuffix(string(name), string(corev1.ResourceMemory)):
		return 2
	}
	return 1
}

// worklist holds what needs attention, each once, in the order in which it came to. The zero value is ready.
type worklist[T comparable] struct {
	items []T
	has   sets.Set[T]
}

func (w *worklist[T]) add(item T) {
	if w.has == nil {
		w.has = sets.New[T]()
	}
	if !w.has.Has(item) {
		w.has[item], w.items = sets.Empty{}, append(w.items, item)
	}
}

// take empties it.
func (w *worklist[T]) take() []T {
	items := w.items
	for _, item := range items {
		delete(w.has, item)
	}
	w.items = nil
	return items
}
