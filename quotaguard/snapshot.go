package quotaguard

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/nodegroup"
)

// Snapshot is all that the rules know of a cluster. They never change it.
type Snapshot struct {
	Now            time.Time
	Groups         []Group
	Namespaces     []*corev1.Namespace
	Quotas         []Quota
	Pods           []*Pod
	DaemonSets     []*appsv1.DaemonSet
	Claims         []*corev1.PersistentVolumeClaim
	StorageClasses []*storagev1.StorageClass

	// Nodes holds the Nodes of no group, and may hold the groups' too. Each is a
	// topology domain, and is charged to the tenant on its label.
	Nodes []*corev1.Node
	// A volume or CSINode that is left out of these constrains nothing.
	Volumes  []*corev1.PersistentVolume
	CSINodes []*storagev1.CSINode
	// Queues, Devices and Requests are filled by this module's own readers. Queues may be nil.
	Queues   *queues.Set
	Devices  dra.Objects
	Requests provisioning.Objects
	// Problems names the objects that are wrong, and stop only what depends on them.
	Problems []error
	// AutoscalerFlags is cluster-autoscaler's command line.
	AutoscalerFlags []string
	// History comes from the last Round, if there was one.
	History History

	// Unreadable says what could not be read. No group grows while it is set, unless failures are ignored.
	Unreadable error
	// MissingClaimsAreBound assumes that a volume claim which is not in Claims is bound. Set it for a snapshot
	// from files, which may leave claims out.
	MissingClaimsAreBound bool
	// FinishedPods counts the finished pods of each namespace. The quota key count/pods charges them, which matters
	// only to a proposed pod.
	FinishedPods map[string]int
	// Unguarded leaves maxSize as the only limit, to show what the rules prevent.
	Unguarded bool
	Enforcement

	// state and statePods are set by State.Fill.
	state     *State
	statePods *podIndex
	// tracker is set by Tracker.Fill.
	tracker *Tracker
}

// Group is a node group with its nodes: ordered, starting, running and being deleted.
type Group struct {
	*nodegroup.Spec
	Instances []nodegroup.Instance
	// Unreadable is set if Instances may be incomplete. The group then does not grow.
	Unreadable error
	// Unlisted counts more nodes, which have started, are as the template, and have no room for any pending pod.
	// Tallies counts their pods. The two save listing a large group, and are exact while every pending pod is
	// plain and within its quotas.
	Unlisted int
	Tallies  []Tally
}

// Tally counts running pods that differ only in name.
type Tally struct {
	// Pod is one of them.
	Pod   *Pod
	Count int
}
