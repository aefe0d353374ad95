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
	// UnlistedNodes counts the registered nodes that Nodes omits.
	UnlistedNodes int

	Nodes          []*corev1.Node
	Pods           []*corev1.Pod
	Namespaces     []*corev1.Namespace
	DaemonSets     []*appsv1.DaemonSet
	Claims         []*corev1.PersistentVolumeClaim
	Volumes        []*corev1.PersistentVolume
	StorageClasses []*storagev1.StorageClass
	CSINodes       []*storagev1.CSINode
	// Devices is nil for an engine that has no DRA.
	Devices *dra.Index
	// MissingClaimsAreBound treats a claim that is not in Claims as bound. An engine that does not store the claims
	// that controllers create sets it.
	MissingClaimsAreBound bool
	// Converted is set by an engine that holds its pods and nodes as package placement reads them. If it is nil, the
	// loop converts and caches them itself.
	Converted *Converted
}

// Converted holds a View's pods and nodes for package placement. Each list is indexed like the View's.
type Converted struct {
	Pods  []*placement.Pod
	Nodes []placement.NodeFacts
}

// Group is a node group as the provider shows it.
type Group struct {
	Name    string
	MinSize int
	// MaxSize returns the group's maximum size. It is called only if the group might grow, since the guard may have to
	// compute it.
	MaxSize func() int
	// Template is read again only if it is another object than in the last view, so it must not be changed in place.
	Template *corev1.Node
	// Instances leaves out those that are being deleted.
	Instances []Instance
	// Unlisted counts nodes that the view omits. No pending or movable pod of the view fits on them, and whether they
	// are needed has not changed since the loop last saw them.
	Unlisted int
}

// Instance is one node of a Group.
type Instance struct {
	ProviderID string
	Failed     bool
}
