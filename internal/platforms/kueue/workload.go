package kueue

import (
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
)

// The labels and annotations of a workload, besides its queue.
const (
	PriorityClassLabel = "kueue.x-k8s.io/priority-class"
	// The pods that share PodGroupLabel are one workload, which is whole once it has PodGroupSize of them.
	PodGroupLabel = "kueue.x-k8s.io/pod-group-name"
	PodGroupSize  = "kueue.x-k8s.io/pod-group-total-count"
)

// Workload is pods that are admitted together, or not at all.
type Workload struct {
	Namespace, LocalQueue string
	Priority              int32
	Created               time.Time
	PodSets               []PodSet
}

// PodSet is pods that are alike. They get the same flavors.
type PodSet struct {
	// Spec has had its defaults, those of LimitRanges too.
	Spec  *corev1.PodSpec
	Count int
	// Claimed is what each pod's resource claims count as.
	Claimed resources.Amounts

	// requests is each pod's, and total is all that the set asks of a queue.
	requests, total resources.Amounts
}

func (s *PodSet) addPods(count int) {
	s.Count += count
	s.total = resources.Amounts{}
	s.total.Add(s.requests, s.Count)
	// A claim counts under several names, of which a queue covers one at most.
	s.total.Add(s.Claimed, s.Count)
	s.total[corev1.ResourcePods] = int64(s.Count)
}

// AddPods adds to the pod set that has the same needs, or else adds a new one. It returns that set's index.
func (w *Workload) AddPods(spec *corev1.PodSpec, claimed resources.Amounts, count int) int {
	added := PodSet{Spec: spec, Claimed: claimed, requests: requestsOf(spec)}
	i := slices.IndexFunc(w.PodSets, added.hasSameNeeds)
	if i < 0 {
		i, w.PodSets = len(w.PodSets), append(w.PodSets, added)
	}
	w.PodSets[i].addPods(count)
	return i
}

func (s *PodSet) hasSameNeeds(other PodSet) bool {
	a, b := s.Spec, other.Spec
	return maps.Equal(s.requests, other.requests) && maps.Equal(s.Claimed, other.Claimed) &&
		maps.Equal(a.NodeSelector, b.NodeSelector) &&
		reflect.DeepEqual(a.Affinity, b.Affinity) && reflect.DeepEqual(a.Tolerations, b.Tolerations)
}

func requestsOf(spec *corev1.PodSpec) resources.Amounts {
	return resources.From(resourcehelper.PodRequests(&corev1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}))
}

// UsageOf is how a queue is charged for a pod that it has let in.
func UsageOf(spec *corev1.PodSpec) queues.PodUsage {
	requests := requestsOf(spec)
	requests[corev1.ResourcePods] = 1
	return queues.PodUsage{Requests: requests, NodeSelector: spec.NodeSelector}
}

// Decision is what becomes of one workload.
type Decision struct {
	// Queue is nil if the workload waits.
	Queue *queues.Queue
	// Flavors follows the pod sets. Each has the flavor of every resource that is charged.
	Flavors []map[corev1.ResourceName]*queues.Flavor
	// Why says why it waits.
	Why string
	// MissingQuotas holds some of the causes, if it waits for quota.
	MissingQuotas []MissingQuota
}

// MissingQuota keeps every workload waiting that has it too, for as long as no quota is freed.
type MissingQuota struct {
	Queue *queues.Queue
	// The rest is empty for a StrictFIFO queue, in which none passes one that waits. Otherwise none of
	// the flavors that suit the workload has the amount.
	Flavors  string
	Resource corev1.ResourceName
	Amount   int64
}
