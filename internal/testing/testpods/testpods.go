// Package testpods generates random but reproducible pods with every kind of scheduling constraint, for tests.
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

	rng  *rand.Rand
	apps []string
}

// New generates a World from a seed. It has a shared group in each zone, one tainted group, and four to eight apps with
// up to two constraints each.
func New(name string, seed uint64) *World {
	w := &World{Name: name, rng: rand.New(rand.NewPCG(seed, 0))}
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
	for range 4 + w.rng.IntN(5) {
		w.addApp()
	}
	return w
}

func (w *World) anyZone() string { return zones[w.rng.IntN(len(zones))] }

// addGroup adds a shared group in a zone, whose nodes have 2 or 4 cores.
func (w *World) addGroup(suffix, zone string) *nodegroup.Spec {
	cores := 2 + 2*w.rng.Int64N(2)
	group := &nodegroup.Spec{
		Name: w.Name + "-" + suffix, MaxSize: 100, Backend: "kwok",
		Resources: corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(cores, resource.DecimalSI)},
		Labels:    map[string]string{worldLabel: w.Name, corev1.LabelTopologyZone: zone},
	}
	w.Groups = append(w.Groups, group)
	return group
}

// addApp adds one to five pods from one random template. In one app in four, each pod has a volume.
func (w *World) addApp() {
	app := fmt.Sprint("app-", len(w.apps))
	w.apps = append(w.apps, app)
	size := resource.MustParse([]string{"100m", "500m", "1", "1500m", "3"}[w.rng.IntN(5)])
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
	for range w.rng.IntN(3) {
		constraints[w.rng.IntN(len(constraints))](w, &template.Spec)
	}
	withVolumes := w.rng.IntN(4) == 0
	for i := range 1 + w.rng.IntN(5) {
		pod := template.DeepCopy()
		pod.Name = fmt.Sprint(app, "-", i)
		if withVolumes {
			w.addVolume(pod)
		}
		w.Pods = append(w.Pods, pod)
	}
}

// addVolume gives a pod a zonal volume and a claim for it. At random, the claim is already bound or waits for its first
// consumer.
func (w *World) addVolume(pod *corev1.Pod) {
	// Each claim selects its own volume by label, so that it can bind to no other.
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
	if w.rng.IntN(2) == 0 {
		claim.Spec.VolumeName = name
		claim.Status.Phase = corev1.ClaimBound
		volume.Status.Phase = corev1.VolumeBound
	}
	w.Claims = append(w.Claims, claim)
	w.Volumes = append(w.Volumes, volume)
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
	pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
}

// Drivers returns the drivers for the CSINode of a node that can attach two volumes.
func Drivers(node string) []storagev1.CSINodeDriver {
	return []storagev1.CSINodeDriver{
		{Name: Driver, NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(2))}},
	}
}
