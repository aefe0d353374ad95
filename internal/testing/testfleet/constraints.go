package testfleet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Every constrainedEvery-th pod has a constraint. Those pods cycle through constraintKinds kinds of constraint, the
// last of which is a volume claim.
const (
	constrainedEvery = 5 * pendingEvery
	constraintKinds  = 6
)

// constrain adds a scheduling constraint to the pod with index i. Its selectors match the pod's own app.
func constrain(pod *corev1.Pod, i int) {
	sameApp := &metav1.LabelSelector{MatchLabels: pod.Labels}
	terms := func(key string) []corev1.PodAffinityTerm {
		return []corev1.PodAffinityTerm{{LabelSelector: sameApp, TopologyKey: key}}
	}
	spread := func(key string) []corev1.TopologySpreadConstraint {
		return []corev1.TopologySpreadConstraint{
			{TopologyKey: key, MaxSkew: 1, LabelSelector: sameApp, WhenUnsatisfiable: corev1.DoNotSchedule},
		}
	}
	switch i / constrainedEvery % constraintKinds {
	case 0:
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: int32(8000 + i%499)}}
	case 1:
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: terms(corev1.LabelHostname),
		}}
	case 2:
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: terms(corev1.LabelTopologyZone),
		}}
	case 3:
		pod.Spec.TopologySpreadConstraints = spread(corev1.LabelHostname)
	case 4:
		pod.Spec.TopologySpreadConstraints = spread(corev1.LabelTopologyZone)
	default:
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: diskName(i)}
		source := corev1.VolumeSource{PersistentVolumeClaim: claim}
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	}
}

func diskName(pod int) string { return fmt.Sprint("disk-", pod) }

// Disks returns the zonal volumes that the constrained pods use, each with its bound claim.
func (f Fleet) Disks(yield func(*corev1.PersistentVolume, *corev1.PersistentVolumeClaim) bool) {
	const every = constraintKinds * constrainedEvery
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	for i := every - constrainedEvery; i < f.Pods(); i += every {
		inZone := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{zone(i / every)}},
		}}
		volume := &corev1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: diskName(i)},
			Spec: corev1.PersistentVolumeSpec{
				Capacity:    size,
				AccessModes: modes,
				NodeAffinity: &corev1.VolumeNodeAffinity{
					Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{inZone}},
				},
				PersistentVolumeSource: corev1.PersistentVolumeSource{
					CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.org", VolumeHandle: diskName(i)},
				},
			},
			Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
		}
		claim := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(i), Name: volume.Name},
			Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: modes,
				VolumeName:  volume.Name,
				Resources:   corev1.VolumeResourceRequirements{Requests: size},
			},
			Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		}
		if !yield(volume, claim) {
			return
		}
	}
}
