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

// scaleDown taints unneeded nodes in one scan, and drains and deletes them in
// later ones, by when the scheduler has seen the taint.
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
				actions, n.isChosen = append(actions, taint(n.Object, s.now)), true
			}
		}
		actions = append(actions, s.markCandidates(g)...)
	}
	return actions
}

// markCandidates marks the nodes whose timers run, unless their group is at its minimum.
func (s *scan) markCandidates(g *group) (actions []Action) {
	for _, n := range g.ready {
		_, isUnneeded := s.unneeded[g.Name][n.Object.Name]
		switch wanted := isUnneeded && g.targetSize() > g.MinSize; {
		case n.isChosen, n.isToBeDeleted(), wanted == IsCandidate(n.Object):
		case wanted:
			actions = append(actions, mark(n.Object, s.now))
		default:
			actions = append(actions, unmark(n.Object))
		}
	}
	return actions
}

func (l *Loop) removalTime(unneededSince time.Time) time.Time {
	return later(unneededSince.Add(l.settings.UnneededTime), l.lastAdd.Add(l.settings.DelayAfterAdd))
}

// NextRemoval is the earliest that a group's timers let one of its unneeded nodes go. It is zero if it has none.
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

// Forget is for a node that has gone, if the views that follow may leave some of its group's nodes unlisted.
func (l *Loop) Forget(group, node string) {
	delete(l.unneeded[group], node)
	delete(l.rechecks[group], node)
}

// findUnneeded returns at most limit nodes whose pods all fit elsewhere, and keeps their timers.
// An empty node's timer runs even while its group cannot shrink.
func (s *scan) findUnneeded(g *group, limit int) (unneeded []*node) {
	last, rechecks := s.unneeded[g.Name], s.rechecks[g.Name]
	if last == nil || g.Unlisted == 0 {
		s.unneeded[g.Name], s.rechecks[g.Name] = map[string]time.Time{}, map[string]recheck{}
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
		mayGo := !s.isLeftAlone(g, n, rechecks[n.Object.Name], isUnderused) && isUnderused
		isVacated := mayGo && len(unneeded) < limit && s.vacate(n)
		if isVacated {
			unneeded = append(unneeded, n)
		}
		if isVacated || (mayGo && n.isEmpty()) {
			s.unneeded[g.Name][n.Object.Name] = since(n)
		} else {
			delete(s.unneeded[g.Name], n.Object.Name)
		}
	}
	return unneeded
}

func (n *node) isToBeDeleted() bool { return IsToBeDeleted(n.Object) }

// needsAnotherNode reports whether a pod would have to move if its node went.
func needsAnotherNode(pod *corev1.Pod) bool {
	return !pods.IsDaemon(pod) && pod.DeletionTimestamp == nil
}

func (n *node) isEmpty() bool { return !slices.ContainsFunc(n.apiPods, needsAnotherNode) }

func (n *node) podsToMove() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.apiPods), func(pod *corev1.Pod) bool { return !needsAnotherNode(pod) })
}

func (l *Loop) isUnderused(n *node) bool {
	return n.isEmpty() || l.IsWithinThreshold(n.Node)
}

// IsWithinThreshold judges a GPU node by its GPUs alone, as cluster-autoscaler does.
func (l *Loop) IsWithinThreshold(n *placement.Node) bool {
	size, requested, gpu := n.Object.Status.Allocatable, n.Pods.Requests(), corev1.ResourceName("")
	used := func(name corev1.ResourceName) float64 {
		return float64(requested.Get(name)) / float64(resources.RoundUp(name, size[name]))
	}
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

// vacate moves a node's pods to other nodes, within the scan, if all of them can go.
func (s *scan) vacate(from *node) bool {
	toMove := from.podsToMove()
	if slices.ContainsFunc(toMove, BlocksScaleDown) || (len(toMove) > 0 && !s.move(from, toMove)) {
		return false
	}
	from.closed, from.vacated = true, true
	return true
}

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
			targets, open = append(targets, n), append(open, n.Node)
		}
	}
	moved, replacements := make([]*corev1.Pod, len(toMove)), make([]*placement.Pod, len(toMove))
	for i, pod := range toMove {
		moved[i] = new(*pod)
		moved[i].Spec.NodeName = ""
		replacements[i] = new(s.reader.Read(moved[i]))
	}

	cluster, destinations := placement.NewCluster(objects, replacements), make([]*node, len(toMove))
	note := func(pod *placement.PendingPod, i int) { destinations[pod.Index] = targets[i] }
	if left := cluster.Simulate().NewPacker(open...).PlaceAll(cluster.Pending, nil, note); len(left) > 0 {
		return false
	}
	for i, to := range destinations {
		to.apiPods, to.Pods = append(to.apiPods, moved[i]), to.Pods.With(replacements[i])
	}
	return true
}

// BlocksScaleDown reports whether a pod keeps its node.
func BlocksScaleDown(pod *corev1.Pod) bool {
	if safe, err := strconv.ParseBool(pod.Annotations[workload.SafeToEvictAnnotation]); err == nil {
		return !safe
	}
	return metav1.GetControllerOfNoCopy(pod) == nil
}

// drainAndDelete takes the nodes that an earlier scan has tainted.
func drainAndDelete(g *group, tainted []*node) (actions []Action) {
	var empty []*corev1.Node
	for _, n := range tainted {
		n.closed = true
		bound := slices.DeleteFunc(n.podsToMove(), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
		switch {
		case len(bound) == 0:
			empty = append(empty, n.Object)
		case slices.ContainsFunc(bound, BlocksScaleDown):
			actions = append(actions, untaint(n.Object))
		default:
			actions = append(actions, Drain{n.Object, bound})
		}
	}
	if len(empty) > 0 {
		actions = append(actions, ScaleDown{g.Name, empty})
	}
	return actions
}
