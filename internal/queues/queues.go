// Package queues models the quotas that cover only the pods which are submitted to them. They
// form trees, as Kueue's queues and cohorts do, and the queues of Volcano and KAI.
package queues

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/resources"
)

// KAIGroup is the API group of the KAI Scheduler's queues.
const KAIGroup = "scheduling.run.ai"

// The kinds of queue. KAI's objects are of the kind Queue, as Volcano's are, so they need another name here.
const (
	ClusterQueue = "ClusterQueue"
	Cohort       = "Cohort"
	VolcanoQueue = "Queue"
	KAIQueue     = "KAIQueue"
)

// KindOf returns the kind of queue that an object is. It is empty for any other object, such as a quota.
func KindOf(object corev1.ObjectReference) string {
	switch kind := object.Kind; {
	case kind == VolcanoQueue && strings.HasPrefix(object.APIVersion, KAIGroup+"/"):
		return KAIQueue
	case kind == ClusterQueue, kind == Cohort, kind == VolcanoQueue:
		return kind
	}
	return ""
}

// FlavorResource is what a limit is set on.
type FlavorResource struct {
	Flavor   string
	Resource corev1.ResourceName
}

// Limit is a queue's terms for one Slot.
type Limit struct {
	// SubtreeQuota is what the queue has before it borrows: its nominal quota, and what its children lend.
	SubtreeQuota int64
	// LocalQuota is the part of Own that it does not lend. Only its use above that counts against its parent.
	LocalQuota int64
	// PotentialAvailable is the most that it may use, however much its parent has. It is NoLimit if nothing sets that.
	PotentialAvailable int64
}

// NoLimit is the Most of a queue that may borrow all there is.
const NoLimit = resources.Max

// Queue is one node of a tree. It never changes.
type Queue struct {
	Object corev1.ObjectReference
	Parent *Queue
	// Height is how many levels of queues are below it.
	Height int
	Limits map[FlavorResource]Limit
	// ResourceGroups is empty for a queue that takes no pods of its own.
	ResourceGroups []ResourceGroup
	// Namespaces picks those that may submit to a ClusterQueue. It is nil if none may.
	Namespaces labels.Selector
	// Err says why its limits are not known, or cannot be used.
	Err error
	// Closed, if set, says why its scheduler binds none of its pods, whatever the limits.
	Closed string
}

// Kind is one of the kinds of queue.
func (q *Queue) Kind() string { return KindOf(q.Object) }

// IsGangSchedulerQueue reports whether a gang scheduler enforces it, by keeping pods off the nodes.
func (q *Queue) IsGangSchedulerQueue() bool {
	return q.Object.Kind != ClusterQueue && q.Object.Kind != Cohort
}

// LimitsPods reports whether it can refuse any pod.
func (q *Queue) LimitsPods() bool { return len(q.Limits) > 0 || q.Err != nil || q.Closed != "" }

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
func (q *Queue) Limit(slot FlavorResource) Limit {
	if limit, found := q.Limits[slot]; found {
		return limit
	}
	return Limit{PotentialAvailable: NoLimit}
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

// FlavorResources lists its slots in order.
func (q *Queue) FlavorResources() []FlavorResource {
	return slices.SortedFunc(maps.Keys(q.Limits), func(a, b FlavorResource) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Flavor, b.Flavor))
	})
}

// Covers reports whether it limits a resource.
func (q *Queue) Covers(name corev1.ResourceName) bool {
	if q.Kind() == KAIQueue && kaiGPUsIn(name) > 0 {
		name = resources.FractionalGPU
	}
	return slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool {
		return slices.Contains(g.Resources, name)
	})
}

// IsUsedBy reports whether any of the amounts is of one of the group's resources.
func (g ResourceGroup) IsUsedBy(amounts resources.Amounts) bool {
	return slices.ContainsFunc(g.Resources, func(name corev1.ResourceName) bool { return amounts[name] > 0 })
}

// FlavorsOf lists the flavors whose nodeLabels are all among some labels, the one with the most labels first.
// The result must not be changed.
func (g ResourceGroup) FlavorsOf(nodeLabels labels.Labels) []*Flavor {
	if len(g.Flavors) == 1 && g.Flavors[0].isIn(nodeLabels) {
		return g.Flavors
	}
	flavors := slices.DeleteFunc(slices.Clone(g.Flavors), func(f *Flavor) bool { return !f.isIn(nodeLabels) })
	slices.SortStableFunc(flavors, func(a, b *Flavor) int { return len(b.NodeLabels) - len(a.NodeLabels) })
	return flavors
}

func (f *Flavor) isIn(set labels.Labels) bool {
	for key, wanted := range f.NodeLabels {
		if value, found := set.Lookup(key); !found || value != wanted {
			return false
		}
	}
	return true
}
