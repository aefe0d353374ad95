package offline

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/quotaguard"
)

// admittedPod is a pod that Kueue has admitted already, and that so uses a part of its queue's quota.
type admittedPod struct {
	namespace, node string
	submission      queues.Submission
	claims          []dra.Ref
	usage           queues.PodUsage
}

// appendIfAdmitted adds a pod to a list if its labels name one of Kueue's queues.
func appendIfAdmitted(list []admittedPod, pod *corev1.Pod) []admittedPod {
	submission := queues.SubmissionOf(pod)
	if submission.ClusterQueue == "" && submission.LocalQueue == "" {
		return list
	}
	return append(list, admittedPod{
		namespace: pod.Namespace, node: pod.Spec.NodeName,
		submission: submission, claims: dra.RefsOf(pod), usage: kueue.UsageOf(&pod.Spec),
	})
}

// queuedReplicas is pods that Kueue does not admit.
type queuedReplicas struct {
	replicas
	decision *kueue.Decision
}

// admitToQueues runs Kueue's admission once, on top of the pods that it has admitted before. It returns the pods
// that start, including those in no queue, and the pods that wait. Without any queue, Kueue's labels mean nothing.
func admitToQueues(
	s *quotaguard.Snapshot, objects *kueue.Objects, admittedBefore []admittedPod, proposed []replicas,
) (started []replicas, queued []queuedReplicas) {
	hasKueue := len(objects.ClusterQueues)+len(objects.LocalQueues) > 0
	scheduler := kueue.NewAdmission(objects, s.Queues, s.Namespaces, s.Devices)

	var members []kueue.Member
	var submitted []replicas
	for _, pods := range proposed {
		sub := pods.submission
		if !hasKueue || sub == nil || scheduler.LocalQueueOf(pods.pod.Namespace, sub.meta.Labels) == "" {
			if sub == nil || !sub.suspended {
				started = append(started, pods)
			}
			continue
		}
		sub.meta.CreationTimestamp = pods.pod.CreationTimestamp
		for _, unit := range pods.admissionUnits() {
			members = append(members, kueue.Member{Meta: &sub.meta, Spec: &unit.pod.Spec, Count: unit.count})
			submitted = append(submitted, unit)
		}
	}
	if len(members) == 0 {
		return started, nil
	}
	for i, outcome := range scheduler.Decide(queueUsage(s, scheduler, admittedBefore), members) {
		pods := submitted[i]
		if outcome.Queue == nil {
			queued = append(queued, queuedReplicas{pods, outcome.Decision})
			continue
		}
		pods.pod = pods.pod.DeepCopy()
		outcome.ApplyTo(&pods.pod.ObjectMeta, &pods.pod.Spec)
		markUnschedulable(pods.pod)
		started = append(started, pods)
	}
	return started, queued
}

// admissionUnits splits pods into the sets that Kueue admits together: all of them, or each by itself.
func (r replicas) admissionUnits() (units []replicas) {
	if !r.submission.oneByOne && r.count > 0 {
		return []replicas{r}
	}
	for i := range r.count {
		unit := r
		unit.first, unit.count = i, 1
		units = append(units, unit)
	}
	return units
}

// queueUsage adds up what admitted pods use of their queues. A pod's node tells which flavor it has.
func queueUsage(s *quotaguard.Snapshot, scheduler *kueue.Admission, admitted []admittedPod) queues.Usage {
	nodeLabels := make(map[string]labels.Set, len(s.Nodes))
	for _, node := range s.Nodes {
		nodeLabels[node.Name] = node.Labels
	}
	usage := queues.Usage{}
	for _, pod := range admitted {
		pod.usage.NodeLabels = nodeLabels[pod.node]
		pod.usage.Requests.Add(scheduler.Claimed(pod.namespace, pod.claims), 1)
		for _, q := range s.Queues.Covering(pod.namespace, pod.submission) {
			usage.Charge(q, pod.usage)
		}
	}
	return usage
}
