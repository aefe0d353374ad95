package autoscaler

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

const (
	// localVolumesAnnotation names those of a pod's local volumes that it can do without.
	localVolumesAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	// daemonSetPodAnnotation marks a pod of another controller that runs one on each node.
	daemonSetPodAnnotation = "cluster-autoscaler.kubernetes.io/daemonset-pod"
)

// replicatingKinds are the controllers that are trusted to create an evicted pod again.
var replicatingKinds = []string{"ReplicaSet", "ReplicationController", "StatefulSet", "Job"}

// needsAnotherNode reports whether a pod would have to be rescheduled if its node were removed.
func (s *Settings) needsAnotherNode(pod *corev1.Pod) bool {
	return !isDaemon(pod) && pod.DeletionTimestamp == nil && !s.awaitsCompletion(pod)
}

func isDaemon(pod *corev1.Pod) bool {
	return pods.IsDaemon(pod) || pod.Annotations[daemonSetPodAnnotation] == "true"
}

// awaitsCompletion reports whether a pod lets its node count as unneeded, but keeps it until the pod has ended.
func (s *Settings) awaitsCompletion(pod *corev1.Pod) bool {
	return pod.Annotations[workload.SafeToEvictAnnotation] == workload.OnCompletion && !isDaemon(pod)
}

// KeepsNode reports whether a pod keeps its node from being removed for as long as it runs. The order of the rules is
// cluster-autoscaler's. A pod of kube-system keeps its node only while it is new, which this leaves out.
func (s *Settings) KeepsNode(pod *corev1.Pod) bool {
	safeToEvict := pod.Annotations[workload.SafeToEvictAnnotation]
	controller := metav1.GetControllerOfNoCopy(pod)
	switch {
	case safeToEvict == "true", !s.needsAnotherNode(pod):
		return false
	case controller == nil, s.KeepsCustomControllerPods && !slices.Contains(replicatingKinds, controller.Kind):
		return true
	case s.KeepsSystemPods && pod.Namespace == metav1.NamespaceSystem:
		return false
	}
	return safeToEvict == "false" || (s.KeepsLocalStorage && hasLocalData(pod))
}

// hasLocalData reports whether a pod has a volume on its node's disk that it cannot do without.
func hasLocalData(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		isLocal := v.HostPath != nil || (v.EmptyDir != nil && v.EmptyDir.Medium != corev1.StorageMediumMemory)
		return isLocal && !slices.Contains(strings.Split(pod.Annotations[localVolumesAnnotation], ","), v.Name)
	})
}

// isNewSystemPod reports whether a pod keeps its node because it is in kube-system, and has not run for long.
func (s *scan) isNewSystemPod(pod *corev1.Pod) bool {
	return s.settings.KeepsSystemPods && pod.Namespace == metav1.NamespaceSystem &&
		pod.Annotations[workload.SafeToEvictAnnotation] != "true" && s.settings.needsAnotherNode(pod) &&
		s.now.Sub(pod.CreationTimestamp.Time) <= s.settings.SystemPodTime
}

// blocksNow reports whether a pod prevents the removal of its node in this scan.
func (s *scan) blocksNow(pod *corev1.Pod) bool {
	return s.settings.KeepsNode(pod) || s.isNewSystemPod(pod)
}
