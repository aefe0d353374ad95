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

// stableTime is how long a node must have been Ready to show what a new one will run.
const stableTime = time.Minute

// isExample reports whether cluster-autoscaler would take a node's daemons as those of a new one.
func (n *Node) isExample(now time.Time) bool {
	return n.Ready && n.inService && now.Sub(n.ReadySince) > stableTime
}

// ReadyCondition is the zero value for a node that has never reported.
func ReadyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}

// NodeSample is one of a group's nodes, with the daemons that it was seen to run. It outlives the node.
type NodeSample struct {
	Node    *corev1.Node
	daemons []exampleDaemon
	csiNode *storagev1.CSINode
	slices  []*resourceapi.ResourceSlice
}

type exampleDaemon struct {
	pod     *Pod
	version daemonSetVersion
	// everywhere is set if the group's other nodes ran one too.
	everywhere bool
}

type daemonSetVersion struct {
	uid        types.UID
	generation int64
}

// DaemonSets works out what a new node runs, as cluster-autoscaler would.
type DaemonSets struct {
	all      []daemonSet
	versions map[types.NamespacedName]daemonSetVersion
}

type daemonSet struct {
	pod   *Pod
	rules *nodeRules
	// always is set if its pod counts on a new node although the example has none.
	always bool
}

// NewDaemonSets takes force from cluster-autoscaler's --force-ds.
func NewDaemonSets(objects []*appsv1.DaemonSet, force bool) *DaemonSets {
	d := &DaemonSets{versions: map[types.NamespacedName]daemonSetVersion{}}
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
		unapplied := object.UID == "" && object.Status.ObservedGeneration == 0 &&
			object.Status.DesiredNumberScheduled == 0
		d.all = append(d.all, daemonSet{new(reader.Read(pod)), newNodeRules(pod), force || critical || unapplied})
	}
	return d
}

func ownerOf(pod *Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.DaemonSet}
}

// SampleNodes picks the newest of a group's started nodes that can show what a new one will run. There may be none.
// It changes the slice.
func (d *DaemonSets) SampleNodes(nodes []*Node, now time.Time) *NodeSample {
	var node *Node
	nodes = slices.DeleteFunc(nodes, func(n *Node) bool { return !n.isExample(now) })
	for _, n := range nodes {
		if node == nil || n.ReadySince.After(node.ReadySince) {
			node = n
		}
	}
	if node == nil {
		return nil
	}
	example := &NodeSample{Node: node.Object, csiNode: node.CSINode, slices: node.Slices}
	for _, pod := range node.Pods.orEmpty().daemons {
		sameOwner := func(other *Pod) bool { return ownerOf(other) == ownerOf(pod) }
		lacksIt := func(n *Node) bool { return !slices.ContainsFunc(n.Pods.orEmpty().daemons, sameOwner) }
		if !pod.Terminating {
			everywhere := pod.Mirror || !slices.ContainsFunc(nodes, lacksIt)
			example.daemons = append(example.daemons, exampleDaemon{pod, d.versions[ownerOf(pod)], everywhere})
		}
	}
	return example
}

// Template returns a group's new node with its daemons. The example may be nil.
func (d *DaemonSets) Template(object *corev1.Node, example *NodeSample) *Node {
	template := &Node{NodeFacts: FactsOf(object)}
	var daemons []*Pod
	running := sets.New[types.NamespacedName]()
	if example != nil {
		template.CSINode, template.Slices = example.csiNode, example.slices
		for _, daemon := range example.daemons {
			owner := ownerOf(daemon.pod)
			selectsNew := func(ds daemonSet) bool { return ownerOf(ds.pod) == owner && ds.rules.admit(object) }
			// A load that is out of date, or that only one odd node has, could starve a pod which fits.
			if d.versions[owner] == daemon.version && (daemon.everywhere || slices.ContainsFunc(d.all, selectsNew)) {
				daemons = append(daemons, daemon.pod)
				running.Insert(owner)
			}
		}
	}
	for _, ds := range d.all {
		if (example == nil || ds.always) && !running.Has(ownerOf(ds.pod)) && ds.rules.admit(object) {
			daemons = append(daemons, ds.pod)
		}
	}
	template.Pods = noPods.With(daemons...)
	if slice := dra.SliceOf(object, object.Annotations[dra.ProductAnnotation]); slice != nil {
		template.Slices = []*resourceapi.ResourceSlice{slice}
	}
	return template
}
