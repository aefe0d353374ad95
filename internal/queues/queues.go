// Package queues models quotas that cover only the pods submitted to them: Kueue's ClusterQueues and Cohorts, and the
// queues of Volcano and the KAI Scheduler. Queues form trees, in which a queue may borrow what the others do not use.
// The arithmetic and its names are Kueue's.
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

// FlavorResource is one resource in one flavor. Limits are set, and usage is counted, for each such pair.
type FlavorResource struct {
	Flavor   string
	Resource corev1.ResourceName
}

// Limit is a queue's quota for one FlavorResource.
type Limit struct {
	// SubtreeQuota is what the queue has before it borrows: its nominal quota, and what its children lend.
	SubtreeQuota int64
	// LocalQuota is the part of SubtreeQuota that the queue does not lend. Only usage above it counts against the
	// parent.
	LocalQuota int64
	// MaxUsage caps the queue's usage, however much its parent has: in Kueue, SubtreeQuota plus the
	// borrowingLimit. It is NoLimit if nothing caps it. The method Queue.PotentialAvailable also applies the limits of
	// the ancestors.
	MaxUsage int64
}

// NoLimit stands for a limit that is not set, such as that of a queue which may borrow all there is.
const NoLimit = resources.Max

// Queue is a queue or a cohort, as one node of a tree. It does not change once its Set has been built.
type Queue struct {
	// Object identifies the API object that defines the queue.
	Object corev1.ObjectReference
	// Parent is the cohort or queue that it borrows from, or nil at the root.
	Parent *Queue
	// Height is how many levels of queues are below it.
	Height int
	Limits map[FlavorResource]Limit
	// ResourceGroups lists the resources that its pods are charged for, and their flavors. It is empty for a queue that
	// takes no pods of its own, such as a cohort.
	ResourceGroups []ResourceGroup
	// ResourceRules is set on a ClusterQueue if Kueue excludes or transforms resources. The Charge methods do not apply
	// it, because a pod's devices are added after it.
	ResourceRules *ResourceRules
	// Namespaces selects the namespaces that may submit to a ClusterQueue. It is nil if none may.
	Namespaces labels.Selector
	// Err says why its limits are not known, or cannot be used.
	Err error
	// Closed, if set, says why its scheduler binds none of its pods, whatever the limits.
	Closed string
}

// Kind returns ClusterQueue, Cohort, VolcanoQueue or KAIQueue.
func (q *Queue) Kind() string { return KindOf(q.Object) }

// IsGangSchedulerQueue reports whether the queue is Volcano's or KAI's. These schedulers enforce a queue by keeping
// pods off the nodes, whereas Kueue holds a workload back before it is scheduled.
func (q *Queue) IsGangSchedulerQueue() bool {
	return q.Object.Kind != ClusterQueue && q.Object.Kind != Cohort
}

// LimitsPods reports whether the queue can refuse a pod: it has a limit or an error, or is closed.
func (q *Queue) LimitsPods() bool { return len(q.Limits) > 0 || q.Err != nil || q.Closed != "" }

// ResourceGroup is a set of resources that a pod must take from the same flavor.
type ResourceGroup struct {
	Resources []corev1.ResourceName
	// Flavors is in the order in which Kueue tries them. It is not empty.
	Flavors []*Flavor
}

// Flavor is a kind of node that has its own quota, as a Kueue ResourceFlavor describes it.
type Flavor struct {
	Name        string
	NodeLabels  map[string]string
	NodeTaints  []corev1.Taint
	Tolerations []corev1.Toleration
}

// Limit returns the queue's quota for a FlavorResource. If it lists none, the queue has no quota of its own and no cap,
// so only its ancestors limit it.
func (q *Queue) Limit(fr FlavorResource) Limit {
	if limit, found := q.Limits[fr]; found {
		return limit
	}
	return Limit{MaxUsage: NoLimit}
}

// Path yields the queue and then its ancestors.
func (q *Queue) Path(yield func(*Queue) bool) {
	for q != nil && yield(q) {
		q = q.Parent
	}
}

// Root returns the top of the queue's tree, which is the queue itself if it has no parent.
func (q *Queue) Root() *Queue {
	for q.Parent != nil {
		q = q.Parent
	}
	return q
}

// FlavorResources lists what the queue has a Limit for, sorted by resource and then by flavor.
func (q *Queue) FlavorResources() []FlavorResource {
	return slices.SortedFunc(maps.Keys(q.Limits), func(a, b FlavorResource) int {
		return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Flavor, b.Flavor))
	})
}

// Covers reports whether a resource is in one of the queue's resource groups. A KAI queue covers whole GPUs and MIG
// instances through resources.FractionalGPU.
func (q *Queue) Covers(name corev1.ResourceName) bool {
	if q.Kind() == KAIQueue && kaiGPUsIn(name) > 0 {
		name = resources.FractionalGPU
	}
	return slices.ContainsFunc(q.ResourceGroups, func(g ResourceGroup) bool {
		return slices.Contains(g.Resources, name)
	})
}

// IsUsedBy reports whether the amounts include some of any resource of the group.
func (g ResourceGroup) IsUsedBy(amounts resources.Amounts) bool {
	return slices.ContainsFunc(g.Resources, func(name corev1.ResourceName) bool { return amounts[name] > 0 })
}

// FlavorsOf lists the flavors whose node labels are all among the given labels, the one with the most labels first. The
// caller must not change the result.
func (g ResourceGroup) FlavorsOf(nodeLabels labels.Labels) []*Flavor {
	if len(g.Flavors) == 1 && g.Flavors[0].matches(nodeLabels) {
		return g.Flavors
	}
	flavors := slices.DeleteFunc(slices.Clone(g.Flavors), func(f *Flavor) bool { return !f.matches(nodeLabels) })
	slices.SortStableFunc(flavors, func(a, b *Flavor) int { return len(b.NodeLabels) - len(a.NodeLabels) })
	return flavors
}

// matches reports whether a set of labels has all of the flavor's node labels.
func (f *Flavor) matches(set labels.Labels) bool {
	for key, wanted := range f.NodeLabels {
		if value, found := set.Lookup(key); !found || value != wanted {
			return false
		}
	}
	return true
}
