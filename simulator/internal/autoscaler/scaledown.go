package autoscaler

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// scaleDown returns the actions that remove unneeded nodes. A node whose timers have expired is tainted in one scan,
// and drained and deleted in later ones, by when the scheduler has seen the taint. No node is chosen from a group that
// is still growing.
func (s *scan) scaleDown() (actions []Action) {
	if !s.settings.ScaleDown {
		return nil
	}
	for _, g := range s.groups {
		tainted := slices.DeleteFunc(slices.Clone(g.ready), func(n *node) bool { return !n.isToBeDeleted() })
		actions = append(actions, drainAndDelete(g, tainted)...)
		limit := g.targetSize() - len(tainted) - g.MinSize
		if isGrowing := len(g.ready) < len(g.Instances); isGrowing {
			limit = 0
		}
		for _, n := range s.findUnneeded(g, limit) {
			if !s.now.Before(s.removalTime(s.unneeded[g.Name][n.Object.Name])) {
				delete(s.unneeded[g.Name], n.Object.Name)
				actions = append(actions, addToBeDeletedTaint(n.Object, s.now))
				n.isChosen = true
			}
		}
		actions = append(actions, s.markCandidates(g)...)
	}
	return actions
}

// markCandidates puts the deletion candidate taint on a group's unneeded nodes, and removes it from the others. A group
// at its minimum size has no candidates.
func (s *scan) markCandidates(g *group) (actions []Action) {
	for _, n := range g.ready {
		_, isUnneeded := s.unneeded[g.Name][n.Object.Name]
		wanted := isUnneeded && g.targetSize() > g.MinSize
		switch {
		case n.isChosen, n.isToBeDeleted(), wanted == IsCandidate(n.Object):
		case wanted:
			actions = append(actions, addCandidateTaint(n.Object, s.now))
		default:
			actions = append(actions, removeCandidateTaint(n.Object))
		}
	}
	return actions
}

// removalTime returns when an unneeded node may be removed: once both --scale-down-unneeded-time and
// --scale-down-delay-after-add have passed.
func (l *Loop) removalTime(unneededSince time.Time) time.Time {
	return later(unneededSince.Add(l.settings.UnneededTime), l.lastAdd.Add(l.settings.DelayAfterAdd))
}

// NextRemoval returns the earliest time at which one of a group's unneeded nodes may be removed. It is zero if the
// group has none.
func (l *Loop) NextRemoval(group string) time.Time {
	var earliest time.Time
	for _, since := range l.unneeded[group] {
		if earliest.IsZero() || since.Before(earliest) {
			earliest = since
		}
	}
	if earliest.IsZero() {
		return earliest
	}
	return l.removalTime(earliest)
}

// Forget drops the timers of a deleted node. A caller whose views have unlisted nodes must call it, because the loop
// cannot tell a deleted node from an unlisted one.
func (l *Loop) Forget(group, node string) {
	delete(l.unneeded[group], node)
	delete(l.rechecks[group], node)
}

// findUnneeded returns at most limit underused nodes whose pods all fit elsewhere, and updates the group's unneeded and
// recheck timers. An empty node's timer runs even while its group cannot shrink.
func (s *scan) findUnneeded(g *group, limit int) (unneeded []*node) {
	last, rechecks := s.unneeded[g.Name], s.rechecks[g.Name]
	// If the view lists all nodes, start new maps, which drops the timers of deleted nodes.
	if last == nil || g.Unlisted == 0 {
		s.unneeded[g.Name] = map[string]time.Time{}
		s.rechecks[g.Name] = map[string]recheck{}
	}
	since := func(n *node) time.Time { return cmp.Or(last[n.Object.Name], s.now) }
	// Empty nodes first, so that no pod is moved onto one.
	slices.SortStableFunc(g.ready, func(a, b *node) int {
		switch {
		case a.isEmpty() == b.isEmpty():
			return since(a).Compare(since(b))
		case a.isEmpty():
			return -1
		}
		return 1
	})
	for _, n := range g.ready {
		isUnderused := !n.isToBeDeleted() && s.isUnderused(n)
		skip := s.updateRecheck(g, n, rechecks[n.Object.Name], isUnderused)
		isEligible := isUnderused && !skip
		isVacated := false
		if isEligible && len(unneeded) < limit {
			isVacated = s.vacate(n)
		}
		if isVacated {
			unneeded = append(unneeded, n)
		}
		if isVacated || (isEligible && n.isEmpty()) {
			s.unneeded[g.Name][n.Object.Name] = since(n)
		} else {
			delete(s.unneeded[g.Name], n.Object.Name)
		}
	}
	return unneeded
}

func (n *node) isToBeDeleted() bool { return IsToBeDeleted(n.Object) }

// needsAnotherNode reports whether a pod would have to be rescheduled if its node were deleted.
func needsAnotherNode(pod *corev1.Pod) bool {
	return !pods.IsDaemon(pod) && pod.DeletionTimestamp == nil
}

// isEmpty reports whether a node has only DaemonSet pods and terminating pods.
func (n *node) isEmpty() bool { return !slices.ContainsFunc(n.apiPods, needsAnotherNode) }

func (n *node) podsToMove() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.apiPods), func(pod *corev1.Pod) bool { return !needsAnotherNode(pod) })
}

func (l *Loop) isUnderused(n *node) bool {
	return n.isEmpty() || l.IsWithinThreshold(n.Node)
}

// IsWithinThreshold reports whether a node's utilization is at or below the scale-down threshold. As in
// cluster-autoscaler, that is its GPUs' utilization if it has any, and otherwise the higher of CPU and memory. Of
// several GPU resources, the first by name counts.
func (l *Loop) IsWithinThreshold(n *placement.Node) bool {
	size := n.Object.Status.Allocatable
	requested := n.Pods.Requests()
	used := func(name corev1.ResourceName) float64 {
		return float64(requested.Get(name)) / float64(resources.RoundUp(name, size[name]))
	}
	var gpu corev1.ResourceName
	for name := range size {
		if resources.IsGPU(name) {
			gpu = min(cmp.Or(gpu, name), name)
		}
	}
	if gpu != "" {
		return used(gpu) <= l.settings.GPUThreshold
	}
	return max(used(corev1.ResourceCPU), used(corev1.ResourceMemory)) <= l.settings.Threshold
}

// vacate simulates the removal of a node, and reports whether all its pods can be evicted and fit elsewhere. If so, the
// rest of the scan sees them on their new nodes.
func (s *scan) vacate(from *node) bool {
	toMove := from.podsToMove()
	if slices.ContainsFunc(toMove, BlocksScaleDown) {
		return false
	}
	if len(toMove) > 0 && !s.move(from, toMove) {
		return false
	}
	from.closed = true
	from.vacated = true
	return true
}

// move places copies of a node's pods on the scan's other nodes, and reports whether all of them fit. If not, it
// changes nothing.
func (s *scan) move(from *node, toMove []*corev1.Pod) bool {
	objects := s.objects
	var targets []*node
	var open []*placement.Node
	for _, n := range s.nodes {
		if n == from || n.vacated {
			continue
		}
		objects.Nodes = append(objects.Nodes, n.Node)
		if n.takesPods() {
			targets = append(targets, n)
			open = append(open, n.Node)
		}
	}
	moved := make([]*corev1.Pod, len(toMove))
	replacements := make([]*placement.Pod, len(toMove))
	for i, pod := range toMove {
		moved[i] = new(*pod)
		moved[i].Spec.NodeName = ""
		replacements[i] = new(s.reader.Read(moved[i]))
	}

	cluster := placement.NewCluster(objects, replacements)
	destinations := make([]*node, len(toMove))
	note := func(pod *placement.PendingPod, i int) { destinations[pod.Index] = targets[i] }
	if left := cluster.Simulate().NewPacker(open...).PlaceAll(cluster.Pending, nil, note); len(left) > 0 {
		return false
	}
	for i, to := range destinations {
		to.apiPods = append(to.apiPods, moved[i])
		to.Pods = to.Pods.With(replacements[i])
	}
	return true
}

// BlocksScaleDown reports whether a pod prevents the removal of its node. The safe-to-evict annotation decides. Without
// it, a pod blocks scale-down if it has no controller.
func BlocksScaleDown(pod *corev1.Pod) bool {
	if safe, err := strconv.ParseBool(pod.Annotations[workload.SafeToEvictAnnotation]); err == nil {
		return !safe
	}
	return metav1.GetControllerOfNoCopy(pod) == nil
}

// drainAndDelete returns the next action for the nodes that an earlier scan has tainted: delete the empty ones, untaint
// those that now have a blocking pod, and drain the others.
func drainAndDelete(g *group, tainted []*node) (actions []Action) {
	var empty []*corev1.Node
	for _, n := range tainted {
		n.closed = true
		// Pods with no node name are only nominated, or were moved here within this scan.
		bound := slices.DeleteFunc(n.podsToMove(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
		switch {
		case len(bound) == 0:
			empty = append(empty, n.Object)
		case slices.ContainsFunc(bound, BlocksScaleDown):
			actions = append(actions, removeToBeDeletedTaint(n.Object))
		default:
			actions = append(actions, Drain{n.Object, bound})
		}
	}
	if len(empty) > 0 {
		actions = append(actions, ScaleDown{g.Name, empty})
	}
	return actions
}
