package placement

import (
	"cmp"
	"slices"

	"github.com/quotamark/quotamark/internal/resources"
)

// PodSet is the pods on one node, with their total requests. It is immutable, so callers can reuse it for as long as
// the node's pods stay the same. A nil PodSet is empty.
type PodSet struct {
	all []*Pod
	// labels holds the labels of each pod in all, at the same index, so that indexing a cluster need not read each Pod.
	labels  []podLabels
	daemons []*Pod
	// withAntiAffinity holds the pods that have required anti-affinity.
	withAntiAffinity []*Pod
	requests         resources.Packed
	// scoringRequests is the sum of the requests that kube-scheduler's scoring uses.
	scoringRequests cpuMemory
}

var noPods = &PodSet{}

func (s *PodSet) orEmpty() *PodSet { return cmp.Or(s, noPods) }

// All lists the pods in the order in which they were added.
func (s *PodSet) All() []*Pod { return s.orEmpty().all }

// Requests returns the sum of the pods' requests. The caller must not change it.
func (s *PodSet) Requests() *resources.Packed { return &s.orEmpty().requests }

// HasOnlyDaemons reports whether all the pods are daemons, so that cluster-autoscaler would call the node empty.
func (s *PodSet) HasOnlyDaemons() bool { return len(s.All()) == len(s.orEmpty().daemons) }

// With returns a set that also has the given pods.
func (s *PodSet) With(pods ...*Pod) *PodSet {
	if len(pods) == 0 {
		return s
	}
	s = s.orEmpty()
	next := &PodSet{
		all:              slices.Concat(s.all, pods),
		labels:           append(make([]podLabels, 0, len(s.all)+len(pods)), s.labels...),
		daemons:          slices.Clip(s.daemons),
		withAntiAffinity: slices.Clip(s.withAntiAffinity),
		scoringRequests:  s.scoringRequests,
		requests:         s.requests,
	}
	for _, pod := range pods {
		next.labels = append(next.labels, labelsOf(pod))
		next.requests = next.requests.Plus(&pod.Spec.packedRequests)
		next.scoringRequests = next.scoringRequests.plus(pod.Spec.scoringRequests)
		if pod.IsDaemon() {
			next.daemons = append(next.daemons, pod)
		}
		if pod.Spec.hasAntiAffinity {
			next.withAntiAffinity = append(next.withAntiAffinity, pod)
		}
	}
	return next
}

// Without returns a set that lacks the given pods, each of which must be in s. If a total had saturated, the totals are
// added up again.
func (s *PodSet) Without(pods ...*Pod) *PodSet {
	if len(pods) == 0 {
		return s
	}
	rest := func(list []*Pod) []*Pod {
		return slices.DeleteFunc(slices.Clone(list), func(pod *Pod) bool { return slices.Contains(pods, pod) })
	}
	next := &PodSet{
		all:              rest(s.all),
		daemons:          rest(s.daemons),
		withAntiAffinity: rest(s.withAntiAffinity),
		requests:         s.requests,
	}
	next.labels = make([]podLabels, 0, len(next.all))
	for i, pod := range s.all {
		if !slices.Contains(pods, pod) {
			next.labels = append(next.labels, s.labels[i])
			next.scoringRequests = next.scoringRequests.plus(pod.Spec.scoringRequests)
		}
	}
	for _, pod := range pods {
		requests, exact := next.requests.Minus(&pod.Spec.packedRequests)
		if !exact {
			return noPods.With(next.all...)
		}
		next.requests = requests
	}
	return next
}
