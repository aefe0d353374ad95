package placement

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// trim returns a pod with only the fields that placement and quota admission read, so that replicas become equal. A
// bound pod loses its node rules, and keeps the status of a resize. The result shares memory with the pod.
func trim(pod *corev1.Pod) corev1.Pod {
	spec := &pod.Spec
	trimmed := corev1.Pod{Spec: corev1.PodSpec{
		Containers:            trimContainers(spec.Containers),
		InitContainers:        trimContainers(spec.InitContainers),
		Resources:             spec.Resources,
		Overhead:              spec.Overhead,
		Priority:              spec.Priority,
		PriorityClassName:     spec.PriorityClassName,
		ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
		SchedulerName:         cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName),
	}}
	for _, constraint := range spec.TopologySpreadConstraints {
		if constraint.WhenUnsatisfiable != corev1.ScheduleAnyway {
			constraint.WhenUnsatisfiable = corev1.DoNotSchedule
			trimmed.Spec.TopologySpreadConstraints = append(trimmed.Spec.TopologySpreadConstraints, constraint)
		}
	}
	if spec.NodeName == "" {
		trimmed.Spec.NodeSelector = spec.NodeSelector
		trimmed.Spec.Affinity = spec.Affinity
		trimmed.Spec.Tolerations = spec.Tolerations
		return trimmed
	}

	// Node affinity is left out, or each DaemonSet pod would have a spec of its own.
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		trimmed.Spec.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	}
	trimmed.Status.ContainerStatuses = trimStatuses(pod.Status.ContainerStatuses)
	trimmed.Status.InitContainerStatuses = trimStatuses(pod.Status.InitContainerStatuses)
	if spec.Resources != nil {
		trimmed.Status.Resources = pod.Status.Resources
		trimmed.Status.AllocatedResources = pod.Status.AllocatedResources
	}
	if resourcehelper.IsPodResizeInfeasible(pod) {
		trimmed.Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible},
		}
	}
	return trimmed
}

// trimContainers keeps each container's name, resources, restart policy and host ports.
func trimContainers(containers []corev1.Container) []corev1.Container {
	trimmed := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		trimmed[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				trimmed[i].Ports = append(trimmed[i].Ports, port)
			}
		}
	}
	return trimmed
}

// trimStatuses keeps the resources that containers report, which differ from their spec during a resize.
func trimStatuses(statuses []corev1.ContainerStatus) (trimmed []corev1.ContainerStatus) {
	for i := range statuses {
		if s := &statuses[i]; s.Resources != nil {
			trimmed = append(trimmed, corev1.ContainerStatus{
				Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources,
			})
		}
	}
	return trimmed
}

// trimVolumes returns a pod's claims, and the inline disks that can conflict or count against a node's attach limit.
func trimVolumes(pod *corev1.Pod) []corev1.Volume {
	var volumes []corev1.Volume
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.Ephemeral != nil:
			// Refer to the generated claim by name, because a Pod does not keep the pod's name.
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name + "-" + v.Name}
			volumes = append(volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		case v.PersistentVolumeClaim != nil, v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil,
			v.AzureDisk != nil, v.Cinder != nil, v.VsphereVolume != nil, v.RBD != nil, v.ISCSI != nil:
			volumes = append(volumes, *v.DeepCopy())
		}
	}
	return slices.Clip(volumes)
}
