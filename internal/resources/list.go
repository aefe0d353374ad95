package resources

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// CPUAndMemory returns a list of those two resources. It panics on a bad quantity, so pass only constants.
func CPUAndMemory(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	}
}

// Subtract returns list minus taken, which may be negative. It changes neither.
func Subtract(list, taken corev1.ResourceList) corev1.ResourceList {
	rest := list.DeepCopy()
	for name, size := range taken {
		left := rest[name]
		left.Sub(size)
		rest[name] = left
	}
	return rest
}
