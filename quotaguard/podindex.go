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
	// unbound holds the pods that have no node, in their turn.
	unbound []*Pod
	// notRunning holds those, and the pods that are starting or terminating, in the order in which they came.
	notRunning []*Pod
}

// nodePods is the pods of one node. A nil nodePods is empty.
type nodePods struct {
	pods      []*Pod
	placement *placement.PodSet
}

// podChanges is pods that come and go.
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
	next.unbound = mergeInTurn(slices.DeleteFunc(slices.Clone(x.unbound), removed.Has), unbound)
	return next
}

func changesByNode(added []*Pod, removed sets.Set[*Pod]) map[string]*podChanges {
	byNode := map[string]*podChanges{}
	changesFor := func(pod *Pod) *podChanges {
		name := pod.nodeWithRoomTaken()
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

// mergeInTurn adds a few pods to many that are in their turn already.
func mergeInTurn(sorted, more []*Pod) []*Pod {
	slices.SortFunc(more, inTurn)
	merged := make([]*Pod, 0, len(sorted)+len(more))
	for _, pod := range more {
		before, _ := slices.BinarySearchFunc(sorted, pod, inTurn)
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
