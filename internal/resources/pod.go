package resources

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// ContainersOnly returns a pod as a quota sees it that knows of neither sidecars nor overhead. To such a
// quota a sidecar is an ordinary init container. It returns the pod itself if that changes nothing.
func ContainersOnly(pod *corev1.Pod) *corev1.Pod {
	isSidecar := func(c corev1.Container) bool { return c.RestartPolicy != nil }
	if len(pod.Spec.Overhead) == 0 && !slices.ContainsFunc(pod.Spec.InitContainers, isSidecar) {
		return pod
	}
	stripped := *pod
	stripped.Spec.Overhead, stripped.Spec.InitContainers = nil, slices.Clone(pod.Spec.InitContainers)
	for i := range stripped.Spec.InitContainers {
		stripped.Spec.InitContainers[i].RestartPolicy = nil
	}
	return &stripped
}

// CPUAndMemory takes quantities that are written in the code.
func CPUAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	}
}

// Subtract returns what is left of a list, and changes neither.
func Subtract(list, taken corev1.ResourceList) corev1.ResourceList {
	rest := list.DeepCopy()
	for name, size := range taken {
		left := rest[name]
		left.Sub(size)
		rest[name] = left
	}
	return rest
}
