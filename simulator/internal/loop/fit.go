package loop

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// item is a pod with its requests worked out.
type item struct {
	*corev1.Pod
	requests pods.Amounts
	// kind is the same for the replicas of one controller.
	kind types.UID
}

func newItem(pod *corev1.Pod) *item {
	it := &item{Pod: pod, requests: pods.Requests(pod), kind: pod.UID}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		it.kind = owner.UID
	}
	return it
}

// bin is a node, real or to come, with what is on it.
type bin struct {
	node  *corev1.Node
	free  pods.Amounts
	items []*item
	ready bool
	// closed is set once nothing more may be put on it.
	closed bool
}

func newBin(node *corev1.Node) *bin {
	return &bin{node: node, free: pods.AmountsOf(node.Status.Allocatable)}
}

func (b *bin) clone() *bin {
	clone := *b
	clone.free, clone.items = maps.Clone(b.free), slices.Clone(b.items)
	return &clone
}

func (b *bin) add(it *item) {
	b.items = append(b.items, it)
	for name, amount := range it.requests {
		b.free[name] -= amount
	}
}

func (b *bin) fits(it *item) bool {
	return !b.closed && it.requests.Within(b.free) && pods.Admits(b.node, it.Pod) &&
		!slices.ContainsFunc(b.items, func(other *item) bool { return clash(it.Pod, other.Pod) })
}

func clash(a, b *corev1.Pod) bool {
	ports := pods.HostPorts(&a.Spec)
	return (len(ports) > 0 && slices.ContainsFunc(pods.HostPorts(&b.Spec), func(port int32) bool { return slices.Contains(ports, port) })) ||
		repels(a, b) || repels(b, a)
}

func repels(a, b *corev1.Pod) bool {
	if a.Spec.Affinity == nil || a.Spec.Affinity.PodAntiAffinity == nil || a.Namespace != b.Namespace {
		return false
	}
	return slices.ContainsFunc(a.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, func(term corev1.PodAffinityTerm) bool {
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		return err == nil && term.TopologyKey == corev1.LabelHostname && selector.Matches(labels.Set(b.Labels))
	})
}

// shelf packs first fit. A bin that turned a replica away is not offered the next.
type shelf struct {
	bins []*bin
	next map[types.UID]int
}

// find returns the first bin that has room, or nil.
func (s *shelf) find(it *item) *bin {
	if s.next == nil {
		s.next = map[types.UID]int{}
	}
	i := s.next[it.kind]
	for i < len(s.bins) && !s.bins[i].fits(it) {
		i++
	}
	if s.next[it.kind] = i; i == len(s.bins) {
		return nil
	}
	return s.bins[i]
}

// view is the cluster as one scan sees it.
type view struct {
	byProviderID map[string]*bin
	// open holds the nodes that take pods now.
	open       []*bin
	pending    []*item
	daemonSets []*appsv1.DaemonSet
}

func newView(nodes []*corev1.Node, all []*corev1.Pod, daemonSets []*appsv1.DaemonSet) *view {
	v := &view{byProviderID: map[string]*bin{}, daemonSets: daemonSets}
	byName := map[string]*bin{}
	slices.SortFunc(nodes, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	for _, node := range nodes {
		b := newBin(node)
		byName[node.Name], v.byProviderID[node.Spec.ProviderID] = b, b
		if b.ready = pods.NodeIsUp(node); b.ready && !node.Spec.Unschedulable {
			v.open = append(v.open, b)
		}
	}
	for _, pod := range all {
		if b := byName[pod.Spec.NodeName]; b != nil && !pods.IsFinished(pod) {
			b.add(newItem(pod))
		} else if needsNode(pod) {
			v.pending = append(v.pending, newItem(pod))
		}
	}
	slices.SortFunc(v.pending, func(a, b *item) int {
		return cmp.Or(cmp.Compare(schedulinghelper.PodPriority(b.Pod), schedulinghelper.PodPriority(a.Pod)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
	})
	return v
}

func needsNode(pod *corev1.Pod) bool {
	message, unschedulable := pods.Unschedulable(pod)
	return unschedulable && pod.DeletionTimestamp == nil && pod.Status.NominatedNodeName == "" && !pods.IsDaemon(pod) &&
		schedulinghelper.PodPriority(pod) >= -10 && !strings.Contains(strings.ToLower(message), "persistentvolumeclaim")
}

// fresh is a new node of a group, with its DaemonSets on it.
func (v *view) fresh(g *group) *bin {
	b := newBin(g.template)
	for _, daemonSet := range v.daemonSets {
		if pod := pods.OfDaemonSet(daemonSet); pods.Admits(g.template, pod) {
			b.add(newItem(pod))
		}
	}
	return b
}
