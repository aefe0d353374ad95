package placement

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	fwk "k8s.io/kube-scheduler/framework"
	schedulerutil "k8s.io/kubernetes/pkg/scheduler/util"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
)

// Pod is what placement keeps of a pod. A Reader makes it, and it never changes.
type Pod struct {
	Namespace string
	Spec      *Spec
	// DaemonSet is the name of the DaemonSet that owns it, if one does.
	DaemonSet string
	// Mirror is set for a static pod.
	Mirror      bool
	Terminating bool
	Claims      []dra.Ref

	labels *labels.Set
	// volumes holds those that a filter plugin reads.
	volumes []corev1.Volume
}

// IsDaemon reports whether every node of its group runs such a pod.
func (p *Pod) IsDaemon() bool { return p.DaemonSet != "" || p.Mirror }

// HasConstraints reports whether its own spec keeps it from being plain.
func (p *Pod) HasConstraints() bool { return p.Spec.constrained || len(p.volumes)+len(p.Claims) > 0 }

// HasAntiAffinity reports whether it can keep other pods off a node or out of a zone.
func (p *Pod) HasAntiAffinity() bool { return p.Spec.hasAntiAffinity }

// CompetesWith reports whether another pod may have taken what this one, which is
// not plain, needs of a node: it also has volumes or devices, or looks like a replica.
func (p *Pod) CompetesWith(other *Pod) bool {
	switch {
	case other.IsDaemon():
		return false
	case len(p.volumes) > 0 && len(other.volumes) > 0, len(p.Claims) > 0 && len(other.Claims) > 0:
		return true
	}
	return p.Namespace == other.Namespace && other.HasConstraints() && maps.Equal(p.Spec.Requests, other.Spec.Requests)
}

// object is the pod as the filter plugins want it.
func (p *Pod) object() *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Labels: *p.labels},
		Spec:       p.Spec.Pod.Spec,
	}
	if p.Terminating {
		pod.DeletionTimestamp = &metav1.Time{}
	}
	return pod
}

// Spec is what pods have in common if they differ only in their metadata and
// volumes. A cluster has few specs and many pods, so costly work is done by spec.
type Spec struct {
	// Pod has only the fields that placement and quota admission read.
	Pod *corev1.Pod
	// Requests is what the pod takes of a node.
	Requests resources.Amounts

	// scored is what kube-scheduler scores it as.
	scored compute

	constrained, hasHostPorts, hasAntiAffinity bool
	// nodeRulesKey is equal for specs with the same selector, node affinity and tolerations.
	nodeRulesKey string
}

func newSpec(pod *corev1.Pod) *Spec {
	// A pod that is being resized holds the larger of its old and new size.
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true,
		InPlacePodLevelResourcesVerticalScalingEnabled: true,
	})
	s := &Spec{
		Pod:             pod,
		Requests:        resources.From(requests),
		scored:          scoredRequests(pod),
		hasHostPorts:    len(schedulerutil.GetHostPorts(pod)) > 0,
		hasAntiAffinity: len(fwk.GetPodAntiAffinityTerms(pod.Spec.Affinity)) > 0,
	}
	delete(s.Requests, corev1.ResourcePods)
	s.constrained = s.hasHostPorts || s.hasAntiAffinity || len(fwk.GetPodAffinityTerms(pod.Spec.Affinity)) > 0 ||
		len(pod.Spec.TopologySpreadConstraints) > 0 || pod.Spec.SchedulerName != corev1.DefaultSchedulerName

	rules := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if pod.Spec.Affinity != nil && pod.Spec.Affinity.NodeAffinity != nil {
		rules.Affinity = &corev1.Affinity{NodeAffinity: pod.Spec.Affinity.NodeAffinity}
	}
	s.nodeRulesKey = keyOf(&rules)
	return s
}

// trim keeps the fields that placement and quota admission read. It shares memory with the pod.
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

// trimVolumes keeps claims, and the inline disks that count against a node's attach limit.
func trimVolumes(pod *corev1.Pod) []corev1.Volume {
	var volumes []corev1.Volume
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.Ephemeral != nil:
			// With the claim's name written out, the pod's own is not needed.
			claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pod.Name + "-" + v.Name}
			volumes = append(volumes, corev1.Volume{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}})
		case v.PersistentVolumeClaim != nil, v.GCEPersistentDisk != nil, v.AWSElasticBlockStore != nil,
			v.AzureDisk != nil, v.Cinder != nil, v.VsphereVolume != nil, v.RBD != nil, v.ISCSI != nil:
			volumes = append(volumes, *v.DeepCopy())
		}
	}
	return slices.Clip(volumes)
}
