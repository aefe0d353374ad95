package placement

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/quotamark/quotamark/internal/dra"
)

// stableTime is how long a node must have been Ready before it is assumed to run all of its daemons.
const stableTime = time.Minute

// canBeSample reports whether cluster-autoscaler would assume that a new node runs the same daemons as this one.
func (n *Node) canBeSample(now time.Time) bool {
	return n.Ready && n.inService && now.Sub(n.ReadySince) > stableTime
}

// NodeSample records the daemons, attach limits and devices of one of a group's nodes, to predict those of a new node.
// It can be kept after the node is deleted.
type NodeSample struct {
	Node    *corev1.Node
	daemons []sampledDaemon
	csiNode *storagev1.CSINode
	slices  []*resourceapi.ResourceSlice
}

// sampledDaemon is a daemon pod of a NodeSample.
type sampledDaemon struct {
	pod *Pod
	// version is that of the pod's DaemonSet when the sample was taken.
	version daemonSetVersion
	// everywhere is set for a static pod, or if every candidate for the sample ran a pod of the same DaemonSet.
	everywhere bool
}

// daemonSetVersion changes when a DaemonSet is edited or recreated. It is zero if the DaemonSet is not known.
type daemonSetVersion struct {
	uid        types.UID
	generation int64
}

// DaemonSets predicts which daemon pods a new node will run, as cluster-autoscaler does. It never changes.
type DaemonSets struct {
	// objects is what it has been made from.
	objects []*appsv1.DaemonSet
	// all holds the DaemonSets that could put a pod on a new node.
	all      []daemonSet
	versions map[types.NamespacedName]daemonSetVersion
}

// daemonSet is the pod that a DaemonSet would create, and the rules that choose its nodes.
type daemonSet struct {
	pod   *Pod
	rules *nodeRules
	// always is set if the pod counts on a new node even when the node sample does not run it.
	always bool
}

// NewDaemonSets reads a cluster's DaemonSets. If force is set, as by cluster-autoscaler's --force-ds, each one counts
// on every new node that it selects, whatever the node sample runs. Without force, that holds only for those that are
// node-critical or have not been applied to the cluster yet.
func NewDaemonSets(objects []*appsv1.DaemonSet, force bool) *DaemonSets {
	d := &DaemonSets{objects: objects, versions: map[types.NamespacedName]daemonSetVersion{}}
	var reader Reader
	for _, object := range objects {
		key := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
		d.versions[key] = daemonSetVersion{object.UID, object.Generation}
		if object.DeletionTimestamp != nil || object.Spec.Template.Spec.NodeName != "" {
			continue
		}
		template := object.Spec.Template.DeepCopy()
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		pod.Namespace = object.Namespace
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: object.Name, Controller: new(true)}}
		coredefaults.SetDefaults_Pod(pod)

		critical := pod.Spec.PriorityClassName == scheduling.SystemNodeCritical &&
			(pod.Spec.PreemptionPolicy == nil || *pod.Spec.PreemptionPolicy == corev1.PreemptLowerPriority)
		// A DaemonSet from a manifest has no pods yet, so no node sample can show it.
		unapplied := object.UID == "" && object.Status.ObservedGeneration == 0 &&
			object.Status.DesiredNumberScheduled == 0
		d.all = append(d.all, daemonSet{new(reader.Read(pod)), newNodeRules(pod), force || critical || unapplied})
	}
	return d
}

// IsOf reports whether d has been made from these very objects, and so can be used again. It is false if d is nil.
func (d *DaemonSets) IsOf(objects []*appsv1.DaemonSet) bool {
	return d != nil && slices.Equal(d.objects, objects)
}

// ownerOf names the DaemonSet of a daemon pod. The name is empty for a static pod.
func ownerOf(pod *Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.DaemonSet}
}

// PickSample takes a sample of the most recently Ready of a group's nodes, among those that are in service
// and have been Ready for more than stableTime. It returns nil if there is none. It overwrites the elements
// of nodes.
func (d *DaemonSets) PickSample(nodes []*Node, now time.Time) *NodeSample {
	var node *Node
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !n.canBeSample(now) })
	for _, n := range nodes {
		if node == nil || n.ReadySince.After(node.ReadySince) {
			node = n
		}
	}
	if node == nil {
		return nil
	}
	sample := &NodeSample{Node: node.Object, csiNode: node.CSINode, slices: node.Slices}
	for _, pod := range node.Pods.orEmpty().daemons {
		sameOwner := func(other *Pod) bool { return ownerOf(other) == ownerOf(pod) }
		lacksIt := func(n *Node) bool { return !slices.ContainsFunc(n.Pods.orEmpty().daemons, sameOwner) }
		if !pod.Terminating {
			everywhere := pod.Mirror || !slices.ContainsFunc(nodes, lacksIt)
			sample.daemons = append(sample.daemons, sampledDaemon{pod, d.versions[ownerOf(pod)], everywhere})
		}
	}
	return sample
}

// Template returns the template of a group's new nodes: object, with the daemons, attach limits and devices that it is
// expected to have. If sample is nil, the template runs every DaemonSet that selects it.
func (d *DaemonSets) Template(object *corev1.Node, sample *NodeSample) *Node {
	template := &Node{NodeFacts: FactsOf(object)}
	var daemons []*Pod
	running := sets.New[types.NamespacedName]()
	if sample != nil {
		template.CSINode = sample.csiNode
		template.Slices = sample.slices
		for _, daemon := range sample.daemons {
			owner := ownerOf(daemon.pod)
			selectsNew := func(ds daemonSet) bool { return ownerOf(ds.pod) == owner && ds.rules.check(object) }
			// Skip a pod whose DaemonSet has changed, or that other nodes lack and a new node would not get.
			// Overestimating the daemons could block a scale-up for a pod that does fit.
			if d.versions[owner] == daemon.version && (daemon.everywhere || slices.ContainsFunc(d.all, selectsNew)) {
				daemons = append(daemons, daemon.pod)
				running.Insert(owner)
			}
		}
	}
	for _, ds := range d.all {
		if (sample == nil || ds.always) && !running.Has(ownerOf(ds.pod)) && ds.rules.check(object) {
			daemons = append(daemons, ds.pod)
		}
	}
	template.Pods = noPods.With(daemons...)
	if slice := dra.SliceOf(object, object.Annotations[dra.ProductAnnotation]); slice != nil {
		template.Slices = []*resourceapi.ResourceSlice{slice}
	}
	return template
}
