package podadmission

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"
)

// AddRuntimeClass makes a class known.
func (a *Admission) AddRuntimeClass(class *nodev1.RuntimeClass) { a.runtimeClasses[class.Name] = class }

// ApplyRuntimeClass gives a pod its class's overhead, selector and tolerations. It fails if the class is not known.
func (a *Admission) ApplyRuntimeClass(pod *corev1.PodSpec) error {
	name := ptr.Deref(pod.RuntimeClassName, "")
	class := a.runtimeClasses[name]
	switch {
	case name == "" || pod.Overhead != nil:
		return nil
	case class == nil:
		return fmt.Errorf("the files have no RuntimeClass %s, so its overhead is taken as 0", name)
	}
	if class.Overhead != nil {
		pod.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling != nil {
		pod.NodeSelector = labels.Merge(class.Scheduling.NodeSelector, pod.NodeSelector)
		pod.Tolerations = slices.Concat(pod.Tolerations, class.Scheduling.Tolerations)
	}
	return nil
}

// TolerateExtendedResources plays the ExtendedResourceToleration plugin, on a pod that has had its defaults.
func TolerateExtendedResources(pod *corev1.PodSpec) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
			toleration := corev1.Toleration{
				Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
			}
			if corehelper.IsExtendedResourceName(name) && !slices.Contains(pod.Tolerations, toleration) {
				pod.Tolerations = append(slices.Clip(pod.Tolerations), toleration)
			}
		}
	}
}
