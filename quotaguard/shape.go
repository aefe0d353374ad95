package quotaguard

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
)

// shape is what pods that differ only in name have in common. A cluster has few
// shapes and many pods, so all costly work is done by shape.
type shape struct {
	pod *corev1.Pod
	// requests is what it takes of a node, and usage what it takes of a quota, by key.
	requests, usage amounts
	// alone is set if it needs a node to itself, and repels if it has required anti-affinity.
	alone, repels bool
	// spreadBy lists the topology keys, other than the hostname, that it must spread over.
	spreadBy []string
}

func newShape(pod *corev1.Pod) *shape {
	usage, _ := evaluator.Usage(pod) // fails only for what is not a pod
	s := &shape{
		pod:      pod,
		requests: amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})),
		usage:    amountsOf(usage),
	}
	delete(s.requests, corev1.ResourcePods)
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		s.alone = s.alone || len(c.Ports) > 0 // only host ports are kept
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			s.repels, s.alone = true, s.alone || term.TopologyKey == corev1.LabelHostname
		}
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		switch {
		case spread.WhenUnsatisfiable == corev1.ScheduleAnyway:
		case spread.TopologyKey == corev1.LabelHostname:
			s.alone = true
		default:
			s.spreadBy = append(s.spreadBy, spread.TopologyKey)
		}
	}
	return s
}

// essenceOf keeps the fields that quota admission and placement read.
func essenceOf(pod *corev1.Pod) *corev1.Pod {
	spec := &pod.Spec
	essence := &corev1.Pod{Spec: corev1.PodSpec{
		Containers:            containerEssence(spec.Containers),
		InitContainers:        containerEssence(spec.InitContainers),
		Resources:             spec.Resources,
		Overhead:              spec.Overhead,
		Priority:              spec.Priority,
		PriorityClassName:     spec.PriorityClassName,
		ActiveDeadlineSeconds: spec.ActiveDeadlineSeconds,
	}}
	if spec.NodeName == "" {
		essence.Spec.NodeSelector = spec.NodeSelector
		essence.Spec.Affinity = spec.Affinity
		essence.Spec.Tolerations = spec.Tolerations
		essence.Spec.TopologySpreadConstraints = spec.TopologySpreadConstraints
		return essence
	}
	// Node affinity is left out, or each DaemonSet pod would be a shape of its own.
	if a := spec.Affinity; a != nil && (a.PodAffinity != nil || a.PodAntiAffinity != nil) {
		essence.Spec.Affinity = &corev1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}
	}
	// A pod that is being resized holds the larger of its old and new size.
	essence.Status.ContainerStatuses = statusEssence(pod.Status.ContainerStatuses)
	essence.Status.InitContainerStatuses = statusEssence(pod.Status.InitContainerStatuses)
	if resourcehelper.IsPodResizeInfeasible(pod) {
		essence.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
	}
	return essence
}

func containerEssence(containers []corev1.Container) []corev1.Container {
	essence := make([]corev1.Container, len(containers))
	for i := range containers {
		c := &containers[i]
		essence[i] = corev1.Container{Name: c.Name, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				essence[i].Ports = []corev1.ContainerPort{port}
			}
		}
	}
	return essence
}

func statusEssence(statuses []corev1.ContainerStatus) (essence []corev1.ContainerStatus) {
	for i := range statuses {
		if s := &statuses[i]; s.Resources != nil {
			essence = append(essence, corev1.ContainerStatus{Name: s.Name, Resources: s.Resources, AllocatedResources: s.AllocatedResources})
		}
	}
	return essence
}
