package loop

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
)

// View is the cluster and the provider at one moment. The loop does not change it.
type View struct {
	Groups []Group

	Nodes          []*corev1.Node
	Pods           []*corev1.Pod
	Namespaces     []*corev1.Namespace
	DaemonSets     []*appsv1.DaemonSet
	Claims         []*corev1.PersistentVolumeClaim
	Volumes        []*corev1.PersistentVolume
	StorageClasses []*storagev1.StorageClass
	CSINodes       []*storagev1.CSINode
	Devices        dra.Objects
}

// Group is a node group as the provider shows it.
type Group struct {
	Name             string
	MinSize, MaxSize int
	Template         *corev1.Node
	// Instances leaves out those that are being deleted.
	Instances []Instance
}

// Instance is one node of a Group.
type Instance struct {
	ProviderID string
	Failed     bool
}
