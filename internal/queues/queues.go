// Package queues models the quotas that cover only the pods which are submitted to them. They
// form trees, as Kueue's queues and cohorts do, and Volcano's queues.
package queues

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
)

// The kinds of queue.
const (
	ClusterQueue = "ClusterQueue"
	Cohort       = "Cohort"
	VolcanoQueue = "Queue"
)

// Slot is what a limit is set on.
type Slot struct {
	Flavor   string
	Resource corev1.ResourceName
}

// Limit is a queue's terms for one Slot.
type Limit struct {
	// Own is what the queue has before it borrows: its nominal quota, and what its children lend.
	Own int64
	// Kept is the part of Own that it does not lend. Only its use above that counts against its parent.
	Kept int64
	// Most is the most that it may use, however much its parent has. It is NoLimit if nothing sets that.
	Most int64
}

// NoLimit is the Most of a queue that may borrow all there is.
const NoLimit = resources.Max

// Queue is one node of a tree. It never changes.
type Queue struct {
	Object corev1.ObjectReference
	Parent *Queue
	// Height is how many levels of queues are below it.
	Height int
	Limits map[Slot]Limit
	// ResourceGroups is empty for a queue that takes no pods of its own.
	ResourceGroups []ResourceGroup
	// Namespaces picks those that may submit to a ClusterQueue. It is nil if none may.
	Namespaces labels.Selector
	// Err says why its limits are not known, or cannot be used.
	Err error
}

// ResourceGroup is resources that a pod takes from one and the same flavor.
type ResourceGroup struct {
	Resources []corev1.ResourceName
	Flavors   []*Flavor
}

// Flavor is a kind of node.
type Flavor struct {
	Name        string
	NodeLabels  map[string]string
	NodeTaints  []corev1.Taint
	Tolerations []corev1.Toleration
}

// Limit returns the terms for a slot, which may be none.
func (q *Queue) Limit(slot Slot) Limit {
	if limit, found := q.Limits[slot]; found {
		return limit
	}
	return Limit{Most: NoLimit}
}

// Path yields the queue and then its ancestors.
func (q *Queue) Path(yield func(*Queue) bool) {
	for q != nil && yield(q) {
		q = q.Parent
	}
}

// Root is the top of its tree.
func (q *Queue) Root() *Queue {
	for q.Parent != nil {
		q = q.Parent
	}
	return q
}

// Slots lists its slots in order.
func (q *Queue) Slots() []Slot {
	return slices.SortedFunc(maps.Keys(q.Limits), func(a, b Slot) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Flavor, b.Flavor))
	})
}

// Covers reports whether it limits a resource.
func (q *Queue) Covers(name corev1.ResourceName) bool {
	return slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool {
		return slices.Contains(g.Resources, name)
	})
}

// IsUsedBy reports whether any of the amounts is of one of the group's resources.
func (g ResourceGroup) IsUsedBy(amounts resources.Amounts) bool {
	return slices.ContainsFunc(g.Resources, func(name corev1.ResourceName) bool { return amounts[name] > 0 })
}

// FlavorOf returns the first flavor whose labels a node has, or nil.
func (g ResourceGroup) FlavorOf(nodeLabels labels.Labels) *Flavor {
	for _, flavor := range g.Flavors {
		if flavor.isIn(nodeLabels) {
			return flavor
		}
	}
	return nil
}

func (f *Flavor) isIn(set labels.Labels) bool {
	for key, wanted := range f.NodeLabels {
		if value, found := set.Lookup(key); !found || value != wanted {
			return false
		}
	}
	return true
}
