package plan

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// admission changes a pod as the API server would on its way in.
type admission struct {
	limitRanges  map[string][]corev1.LimitRangeItem
	priorities   map[string]int32
	defaultClass string
}

func newAdmission() *admission {
	return &admission{
		limitRanges: map[string][]corev1.LimitRangeItem{},
		priorities: map[string]int32{
			scheduling.SystemClusterCritical: scheduling.SystemCriticalPriority,
			scheduling.SystemNodeCritical:    scheduling.SystemCriticalPriority + 1000,
		},
	}
}

func (a *admission) addLimitRange(limits *corev1.LimitRange) {
	coredefaults.SetObjectDefaults_LimitRange(limits)
	for _, item := range limits.Spec.Limits {
		if item.Type == corev1.LimitTypeContainer {
			a.limitRanges[limits.Namespace] = append(a.limitRanges[limits.Namespace], item)
		}
	}
}

func (a *admission) addPriorityClass(class *schedulingv1.PriorityClass) {
	a.priorities[class.Name] = class.Value
	if class.GlobalDefault && (a.defaultClass == "" || class.Value < a.priorities[a.defaultClass]) {
		a.defaultClass = class.Name
	}
}

// applyLimitRanges first lets each request default to its limit, as the API server does.
func (a *admission) applyLimitRanges(pod *corev1.Pod) {
	coredefaults.SetObjectDefaults_Pod(pod)
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			resources := &containers[i].Resources
			for _, item := range a.limitRanges[pod.Namespace] {
				resources.Limits = withDefaults(resources.Limits, item.Default)
				resources.Requests = withDefaults(resources.Requests, item.DefaultRequest)
			}
		}
	}
}

// checkLimitRanges refuses a container that is outside a LimitRange's bounds.
func (a *admission) checkLimitRanges(pod *corev1.Pod) error {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, item := range a.limitRanges[pod.Namespace] {
			for name, most := range item.Max {
				if request, limit := c.Resources.Requests[name], c.Resources.Limits[name]; request.Cmp(most) > 0 || limit.Cmp(most) > 0 {
					return fmt.Errorf("container %s asks for more %s than a LimitRange's max of %s", c.Name, name, &most)
				}
			}
			for name, least := range item.Min {
				if request := c.Resources.Requests[name]; request.Cmp(least) < 0 {
					return fmt.Errorf("container %s asks for less %s than a LimitRange's min of %s", c.Name, name, &least)
				}
			}
		}
	}
	return nil
}

func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, list)
	return merged
}

func (a *admission) applyPriority(pod *corev1.Pod) error {
	spec := &pod.Spec
	if spec.Priority != nil {
		return nil
	}
	if spec.PriorityClassName == "" {
		spec.PriorityClassName = a.defaultClass
	}
	priority, known := a.priorities[spec.PriorityClassName]
	spec.Priority = &priority
	if !known && spec.PriorityClassName != "" {
		return fmt.Errorf("the files have no PriorityClass %s, so its priority is taken as 0", spec.PriorityClassName)
	}
	return nil
}

// defaultClaims gives the default storage class to claims that name none.
func defaultClaims(claims []*corev1.PersistentVolumeClaim, classes []*storagev1.StorageClass) {
	for _, class := range classes {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] != "true" {
			continue
		}
		for _, claim := range claims {
			if claim.Spec.StorageClassName == nil {
				claim.Spec.StorageClassName = &class.Name
			}
		}
	}
}
