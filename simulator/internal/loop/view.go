package loop

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	appslisters "k8s.io/client-go/listers/apps/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	storagelisters "k8s.io/client-go/listers/storage/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// view is the cluster as one scan sees it.
type view struct {
	now time.Time
	// objects has no nodes or templates. Each placement adds its own.
	objects placement.Objects
	// nodes is sorted by name.
	nodes        []*node
	byProviderID map[string]*node
	// pending is sorted by priority, age and name.
	pending    []*placement.Pod
	daemonSets *placement.DaemonSets
}

// node is a Node with its pods.
type node struct {
	*placement.Node
	// apiPods follows Pods.
	apiPods []*corev1.Pod
	// ready is false while it starts, and closed is set once nothing more may be put on it.
	ready, closed bool
	// vacated is set once its pods have been found other nodes.
	vacated bool
}

func (n *node) add(pod *corev1.Pod, read *placement.Pod) {
	n.apiPods, n.Pods = append(n.apiPods, pod), append(n.Pods, read)
}

func (n *node) takesPods() bool { return n.ready && !n.closed }

// viewer makes views from informers.
type viewer struct {
	options    *caoptions.Options
	pods       corelisters.PodLister
	nodes      corelisters.NodeLister
	namespaces corelisters.NamespaceLister
	claims     corelisters.PersistentVolumeClaimLister
	volumes    corelisters.PersistentVolumeLister
	classes    storagelisters.StorageClassLister
	csiNodes   storagelisters.CSINodeLister
	daemonSets appslisters.DaemonSetLister

	reader placement.Reader
	// read holds the pods of the last view. An informer never changes an object.
	read map[*corev1.Pod]*placement.Pod
}

func newViewer(options *caoptions.Options, factory informers.SharedInformerFactory) *viewer {
	core, storage := factory.Core().V1(), factory.Storage().V1()
	return &viewer{
		options: options,
		pods:    core.Pods().Lister(), nodes: core.Nodes().Lister(), namespaces: core.Namespaces().Lister(),
		claims: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister(),
		classes: storage.StorageClasses().Lister(), csiNodes: storage.CSINodes().Lister(),
		daemonSets: factory.Apps().V1().DaemonSets().Lister(),
	}
}

// listAll adds a lister's error to errs.
func listAll[T any](list func(labels.Selector) ([]T, error), errs *error) []T {
	objects, err := list(labels.Everything())
	*errs = errors.Join(*errs, err)
	return objects
}

func (w *viewer) view(now time.Time) (_ *view, err error) {
	v := &view{
		now: now,
		objects: placement.Objects{
			Namespaces:     listAll(w.namespaces.List, &err),
			Claims:         listAll(w.claims.List, &err),
			Volumes:        listAll(w.volumes.List, &err),
			StorageClasses: listAll(w.classes.List, &err),
		},
		byProviderID: map[string]*node{},
		daemonSets:   placement.NewDaemonSets(listAll(w.daemonSets.List, &err), w.options.ForceDaemonSets),
	}
	csiNodes := map[string]*storagev1.CSINode{}
	for _, csiNode := range listAll(w.csiNodes.List, &err) {
		csiNodes[csiNode.Name] = csiNode
	}
	byName := map[string]*node{}
	for _, object := range listAll(w.nodes.List, &err) {
		n := &node{
			Node:   &placement.Node{Object: object, CSINode: csiNodes[object.Name]},
			ready:  pods.NodeIsUp(object) && !w.options.HasStartupTaint(object),
			closed: object.Spec.Unschedulable,
		}
		v.nodes, byName[object.Name], v.byProviderID[object.Spec.ProviderID] = append(v.nodes, n), n, n
	}
	slices.SortFunc(v.nodes, func(a, b *node) int { return strings.Compare(a.Object.Name, b.Object.Name) })

	all := slices.DeleteFunc(listAll(w.pods.List, &err), pods.IsFinished)
	slices.SortFunc(all, inTurn)
	read := make(map[*corev1.Pod]*placement.Pod, len(all))
	for _, pod := range all {
		if read[pod] = w.read[pod]; read[pod] == nil {
			read[pod] = new(w.reader.Read(pod))
		}
		if n := byName[cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName)]; n != nil {
			n.add(pod, read[pod])
		} else if w.needsNode(pod, now) {
			v.pending = append(v.pending, read[pod])
		}
	}
	w.read = read
	return v, err
}

func inTurn(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(schedulinghelper.PodPriority(b), schedulinghelper.PodPriority(a)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.Namespace, b.Namespace),
	)
}

func (w *viewer) needsNode(pod *corev1.Pod, now time.Time) bool {
	return pod.Spec.NodeName == "" && w.options.WhyIgnored(caoptions.FactsOf(pod), now) == ""
}
