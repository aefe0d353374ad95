package queues

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// LocalQueue is the kind of Name that leads a namespace's pods to a ClusterQueue.
const LocalQueue = "LocalQueue"

// Name identifies a queue, or an object that leads to one.
type Name struct{ Kind, Namespace, Name string }

// Set is a cluster's queues. A nil Set is empty.
type Set struct {
	// Queues includes the cohorts.
	Queues []*Queue
	// Unreadable is why no ClusterQueue is known, although the cluster may have some.
	Unreadable error

	byName map[Name]*Queue
	kinds  sets.Set[string]
	// gangs is by the Name of the PodGroup.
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

// Route makes one more name lead to a queue or, with nil, to one that does not exist.
func (s *Set) Route(name Name, to *Queue) {
	if s.byName == nil {
		s.byName = map[Name]*Queue{}
	}
	s.byName[name] = to
}

// Split divides the queues and their routes among some sets. partOf must keep each tree whole.
// The gangs go into none of them.
func (s *Set) Split(partOf func(*Queue) *Set) {
	for _, q := range s.All() {
		partOf(q).Add(q)
	}
	for name, q := range s.byName {
		if q != nil {
			partOf(q).Route(name, q)
		}
	}
}

// All lists the queues in the order in which they were added.
func (s *Set) All() []*Queue {
	if s == nil {
		return nil
	}
	return s.Queues
}

// Get returns nil if the name leads to no queue.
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

// IsTighterThan reports whether any queue may now refuse a pod that it took before.
func (s *Set) IsTighterThan(before *Set) bool {
	return s != before && slices.ContainsFunc(s.All(), func(q *Queue) bool {
		was := before.Get(Name{Kind: q.Kind(), Name: q.Object.Name})
		if was == nil || (q.Err != nil && was.Err == nil) || q.Closed != was.Closed {
			return q.LimitsPods()
		}
		return slices.ContainsFunc(q.FlavorResources(), func(slot FlavorResource) bool { return q.PotentialAvailable(slot) < was.PotentialAvailable(slot) })
	})
}

// Link gives each queue the parent that it names. A queue in a cycle, or below one, gets an error
// in place of a parent. field is the one that names the parent.
func Link(parents map[*Queue]*Queue, field string) {
	for q := range parents {
		var path []*Queue
		above := q
		for ; above != nil && !slices.Contains(path, above); above = parents[above] {
			path = append(path, above)
		}
		if above == nil {
			q.Parent = parents[q]
			continue
		}
		var names []string
		for _, member := range path[slices.Index(path, above):] {
			names = append(names, member.Object.Name)
		}
		// Every member gives the same message.
		first := slices.Index(names, slices.Min(names))
		names = slices.Concat(names[first:], names[:first+1])
		cycle := fmt.Errorf("%s %s: %s: a cycle, %s", above.Object.Kind, names[0], field, strings.Join(names, " > "))
		q.Err = cmp.Or(q.Err, cycle)
	}
}
