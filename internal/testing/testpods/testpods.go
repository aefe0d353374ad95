// Package testpods makes seeded workloads with every kind of scheduling constraint, for tests.
package testpods

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/nodegroup"
)

// Driver is the CSI driver of all volumes.
const Driver = "disk.example.org"

// worldLabel keeps the pods of one World off the nodes of another.
const worldLabel = "example.org/world"

var zones = []string{"a", "b", "c"}

// World is one namespace's pods, with groups and volumes that no other World uses.
type World struct {
	Name    string
	Groups  []*nodegroup.Spec
	Pods    []*corev1.Pod
	Class   *storagev1.StorageClass
	Claims  []*corev1.PersistentVolumeClaim
	Volumes []*corev1.PersistentVolume

	random *rand.Rand
	apps   []string
}

// New makes a shared group for each zone and a tainted one, and a few apps with up to two constraints each.
func New(name string, seed uint64) *World {
	w := &World{Name: name, random: rand.New(rand.NewPCG(seed, 0))}
	w.Class = &storagev1.StorageClass{
		ObjectMeta:        metav1.ObjectMeta{Name: name},
		Provisioner:       "kubernetes.io/no-provisioner",
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
	for _, zone := range zones {
		w.addGroup(zone, zone)
	}
	special := w.addGroup("special", w.anyZone())
	special.Labels["special"] = "true"
	special.Taints = []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
	for range 4 + w.random.IntN(5) {
		w.addApp()
	}
	return w
}

func (w *World) anyZone() string { return zones[w.random.IntN(len(zones))] }

func (w *World) addGroup(suffix, zone string) *nodegroup.Spec {
	cores := 2 + 2*w.random.Int64N(2)
	group := &nodegroup.Spec{
		Name: w.Name + "-" + suffix, MaxSize: 100, Backend: "kwok",
		Resources: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cores, resource.DecimalSI)},
		Labels:    map[string]string{worldLabel: w.Name, corev1.LabelTopologyZone: zone},
	}
	w.Groups = append(w.Groups, group)
	return group
}

func (w *World) addApp() {
	app := fmt.Sprint("app-", len(w.apps))
	w.apps = append(w.apps, app)
	size := resource.MustParse([]string{"100m", "500m", "1", "1500m", "3"}[w.random.IntN(5)])
	template := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Name, Labels: labels.Set{"app": app}},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{worldLabel: w.Name},
			Affinity:     &corev1.Affinity{},
			Containers: []corev1.Container{{
				Name:      "main",
				Image:     "app",
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": size}},
			}},
		},
	}
	for range w.random.IntN(3) {
		constraints[w.random.IntN(len(constraints))](w, &template.Spec)
	}
	withVolumes := w.random.IntN(4) == 0
	for i := range 1 + w.random.IntN(5) {
		pod := template.DeepCopy()
		pod.Name = fmt.Sprint(app, "-", i)
		if withVolumes {
			w.addVolume(pod)
		}
		w.Pods = append(w.Pods, pod)
	}
}

// addVolume gives a pod a zonal disk. Its claim is bound to it already, or waits for its consumer.
func (w *World) addVolume(pod *corev1.Pod) {
	// No two claims are alike, so each has one volume that it can get.
	name := w.Name + "-" + pod.Name
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	volume := &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"disk": name}},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:         size,
			AccessModes:      modes,
			StorageClassName: w.Class.Name,
			VolumeMode:       new(corev1.PersistentVolumeFilesystem),
			NodeAffinity:     &corev1.VolumeNodeAffinity{Required: zoneSelector(corev1.NodeSelectorOpIn, w.anyZone())},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: Driver, VolumeHandle: name},
			},
		},
		Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeAvailable},
	}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Name, Name: name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes:      modes,
			StorageClassName: &w.Class.Name,
			Resources:        corev1.VolumeResourceRequirements{Requests: size},
			Selector:         &metav1.LabelSelector{MatchLabels: volume.Labels},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	if w.random.IntN(2) == 0 {
		claim.Spec.VolumeName, claim.Status.Phase, volume.Status.Phase = name, corev1.ClaimBound, corev1.VolumeBound
	}
	w.Claims, w.Volumes = append(w.Claims, claim), append(w.Volumes, volume)
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
}

// Drivers is what a CSINode lists on a node that can attach two volumes.
func Drivers(node string) []storagev1.CSINodeDriver {
	return []storagev1.CSINodeDriver{
		{Name: Driver, NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(2))}},
	}
}
