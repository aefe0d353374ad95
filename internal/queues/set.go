package queues

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// LocalQueue is the kind of a Name that routes a namespace's pods to a ClusterQueue.
const LocalQueue = "LocalQueue"

// Name identifies a queue, or an object that routes pods to one: a LocalQueue or a PodGroup.
type Name struct{ Kind, Namespace, Name string }

// Set holds a cluster's queues and finds them by name. A nil Set can be read, and is empty.
type Set struct {
	// Queues lists the queues and cohorts in the order in which they were added.
	Queues []*Queue
	// Unreadable is why no ClusterQueue is known, although the cluster may have some.
	Unreadable error

	// byName holds each queue under its own name and under its routes. A route to a missing queue holds nil.
	byName map[Name]*Queue
	// kinds holds the kinds of queue that the set has at least one of.
	kinds sets.Set[string]
	// gangs holds the gangs by the Name of their PodGroup.
	gangs map[Name]*Gang
}

// Add adds a queue under its own name.
func (s *Set) Add(q *Queue) {
	s.Queues = append(s.Queues, q)
	if !s.kinds.Has(q.Kind()) {
		s.kinds = s.kinds.Union(sets.New(q.Kind()))
	}
	s.Route(Name{Kind: q.Kind(), Name: q.Object.Name}, q)
}

// Route makes a name, such as a LocalQueue's or a PodGroup's, resolve to a queue. A nil queue records that the object
// exists, but names a queue that does not.
func (s *Set) Route(name Name, to *Queue) {
	if s.byName == nil {
		s.byName = map[Name]*Queue{}
	}
	s.byName[name] = to
}

// All lists the queues in the order in which they were added.
func (s *Set) All() []*Queue {
	if s == nil {
		return nil
	}
	return s.Queues
}

// Get returns the queue that a name resolves to, or nil if there is none.
func (s *Set) Get(name Name) *Queue {
	if s == nil {
		return nil
	}
	return s.byName[name]
}

// LocalQueues yields the namespace of each LocalQueue, with its ClusterQueue.
func (s *Set) LocalQueues(yield func(namespace string, q *Queue) bool) {
	if s == nil {
		return
	}
	for name, q := range s.byName {
		if name.Kind == LocalQueue && !yield(name.Namespace, q) {
			return
		}
	}
}

// IsTighterThan reports whether any queue may now refuse a pod that it accepted in an earlier set: the queue is new,
// has a new error, has been closed, or can use less of some resource.
func (s *Set) IsTighterThan(before *Set) bool {
	return s != before && slices.ContainsFunc(s.All(), func(q *Queue) bool {
		old := before.Get(Name{Kind: q.Kind(), Name: q.Object.Name})
		if old == nil || (q.Err != nil && old.Err == nil) || q.Closed != old.Closed {
			return q.LimitsPods()
		}
		hasShrunk := func(fr FlavorResource) bool { return q.PotentialAvailable(fr) < old.PotentialAvailable(fr) }
		return slices.ContainsFunc(q.FlavorResources(), hasShrunk)
	})
}

// Link sets the Parent of each key of parents to its value. A queue in a cycle, or below one, gets an error in place of
// a parent. field is the API field that names the parent, for that error.
func Link(parents map[*Queue]*Queue, field string) {
	for q := range parents {
		// Walk up until the root is passed or a queue repeats.
		var path []*Queue
		ancestor := q
		for ; ancestor != nil && !slices.Contains(path, ancestor); ancestor = parents[ancestor] {
			path = append(path, ancestor)
		}
		if ancestor == nil {
			q.Parent = parents[q]
			continue
		}
		var names []string
		for _, member := range path[slices.Index(path, ancestor):] {
			names = append(names, member.Object.Name)
		}
		// Start at the smallest name, so that every member of the cycle gives the same message.
		first := slices.Index(names, slices.Min(names))
		names = slices.Concat(names[first:], names[:first+1])
		cycle := fmt.Errorf("%s %s: %s: a cycle, %s", ancestor.Object.Kind, names[0], field, strings.Join(names, " > "))
		q.Err = cmp.Or(q.Err, cycle)
	}
}
