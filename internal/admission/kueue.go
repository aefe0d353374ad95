package admission

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// ForKueue returns a workload's pod template as Kueue judges it, before any pod exists. Kueue repeats a part of the
// admission chain in an order of its own: a LimitRange's default request comes before a container's limit. It adds no
// toleration and no node selector. The result names a PriorityClass only if the template does.
func (c *Chain) ForKueue(namespace string, template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	judged := template.DeepCopy()
	pod := &judged.Spec
	if class := c.runtimeClasses[ptr.Deref(pod.RuntimeClassName, "")]; class != nil && class.Overhead != nil &&
		pod.Overhead == nil {
		pod.Overhead = class.Overhead.PodFixed
	}
	c.SetPriority(pod)
	pod.PriorityClassName = template.Spec.PriorityClassName
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			size := &containers[i].Resources
			for _, limitRange := range c.limitRanges[namespace] {
				for _, item := range limitRange.Spec.Limits {
					if item.Type == corev1.LimitTypeContainer {
						size.Requests = withDefaults(size.Requests, item.DefaultRequest)
					}
				}
			}
			size.Requests = withDefaults(size.Requests, size.Limits)
		}
	}
	if size := pod.Resources; size != nil {
		size.Requests = withDefaults(size.Requests, size.Limits)
	}
	return judged
}

// withDefaults returns a list with the defaults for the resources that it lacks.
func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, list)
	return merged
}
