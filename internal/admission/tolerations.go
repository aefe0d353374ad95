package admission

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/nodegroup"
)

// tolerateExtendedResources lets a pod tolerate the taint that is named after each extended resource it requests.
func tolerateExtendedResources(pod *corev1.PodSpec) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, name := range slices.Sorted(maps.Keys(c.Resources.Requests)) {
			if corehelper.IsExtendedResourceName(name) {
				addToleration(pod, corev1.Toleration{
					Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
				})
			}
		}
	}
}

// TolerateTenant lets a pod onto the nodes of a tenant's dedicated groups, as a platform's webhook would.
func TolerateTenant(pod *corev1.PodSpec, tenant nodegroup.Tenant) {
	addToleration(pod, corev1.Toleration{
		Key:      nodegroup.TenantLabel,
		Operator: corev1.TolerationOpEqual,
		Value:    tenant.Name(),
		Effect:   corev1.TaintEffectNoSchedule,
	})
}

// addToleration never writes into the pod's present slice, which its template may share.
func addToleration(pod *corev1.PodSpec, toleration corev1.Toleration) {
	if !slices.Contains(pod.Tolerations, toleration) {
		pod.Tolerations = append(slices.Clip(pod.Tolerations), toleration)
	}
}
