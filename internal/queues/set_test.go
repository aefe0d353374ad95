package queues

import (
	"errors"
	"fmt"
	"maps"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func setOf(list ...*Queue) *Set {
	set := &Set{}
	for _, q := range list {
		set.Add(q)
	}
	return set
}

func TestANilSetIsEmpty(t *testing.T) {
	var set *Set
	by := Submission{ClusterQueue: "q", Volcano: Membership{PodGroup: "group"}}
	why, _ := set.WhyUnqueued("team", by)
	testcheck.Equal(t, "why unqueued", "", why)
	testcheck.Equal(t, "queues", 0, len(set.All()))
	testcheck.Equal(t, "covering queues", 0, len(set.Covering("team", by)))
	testcheck.Equal(t, "LocalQueues", 0, len(maps.Collect(set.LocalQueues)))
	testcheck.Equal(t, "is in a gang", false, set.GangOf("team", by) != nil)
}

func TestIsTighterThan(t *testing.T) {
	withQuota := func(name string, quota int64) *Queue {
		return newCPUQueue(ClusterQueue, name, nil, fixedLimit(quota), reserved)
	}
	broken := withQuota("q", 8)
	broken.Err = errors.New("unreadable")
	closed := withQuota("q", 8)
	closed.Closed = "it is closed"
	for name, c := range map[string]struct {
		now  *Queue
		want bool
	}{
		"the same quota":             {withQuota("q", 8), false},
		"more quota":                 {withQuota("q", 9), false},
		"less quota":                 {withQuota("q", 7), true},
		"a new queue with limits":    {withQuota("new", 8), true},
		"a new queue without limits": {newQueue(VolcanoQueue, "new"), false},
		"a new error":                {broken, true},
		"newly closed":               {closed, true},
	} {
		testcheck.Equal(t, name, c.want, setOf(c.now).IsTighterThan(setOf(withQuota("q", 8))))
	}
}

func TestLink(t *testing.T) {
	const cycle = "Cohort b: spec.parentName: a cycle, b > c > b"
	for name, c := range map[string]struct {
		parents map[string]string
		// want holds the parent's name or the error, for each queue that has either.
		want map[string]string
	}{
		"a chain": {map[string]string{"a": "b", "b": "c"}, map[string]string{"a": "b", "b": "c"}},
		"a cycle and a queue below it": {
			map[string]string{"a": "c", "b": "c", "c": "b"}, map[string]string{"a": cycle, "b": cycle, "c": cycle},
		},
		"its own parent": {
			map[string]string{"a": "a"}, map[string]string{"a": "Cohort a: spec.parentName: a cycle, a > a"},
		},
	} {
		all := map[string]*Queue{"a": newQueue(Cohort, "a"), "b": newQueue(Cohort, "b"), "c": newQueue(Cohort, "c")}
		parents := map[*Queue]*Queue{}
		for child, parent := range c.parents {
			parents[all[child]] = all[parent]
		}
		Link(parents, "spec.parentName")
		got := map[string]string{}
		for key, q := range all {
			if q.Parent != nil {
				got[key] += q.Parent.Object.Name
			}
			if q.Err != nil {
				got[key] += fmt.Sprint(q.Err)
			}
		}
		testcheck.Equal(t, name, c.want, got)
	}
}
