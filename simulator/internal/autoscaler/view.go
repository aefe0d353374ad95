package autoscaler

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
)

// View is the cluster and the provider at one moment. The loop does not change it.
// It may leave out the groups for which nothing can have changed, with their nodes and pods.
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
	// MissingClaimsAreBound is for a cluster that keeps no claims of its own making.
	MissingClaimsAreBound bool
	// Read may be nil. The loop then reads the objects itself.
	Read Reader
}

// Reader is for an engine that has its objects as placement wants them already.
type Reader interface {
	Pod(*corev1.Pod) *placement.Pod
	Node(*corev1.Node) placement.NodeFacts
}

// Group is a node group as the provider shows it.
type Group struct {
	Name    string
	MinSize int
	// MaxSize is called only if the group might grow, since it may take the guard to say.
	MaxSize  func() int
	Template *corev1.Node
	// Instances leaves out those that are being deleted.
	Instances []Instance
	// Unlisted counts more nodes, which are Ready. No pending or movable pod has room on them, and
	// whether they are needed has not changed since the loop last saw them.
	Unlisted int
}

// Instance is one node of a Group.
type Instance struct {
	ProviderID string
	Failed     bool
}
