package queues

import (
	"cmp"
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

// Volcano's scheduler name, and the labels and annotations that it reads on a pod.
const (
	VolcanoScheduler          = "volcano"
	VolcanoPodGroupAnnotation = "scheduling.k8s.io/group-name"
	VolcanoQueueAnnotation    = "scheduling.volcano.sh/queue-name"
	// VolcanoJobQueue is both a label and an annotation on the pods of a Volcano Job.
	VolcanoJobQueue = "volcano.sh/queue-name"
)

// DefaultQueue is the queue of a workload that names none, in Kueue (a LocalQueue) and in Volcano.
const DefaultQueue = "default"

// Submission holds the names by which a pod is submitted to the queues of Kueue, Volcano and KAI.
type Submission struct {
	ClusterQueue, LocalQueue string
	// HasUnknownQueue is set if Kueue has admitted the pod without labelling it with its queue, as before version 0.17.
	HasUnknownQueue bool
	Volcano, KAI    Membership

	// kaiFraction is the part of a GPU that the pod's annotations ask KAI for, in thousandths.
	kaiFraction int64
}

// Membership is the PodGroup and the queue that a pod names for a gang scheduler. The PodGroup's queue takes precedence
// over the pod's own.
type Membership struct{ PodGroup, Queue string }

// SubmissionOf reads the queues that a pod is submitted to from its labels, annotations and scheduler name. It returns
// the zero value for a pod that is submitted to none.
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
	s.HasUnknownQueue = s.ClusterQueue == "" && s.LocalQueue == "" && pod.Labels[PodSetLabel] != ""
	return s
}

// AwaitsKueue reports whether a pod still has Kueue's scheduling gate, and so is yet to be admitted.
func AwaitsKueue(pod *corev1.PodSpec) bool {
	return slices.Contains(pod.SchedulingGates, corev1.PodSchedulingGate{Name: KueueGate})
}

// Scheduler is a gang scheduler that has queues. Unlike Kueue, it lets pods exist and keeps them off the nodes.
type Scheduler struct {
	// QueueKind and PodGroupKind are the kinds under which a Set holds its queues and its PodGroups.
	QueueKind, PodGroupKind string
	// DefaultQueue is the queue of a pod that names none.
	DefaultQueue string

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
