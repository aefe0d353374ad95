package queues

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// The labels and the gate by which a pod or a job is in one of Kueue's queues.
const (
	QueueLabel        = "kueue.x-k8s.io/queue-name"
	LocalQueueLabel   = "kueue.x-k8s.io/local-queue-name"
	ClusterQueueLabel = "kueue.x-k8s.io/cluster-queue-name"
	// PodSetLabel is on each pod that Kueue has admitted.
	PodSetLabel = "kueue.x-k8s.io/podset"
	// KueueGate holds a pod back until Kueue admits it.
	KueueGate = "kueue.x-k8s.io/admission"
)

// What a pod says to Volcano.
const (
	VolcanoScheduler          = "volcano"
	VolcanoPodGroupAnnotation = "scheduling.k8s.io/group-name"
	VolcanoQueueAnnotation    = "scheduling.volcano.sh/queue-name"
	// VolcanoJobQueue is both a label and an annotation on the pods of a Volcano Job.
	VolcanoJobQueue = "volcano.sh/queue-name"
)

// DefaultQueue takes what names no queue, in Kueue and in Volcano.
const DefaultQueue = "default"

// Submission is the names by which a pod is submitted to queues.
type Submission struct {
	ClusterQueue, LocalQueue string
	// Unnamed is set if Kueue has admitted it without saying where, as it did before version 0.17.
	Unnamed      bool
	Volcano, KAI Membership

	// kaiFraction is in thousandths of a GPU.
	kaiFraction int64
}

// Membership is what a pod tells a gang scheduler. The queue of the PodGroup counts before its own.
type Membership struct{ PodGroup, Queue string }

// SubmissionOf is the zero value for a pod that no queue covers.
func SubmissionOf(pod *corev1.Pod) Submission {
	s := Submission{
		ClusterQueue: pod.Labels[ClusterQueueLabel],
		LocalQueue:   cmp.Or(pod.Labels[LocalQueueLabel], pod.Labels[QueueLabel]),
		Volcano: Membership{
			PodGroup: pod.Annotations[VolcanoPodGroupAnnotation],
			Queue: cmp.Or(
				pod.Annotations[VolcanoQueueAnnotation], pod.Annotations[VolcanoJobQueue], pod.Labels[VolcanoJobQueue]),
		},
		KAI: Membership{PodGroup: pod.Annotations[KAIPodGroupAnnotation], Queue: pod.Labels[KAIQueueLabel]},
	}
	if s.Volcano == (Membership{}) && pod.Spec.SchedulerName == VolcanoScheduler {
		s.Volcano.Queue = DefaultQueue
	}
	if s.KAI == (Membership{}) && pod.Spec.SchedulerName == KAIScheduler {
		s.KAI.Queue = KAIDefaultQueue
	}
	if s.KAI != (Membership{}) {
		s.kaiFraction = kaiFractionOf(pod.Annotations)
	}
	s.Unnamed = s.ClusterQueue+s.LocalQueue == "" && pod.Labels[PodSetLabel] != ""
	return s
}

// AwaitsKueue reports whether a pod exists, but is yet to be admitted.
func AwaitsKueue(pod *corev1.PodSpec) bool {
	return slices.Contains(pod.SchedulingGates, corev1.PodSchedulingGate{Name: KueueGate})
}

// Scheduler is a gang scheduler that has queues. Unlike Kueue, it lets pods exist and keeps them off the nodes.
type Scheduler struct {
	// QueueKind and PodGroupKind are those of its Names in a Set.
	QueueKind, PodGroupKind string
	DefaultQueue            string

	// queueField and podGroupField are where a pod names each, for messages.
	queueField, podGroupField string
}

// The gang schedulers.
var (
	Volcano = Scheduler{
		QueueKind: VolcanoQueue, PodGroupKind: "PodGroup", DefaultQueue: DefaultQueue,
		queueField:    "metadata.annotations[" + VolcanoQueueAnnotation + "]",
		podGroupField: "metadata.annotations[" + VolcanoPodGroupAnnotation + "]",
	}
	KAI = Scheduler{
		QueueKind: KAIQueue, PodGroupKind: "KAIPodGroup", DefaultQueue: KAIDefaultQueue,
		queueField:    "metadata.labels[" + KAIQueueLabel + "]",
		podGroupField: "metadata.annotations[" + KAIPodGroupAnnotation + "]",
	}
)

// Covering lists the queues that cover a pod.
func (s *Set) Covering(namespace string, by Submission) (covering []*Queue) {
	kueue := cmp.Or(s.Get(Name{ClusterQueue, "", by.ClusterQueue}), s.Get(Name{LocalQueue, namespace, by.LocalQueue}))
	all := [...]*Queue{kueue, s.queueIn(&Volcano, namespace, by.Volcano), s.queueIn(&KAI, namespace, by.KAI)}
	for _, q := range all {
		if q != nil {
			covering = append(covering, q)
		}
	}
	return covering
}

func (s *Set) queueIn(scheduler *Scheduler, namespace string, m Membership) *Queue {
	if m == (Membership{}) {
		return nil
	}
	ofPodGroup := s.Get(Name{scheduler.PodGroupKind, namespace, m.PodGroup})
	return cmp.Or(ofPodGroup, s.Get(Name{scheduler.QueueKind, "", m.Queue}))
}

// WhyUnqueued is empty unless a pod names a queue that is missing, or that takes no pods. That is fatal with
// a gang scheduler, which never binds such a pod. One that Kueue has admitted runs anyway.
func (s *Set) WhyUnqueued(namespace string, by Submission) (why string, isFatal bool) {
	if s == nil {
		return "", false
	}
	if why, isFatal := s.whyUnqueuedIn(&Volcano, namespace, by.Volcano); why != "" {
		return why, isFatal
	}
	if why, isFatal := s.whyUnqueuedIn(&KAI, namespace, by.KAI); why != "" {
		return why, isFatal
	}
	if s.kinds.Has(ClusterQueue) && by.ClusterQueue != "" && s.Get(Name{ClusterQueue, "", by.ClusterQueue}) == nil {
		const format = "metadata.labels[%s]: ClusterQueue %q does not exist"
		return fmt.Sprintf(format, ClusterQueueLabel, by.ClusterQueue), false
	}
	return "", false
}

func (s *Set) whyUnqueuedIn(scheduler *Scheduler, namespace string, m Membership) (why string, isFatal bool) {
	if m == (Membership{}) || !s.kinds.Has(scheduler.QueueKind) {
		return "", false
	}
	if q := s.queueIn(scheduler, namespace, m); q != nil {
		return q.Closed, q.Closed != ""
	}
	_, hasPodGroup := s.byName[Name{scheduler.PodGroupKind, namespace, m.PodGroup}]
	switch {
	case hasPodGroup:
		return fmt.Sprintf("spec.queue of PodGroup %s names a Queue that does not exist", m.PodGroup), true
	case m.Queue != "" && m.Queue != scheduler.DefaultQueue:
		return fmt.Sprintf("%s: Queue %q does not exist", scheduler.queueField, m.Queue), true
	case m.Queue == KAIDefaultQueue && m.PodGroup == "":
		// KAI's chart creates this queue, and files may leave it out. Volcano always has its default one.
		return fmt.Sprintf("%s: Queue %q is not known, so no Queue is charged", scheduler.queueField, m.Queue), false
	case m.PodGroup != "":
		const format = "%s: PodGroup %q is not known, so no Queue is charged"
		return fmt.Sprintf(format, scheduler.podGroupField, m.PodGroup), false
	}
	return "", false
}

// Gang is a PodGroup whose scheduler binds none of its pods until it can bind MinMember of them.
type Gang struct {
	Name string
	// Succeeded counts its pods that have, which count towards MinMember too.
	MinMember, Succeeded int
}

// AddGang makes a PodGroup a gang.
func (s *Set) AddGang(podGroup Name, gang *Gang) {
	if s.gangs == nil {
		s.gangs = map[Name]*Gang{}
	}
	s.gangs[podGroup] = gang
}

// HasGangs reports whether any PodGroup is a gang.
func (s *Set) HasGangs() bool { return s != nil && len(s.gangs) > 0 }

// GangOf returns nil for a pod that is in no gang.
func (s *Set) GangOf(namespace string, by Submission) *Gang {
	if !s.HasGangs() {
		return nil
	}
	return cmp.Or(
		s.gangs[Name{Volcano.PodGroupKind, namespace, by.Volcano.PodGroup}],
		s.gangs[Name{KAI.PodGroupKind, namespace, by.KAI.PodGroup}])
}
