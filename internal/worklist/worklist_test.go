package worklist

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestASetKeepsEachItemOnceAndInOrder(t *testing.T) {
	var s Set[string]
	for _, item := range []string{"b", "a", "b"} {
		s.Add(item)
	}
	testcheck.Equal(t, "items", []string{"b", "a"}, s.Take())
	testcheck.Equal(t, "empty after Take", true, s.IsEmpty())
	s.Add("b")
	testcheck.Equal(t, "an item that comes back", []string{"b"}, s.Take())
}

func TestSwapDeleteMovesTheLastItem(t *testing.T) {
	testcheck.Equal(t, "items", []int{3, 2}, SwapDelete([]int{1, 2, 3}, 0))
}

func TestServeMergesTheQueuesAndSkipsTheRestOfOneThatIsRefused(t *testing.T) {
	q := Queues[string, Order]{}
	keyOf := map[Order]string{
		{Serial: 1}: "x", {Serial: 2}: "y", {Serial: 3}: "x", {Serial: 4}: "y", {Serial: 5}: "x",
		{Priority: 1, Serial: 6}: "y",
	}
	for item, key := range keyOf {
		q.Add(key, item)
		q.Add(key, item)
	}
	var offered []uint64
	q.Serve([]string{"x", "y", "x", "unknown"}, func(item Order) bool {
		offered = append(offered, item.Serial)
		if item.Serial == 2 {
			return false
		}
		q.Remove(keyOf[item], item)
		return true
	})
	testcheck.Equal(t, "offers", []uint64{6, 1, 2, 3, 5}, offered)
	testcheck.Equal(t, "what is left", []Order{{Serial: 2}, {Serial: 4}}, q.All())
	testcheck.Equal(t, "queues, since none is empty", 1, len(q))
}

func TestALargeSetKeepsEachItemOnce(t *testing.T) {
	var s Set[int]
	var want []int
	for item := range 3 * maxSearched {
		want = append(want, item)
		s.Add(item)
		s.Add(item)
		s.Add(0)
	}
	testcheck.Equal(t, "items", want, s.Take())
}
