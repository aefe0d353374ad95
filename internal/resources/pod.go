package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// ContainersOnly returns a shallow copy of a pod without its overhead, and with its sidecars as ordinary init
// containers. That is how a quota that knows of neither sees the pod. It returns the pod itself if it has neither.
func ContainersOnly(pod *corev1.Pod) *corev1.Pod {
	isSidecar := func(c corev1.Container) bool { return c.RestartPolicy != nil }
	if len(pod.Spec.Overhead) == 0 && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar) {
		return pod
	}
	stripped := *pod
	stripped.Spec.Overhead = nil
	stripped.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	for i := range stripped.Spec.InitContainers {
		stripped.Spec.InitContainers[i].RestartPolicy = nil
	}
	return &stripped
}
