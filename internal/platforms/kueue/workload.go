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

// Workload is a set of pods that are admitted together, or not at all.
type Workload struct {
	Namespace, LocalQueue string
	Priority              int32
	Created               time.Time
	PodSets               []PodSet
}

// PodSet is the pods of a workload that have the same needs. They are assigned the same flavors.
type PodSet struct {
	// Spec is the pods' spec, with all defaults applied, including those of LimitRanges.
	Spec  *corev1.PodSpec
	Count int
	// Claimed is what each pod's resource claims are charged.
	Claimed resources.Amounts

	// requests holds one pod's requests. total holds all that the set asks of a queue: the requests and claims of every
	// pod, and the number of pods.
	requests, total resources.Amounts
}

// addPods raises the set's Count, and recomputes its total.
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
		i = len(w.PodSets)
		w.PodSets = append(w.PodSets, added)
	}
	w.PodSets[i].addPods(count)
	return i
}

// hasSameNeeds reports whether two sets are equal in all that affects flavor assignment.
func (s *PodSet) hasSameNeeds(other PodSet) bool {
	a, b := s.Spec, other.Spec
	return maps.Equal(s.requests, other.requests) && maps.Equal(s.Claimed, other.Claimed) &&
		maps.Equal(a.NodeSelector, b.NodeSelector) &&
		reflect.DeepEqual(a.Affinity, b.Affinity) && reflect.DeepEqual(a.Tolerations, b.Tolerations)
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
