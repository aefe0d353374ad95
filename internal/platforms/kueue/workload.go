package kueue

import (
	"errors"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// The labels and annotations of a workload, besides its queue.
const (
	PriorityClassLabel = "kueue.x-k8s.io/priority-class"
	// MaxExecTimeLabel holds the seconds for which a workload may be admitted, in all.
	MaxExecTimeLabel = "kueue.x-k8s.io/max-exec-time-seconds"
	// The pods that share PodGroupLabel, as a label or an annotation, are one workload. It is whole once it has
	// PodGroupSize of them.
	PodGroupLabel = "kueue.x-k8s.io/pod-group-name"
	PodGroupSize  = "kueue.x-k8s.io/pod-group-total-count"
	// WorkloadAnnotation is on each admitted pod, and names its workload.
	WorkloadAnnotation = "kueue.x-k8s.io/workload"
	// RoleAnnotation is equal for the members of a pod group that form one pod set.
	RoleAnnotation = "kueue.x-k8s.io/role-hash"
	// MinParallelismAnnotation lets a Job start with fewer pods. With SyncCompletionsAnnotation, it then also has
	// fewer completions.
	MinParallelismAnnotation  = "kueue.x-k8s.io/job-min-parallelism"
	SyncCompletionsAnnotation = "kueue.x-k8s.io/job-completions-equal-parallelism"
)

// Workload is a set of pods that are admitted together, or not at all. Admission.Prepare fills it in. It keeps its
// admission and its history if it moves to another Scheduler.
type Workload struct {
	// Serial must be unique. Of two workloads with the same priority and timestamp, the lower goes first.
	Serial                uint64
	Namespace, LocalQueue string
	Priority              int32
	PodSets               []PodSet
	// Queue is the ClusterQueue that has admitted the workload. It is nil while the workload waits.
	Queue *queues.Queue

	// err is why it cannot be queued as it is.
	err error
	// created is when it was submitted. timestamp orders it in its queue, and may be a later eviction's.
	created, timestamp time.Time
	maxExecTime        time.Duration

	// admitted is when it was last admitted, and charges is what it takes of its Queue.
	admitted time.Time
	charges  charges
	timeouts

	// These hold for the Scheduler that has it. node is its ClusterQueue, and bucket is nil unless it is pending.
	node   *node
	bucket *bucket
	// progress is where its next search for flavors starts.
	progress flavorProgress
}

// moveTo gives a workload its ClusterQueue in a Scheduler, which is nil if that has gone.
func (w *Workload) moveTo(n *node) {
	if n != nil && n != w.node {
		for i := range w.PodSets {
			w.PodSets[i].uncovered = n.firstUncovered(w.PodSets[i].requests)
		}
	}
	w.node = n
}

// IsMisconfigured reports whether the workload's own labels or annotations are wrong, so that waiting will not help.
// That is not so for a fault in a queue, such as a LocalQueue whose ClusterQueue does not exist.
func (w *Workload) IsMisconfigured() bool { return errors.As(w.err, &misconfiguredError{}) }

// PodSet is the pods of a workload that have one role. They are assigned the same flavors.
type PodSet struct {
	// Spec is the pods' spec, as Kueue judges it.
	Spec  *corev1.PodSpec
	Count int
	// MinCount is the fewest pods that it may be admitted with. It is 0 if it needs them all.
	MinCount int

	role string
	*podNeeds
	// uncovered is a resource that it requests and that its ClusterQueue does not cover, if there is any.
	uncovered corev1.ResourceName

	// flavors holds the flavor of each resource that is charged, and admittedCount the number of pods that were
	// admitted. Both hold only while the workload is admitted.
	flavors       []assignedFlavor
	admittedCount int
}

// podNeeds holds the properties of one pod that affect flavor assignment. It never changes.
type podNeeds struct {
	// requests is what the pod asks of a queue. claimed is what its resource claims do: a claim counts under several
	// names, of which a queue covers one at most.
	requests, claimed resources.Amounts
	// total is the sum of the two.
	total resources.Packed
	// needsTopology is set if it may use only a flavor that has a topology.
	needsTopology bool
	// needsKey is equal for pods that are alike in the above, and in their selectors, tolerations and affinity.
	needsKey string
}

type assignedFlavor struct {
	*queues.Flavor
	resource corev1.ResourceName
	// perPod is what each pod is charged of the resource.
	perPod int64
}

// amountOf returns what count of the set's pods ask for of a resource.
func (s *PodSet) amountOf(name corev1.ResourceName, count int) int64 {
	if name == corev1.ResourcePods {
		return int64(count)
	}
	return resources.Times(s.total.Get(name), count)
}

// addPods adds to the pod set that has the same role and needs, or else adds a new one. It returns that set's index.
func (w *Workload) addPods(added PodSet) int {
	isAlike := func(s PodSet) bool { return s.role == added.role && s.needsKey == added.needsKey }
	i := slices.IndexFunc(w.PodSets, isAlike)
	if i < 0 {
		w.PodSets = append(w.PodSets, added)
		return len(w.PodSets) - 1
	}
	w.PodSets[i].Count += added.Count
	return i
}

// shape returns a text that is equal for workloads which would get the same answer from one queue.
func (w *Workload) shape() string {
	text := strconv.AppendInt(nil, int64(w.Priority), 10)
	for i := range w.PodSets {
		set := &w.PodSets[i]
		text = strconv.AppendInt(append(text, '/'), int64(set.Count), 10)
		text = strconv.AppendInt(append(text, ' '), int64(set.MinCount), 10)
		text = append(text, set.needsKey...)
	}
	return string(text)
}

// heldCharges returns what an admitted workload takes of its queue now. A pod that is no longer needed takes nothing.
func (w *Workload) heldCharges() (held charges) {
	for i := range w.PodSets {
		set := &w.PodSets[i]
		held = slices.Grow(held, len(set.flavors))
		for _, flavor := range set.flavors {
			amount := resources.Times(flavor.perPod, min(set.Count, set.admittedCount))
			held = held.plus(queues.FlavorResource{Flavor: flavor.Name, Resource: flavor.resource}, amount)
		}
	}
	return held
}

// charges is an amount of each of a few FlavorResources.
type charges []charge

type charge struct {
	queues.FlavorResource
	amount int64
}

func (c charges) of(fr queues.FlavorResource) int64 {
	for _, each := range c {
		if each.FlavorResource == fr {
			return each.amount
		}
	}
	return 0
}

// plus adds an amount, and may change c as append does.
func (c charges) plus(fr queues.FlavorResource, amount int64) charges {
	for i := range c {
		if c[i].FlavorResource == fr {
			c[i].amount = resources.Sum(c[i].amount, amount)
			return c
		}
	}
	return append(c, charge{fr, amount})
}

func requestsOf(spec *corev1.PodSpec) resources.Amounts {
	return resources.From(resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}))
}

// UsageOf returns what a queue is charged for an admitted pod, apart from its resource claims.
func UsageOf(spec *corev1.PodSpec) queues.PodUsage {
	requests := requestsOf(spec)
	requests[corev1.ResourcePods] = 1
	return queues.PodUsage{Requests: requests, NodeSelector: spec.NodeSelector}
}
