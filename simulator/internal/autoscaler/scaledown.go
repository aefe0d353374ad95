package autoscaler

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
)

// unneeded is the timer of a node that could be removed.
type unneeded struct {
	since time.Time
	// awaitsCompletion is set while it has a pod that must be left to end.
	awaitsCompletion bool
}

// scaleDown returns the actions that remove unneeded nodes. A node whose timers have expired is tainted in one scan,
// and drained and deleted in later ones, by when the scheduler has seen the taint.
func (s *scan) scaleDown() (actions []Action) {
	if !s.settings.ScaleDown {
		return nil
	}
	for _, g := range s.groups {
		actions = append(actions, s.continueDeletions(g)...)
	}
	actions = append(actions, s.startDeletions(s.findUnneeded())...)
	for _, g := range s.groups {
		actions = append(actions, s.markCandidates(g)...)
	}
	return actions
}

// markCandidates puts the deletion candidate taint on a group's unneeded nodes, and removes it from the others.
func (s *scan) markCandidates(g *group) (actions []Action) {
	for _, n := range g.ready {
		_, wanted := g.unneeded[n.Object.Name]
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

// ScaleDownResumes returns the end of --scale-down-delay-after-add, before which no node of any group is removed.
func (l *Loop) ScaleDownResumes() time.Time { return l.lastAdd.Add(l.settings.DelayAfterAdd) }

// UnneededSince returns since when a node has been unneeded. It is zero if the node is needed, or is kept until one of
// its pods has ended.
func (l *Loop) UnneededSince(group, node string) time.Time {
	if timer := l.memoryOf(group).unneeded[node]; !timer.awaitsCompletion {
		return timer.since
	}
	return time.Time{}
}

// Forget drops the timers of a deleted node. A caller whose views have unlisted nodes must call it, because the loop
// cannot tell a deleted node from an unlisted one.
func (l *Loop) Forget(group, node, providerID string) {
	memory := l.memoryOf(group)
	delete(memory.unregistered, providerID)
	delete(memory.unneeded, node)
	delete(memory.rechecks, node)
}

// candidate is a Ready node, with the timers that the last scan has left it.
type candidate struct {
	*node
	group *group
	// since is when it became unneeded, or now if it was needed.
	since   time.Time
	recheck recheck
	// isEligible is set if it is underused, and its group may shrink.
	isEligible bool
	// isEmpty is as of the start of the scan, before any pod has been moved to it.
	isEmpty bool
}

// findUnneeded returns the underused nodes whose pods all fit elsewhere, and updates the unneeded and recheck timers.
func (s *scan) findUnneeded() (found []*candidate) {
	for _, c := range s.listCandidates() {
		timers, name := c.group.unneeded, c.Object.Name
		delete(timers, name)
		if s.awaitsRecheck(c) || !c.isEligible {
			continue
		}
		if !s.vacate(c.node) {
			s.markUnremovable(c)
			continue
		}
		timers[name] = unneeded{c.since, slices.ContainsFunc(c.apiPods, s.settings.awaitsCompletion)}
		found = append(found, c)
	}
	return found
}

// listCandidates returns the Ready nodes in the order in which their removal is simulated: first the empty ones, so
// that no pod is moved onto one, and then those that have been unneeded longest. It moves the timers into the
// candidates, and findUnneeded stores them again.
func (s *scan) listCandidates() (candidates []*candidate) {
	for _, g := range s.groups {
		for _, n := range g.ready {
			name := n.Object.Name
			candidates = append(candidates, &candidate{
				node: n, group: g, since: cmp.Or(g.unneeded[name].since, s.now),
				recheck:    g.rechecks[name],
				isEmpty:    s.isEmpty(n),
				isEligible: !n.isToBeDeleted() && g.targetSize() > g.MinSize && s.IsWithinThreshold(n.Node),
			})
		}
		// If the view lists all nodes, this drops the timers of deleted ones.
		if g.Unlisted == 0 {
			clear(g.unneeded)
			clear(g.rechecks)
		}
	}
	slices.SortStableFunc(candidates, func(a, b *candidate) int {
		switch {
		case a.isEmpty == b.isEmpty:
			return cmp.Or(a.since.Compare(b.since), cmp.Compare(a.rank, b.rank))
		case a.isEmpty:
			return -1
		}
		return 1
	})
	return candidates
}

func (n *node) isToBeDeleted() bool { return IsToBeDeleted(n.Object) }

// isEmpty reports whether a node has no pod that would have to move.
func (s *scan) isEmpty(n *node) bool {
	return !slices.ContainsFunc(n.apiPods, s.settings.needsAnotherNode)
}

func (s *scan) podsToMove(n *node) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.apiPods), func(pod *corev1.Pod) bool {
		return !s.settings.needsAnotherNode(pod)
	})
}

// IsWithinThreshold reports whether a node's utilization is at or below the scale-down threshold. As in
// cluster-autoscaler, that is its GPUs' utilization if it has any, and otherwise the higher of CPU and memory. Of
// several GPU resources, the first by name counts. The node must be without its expendable pods.
func (l *Loop) IsWithinThreshold(n *placement.Node) bool {
	if len(n.Pods.All()) == 0 {
		return true
	}
	size, requested := n.Allocatable(), n.Pods.Requests()
	used := func(name corev1.ResourceName) float64 {
		var ignored int64
		for _, pod := range n.Pods.All() {
			if l.settings.IgnoresDaemonSetUse && pod.DaemonSet != "" {
				ignored += pod.Spec.Requests[name]
			}
		}
		return float64(requested.Get(name)-ignored) / float64(max(size.Get(name)-ignored, 1))
	}
	var gpu corev1.ResourceName
	for name := range size.Others {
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
	toMove := s.podsToMove(from)
	if slices.ContainsFunc(toMove, s.blocksNow) || (len(toMove) > 0 && !s.move(from, toMove)) {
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
