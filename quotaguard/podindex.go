package quotaguard

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
)

// podIndex is a cluster's pods, arranged as the rules read them. It never changes,
// and shares with its successor whatever a change leaves alone. A nil podIndex is empty.
type podIndex struct {
	// byNode has the pods that are bound to each node or nominated for it.
	byNode map[string]*nodePods
	// unbound holds the pods that have no node, in queue order.
	unbound []*Pod
	// notRunning holds those, and the pods that are starting or terminating, in the order in which they came.
	notRunning []*Pod
}

// nodePods is the pods of one node. A nil nodePods is empty.
type nodePods struct {
	pods      []*Pod
	placement *placement.PodSet
}

// podChanges lists the pods that have come to one node, and those that have left it.
type podChanges struct{ added, removed []*Pod }

// with returns the index after some changes. Every removed pod must be in it.
func (x *podIndex) with(added []*Pod, removed sets.Set[*Pod]) *podIndex {
	if x == nil {
		x = &podIndex{byNode: map[string]*nodePods{}}
	}
	if len(added)+len(removed) == 0 {
		return x
	}
	next := &podIndex{byNode: maps.Clone(x.byNode)}
	for name, changes := range changesByNode(added, removed) {
		if pods := x.byNode[name].with(changes); len(pods.pods) > 0 {
			next.byNode[name] = pods
		} else {
			delete(next.byNode, name)
		}
	}

	next.notRunning = slices.DeleteFunc(slices.Clone(x.notRunning), removed.Has)
	var unbound []*Pod
	for _, pod := range added {
		if pod.status != nil {
			next.notRunning = append(next.notRunning, pod)
		}
		if pod.node == "" {
			unbound = append(unbound, pod)
		}
	}
	next.unbound = mergeInQueueOrder(slices.DeleteFunc(slices.Clone(x.unbound), removed.Has), unbound)
	return next
}

// changesByNode groups the changes by node, and leaves out the pods that take room on none.
func changesByNode(added []*Pod, removed sets.Set[*Pod]) map[string]*podChanges {
	byNode := map[string]*podChanges{}
	changesFor := func(pod *Pod) *podChanges {
		name := pod.boundOrNominatedNode()
		if byNode[name] == nil {
			byNode[name] = &podChanges{}
		}
		return byNode[name]
	}
	for _, pod := range added {
		changes := changesFor(pod)
		changes.added = append(changes.added, pod)
	}
	for pod := range removed {
		changes := changesFor(pod)
		changes.removed = append(changes.removed, pod)
	}
	delete(byNode, "")
	return byNode
}

// mergeInQueueOrder adds a few pods to many that are in queue order already.
func mergeInQueueOrder(sorted, more []*Pod) []*Pod {
	slices.SortFunc(more, compareQueueOrder)
	merged := make([]*Pod, 0, len(sorted)+len(more))
	for _, pod := range more {
		before, _ := slices.BinarySearchFunc(sorted, pod, compareQueueOrder)
		merged = append(merged, sorted[:before]...)
		merged = append(merged, pod)
		sorted = sorted[before:]
	}
	return append(merged, sorted...)
}

func (n *nodePods) all() []*Pod {
	if n == nil {
		return nil
	}
	return n.pods
}

func (n *nodePods) set() *placement.PodSet {
	if n == nil {
		return nil
	}
	return n.placement
}

// with returns the pods after some changes. Those that stay keep their order, and come before the new ones.
func (n *nodePods) with(changes *podChanges) *nodePods {
	isRemoved := func(pod *Pod) bool { return slices.Contains(changes.removed, pod) }
	return &nodePods{
		pods:      slices.DeleteFunc(slices.Concat(n.all(), changes.added), isRemoved),
		placement: n.set().Without(forPlacement(changes.removed)...).With(forPlacement(changes.added)...),
	}
}

func forPlacement(pods []*Pod) []*placement.Pod {
	placements := make([]*placement.Pod, len(pods))
	for i, pod := range pods {
		placements[i] = &pod.placement
	}
	return placements
}
