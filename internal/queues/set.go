package queues

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The labels and annotations by which a pod or a job names its queue.
const (
	QueueLabel        = "kueue.x-k8s.io/queue-name"
	LocalQueueLabel   = "kueue.x-k8s.io/local-queue-name"
	ClusterQueueLabel = "kueue.x-k8s.io/cluster-queue-name"
	// PodSetLabel is on each pod that Kueue has admitted.
	PodSetLabel = "kueue.x-k8s.io/podset"
	// KueueGate holds a pod back until Kueue admits it.
	KueueGate = "kueue.x-k8s.io/admission"

	podGroupAnnotation     = "scheduling.k8s.io/group-name"
	volcanoQueueAnnotation = "scheduling.volcano.sh/queue-name"
	volcanoJobQueue        = "volcano.sh/queue-name"
)

// The kinds of object that lead a namespace's pods to a queue.
const (
	LocalQueue = "LocalQueue"
	PodGroup   = "PodGroup"
)

// DefaultQueue takes what names no queue, in Kueue and in Volcano.
const DefaultQueue = "default"

// Submission is the names by which a pod is submitted to queues.
type Submission struct {
	ClusterQueue, LocalQueue string
	PodGroup, VolcanoQueue   string
	// Unnamed is set if Kueue has admitted it without saying where, as it did before version 0.17.
	Unnamed bool
}

// SubmissionOf is the zero value for a pod that no queue covers.
func SubmissionOf(pod *corev1.Pod) Submission {
	s := Submission{
		ClusterQueue: pod.Labels[ClusterQueueLabel],
		LocalQueue:   cmp.Or(pod.Labels[LocalQueueLabel], pod.Labels[QueueLabel]),
		PodGroup:     pod.Annotations[podGroupAnnotation],
		VolcanoQueue: cmp.Or(
			pod.Annotations[volcanoQueueAnnotation], pod.Annotations[volcanoJobQueue], pod.Labels[volcanoJobQueue]),
	}
	if s.VolcanoQueue+s.PodGroup == "" && pod.Spec.SchedulerName == "volcano" {
		s.VolcanoQueue = DefaultQueue
	}
	s.Unnamed = s.ClusterQueue+s.LocalQueue == "" && pod.Labels[PodSetLabel] != ""
	return s
}

// AwaitsKueue reports whether a pod exists, but is yet to be admitted.
func AwaitsKueue(pod *corev1.PodSpec) bool {
	return slices.Contains(pod.SchedulingGates, corev1.PodSchedulingGate{Name: KueueGate})
}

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
}

// Add adds a queue under its own name.
func (s *Set) Add(q *Queue) {
	s.Queues = append(s.Queues, q)
	if !s.kinds.Has(q.Object.Kind) {
		s.kinds = s.kinds.Union(sets.New(q.Object.Kind))
	}
	s.Route(Name{Kind: q.Object.Kind, Name: q.Object.Name}, q)
}

// Route makes one more name lead to a queue or, with nil, to one that does not exist.
func (s *Set) Route(name Name, to *Queue) {
	if s.byName == nil {
		s.byName = map[Name]*Queue{}
	}
	s.byName[name] = to
}

// Split divides the queues and their routes among some sets. partOf must keep each tree whole.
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

// Of lists the queues that cover a pod.
func (s *Set) Of(namespace string, by Submission) (covering []*Queue) {
	kueue := cmp.Or(s.Get(Name{ClusterQueue, "", by.ClusterQueue}), s.Get(Name{LocalQueue, namespace, by.LocalQueue}))
	volcano := cmp.Or(s.Get(Name{PodGroup, namespace, by.PodGroup}), s.Get(Name{VolcanoQueue, "", by.VolcanoQueue}))
	return slices.DeleteFunc([]*Queue{kueue, volcano}, func(q *Queue) bool { return q == nil })
}

// WhyMissing is empty unless a pod names a queue that is not among those of its kind. That is
// fatal in Volcano, which never schedules such a pod. One that Kueue has admitted runs anyway.
func (s *Set) WhyMissing(namespace string, by Submission) (why string, isFatal bool) {
	if s == nil {
		return "", false
	}
	lacksQueue := s.kinds.Has(VolcanoQueue) && !slices.ContainsFunc(s.Of(namespace, by), (*Queue).isVolcanos)
	_, hasPodGroup := s.byName[Name{PodGroup, namespace, by.PodGroup}]
	switch {
	case lacksQueue && hasPodGroup:
		return fmt.Sprintf("spec.queue of PodGroup %s names a Queue that does not exist", by.PodGroup), true
	case lacksQueue && by.VolcanoQueue != "" && by.VolcanoQueue != DefaultQueue:
		const format = "metadata.annotations[%s]: Queue %q does not exist"
		return fmt.Sprintf(format, volcanoQueueAnnotation, by.VolcanoQueue), true
	case lacksQueue && by.PodGroup != "":
		const format = "metadata.annotations[%s]: PodGroup %q is not known, so no Queue is charged"
		return fmt.Sprintf(format, podGroupAnnotation, by.PodGroup), false
	case s.kinds.Has(ClusterQueue) && by.ClusterQueue != "" && s.Get(Name{ClusterQueue, "", by.ClusterQueue}) == nil:
		const format = "metadata.labels[%s]: ClusterQueue %q does not exist"
		return fmt.Sprintf(format, ClusterQueueLabel, by.ClusterQueue), false
	}
	return "", false
}

func (q *Queue) isVolcanos() bool { return q.Object.Kind == VolcanoQueue }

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
		was := before.Get(Name{Kind: q.Object.Kind, Name: q.Object.Name})
		if was == nil || (q.Err != nil && was.Err == nil) {
			return q.Err != nil || len(q.Limits) > 0
		}
		return slices.ContainsFunc(q.Slots(), func(slot Slot) bool { return q.Most(slot) < was.Most(slot) })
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
