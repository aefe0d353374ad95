package loop

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// cluster-autoscaler's own markers.
const (
	toBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"
	safeToEvict      = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// scaleDown taints unneeded nodes in one scan, and drains and deletes them in
// later ones, by when the scheduler has seen the taint.
func (s *scan) scaleDown() (actions []Action) {
	if !s.settings.ScaleDown {
		return nil
	}
	unneeded := map[string]time.Time{}
	for _, g := range s.groups {
		tainted := slices.DeleteFunc(slices.Clone(g.ready), func(n *node) bool { return !n.isToBeDeleted() })
		actions = append(actions, drainAndDelete(g, tainted)...)
		for _, n := range s.findUnneeded(g, g.targetSize()-len(tainted)-g.MinSize) {
			since := cmp.Or(s.unneeded[n.Object.Name], s.now)
			unneeded[n.Object.Name] = since
			if s.now.Sub(since) >= s.settings.UnneededTime && s.now.Sub(s.lastAdd) >= s.settings.DelayAfterAdd {
				actions = append(actions, taint(n.Object, s.now))
			}
		}
	}
	s.unneeded = unneeded
	return actions
}

// findUnneeded returns at most limit nodes whose pods all fit elsewhere. A group that is growing has none.
func (s *scan) findUnneeded(g *group, limit int) (unneeded []*node) {
	if len(g.ready) < g.targetSize() {
		return nil
	}
	// Empty nodes first, so that no pod is moved onto one.
	slices.SortStableFunc(g.ready, func(a, b *node) int {
		return min(len(a.podsToMove()), 1) - min(len(b.podsToMove()), 1)
	})
	for _, n := range g.ready {
		if len(unneeded) < limit && !n.isToBeDeleted() && s.isUnderused(n) && s.vacate(n) {
			unneeded = append(unneeded, n)
		}
	}
	return unneeded
}

func (n *node) isToBeDeleted() bool {
	return taints.TaintKeyExists(n.Object.Spec.Taints, toBeDeletedTaint)
}

// podsToMove are those that would need another node.
func (n *node) podsToMove() []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.apiPods), func(pod *corev1.Pod) bool {
		return pods.IsDaemon(pod) || pod.DeletionTimestamp != nil
	})
}

// isUnderused judges a GPU node by its GPUs alone, as cluster-autoscaler does.
func (l *Loop) isUnderused(n *node) bool {
	if len(n.podsToMove()) == 0 {
		return true
	}
	size, requested := resources.From(n.Object.Status.Allocatable), n.Pods.Requests()
	used := func(name corev1.ResourceName) float64 { return float64(requested.Get(name)) / float64(size[name]) }
	for _, name := range slices.Sorted(maps.Keys(size)) {
		if resources.IsGPU(name) {
			return used(name) < l.settings.GPUThreshold
		}
	}
	return max(used(corev1.ResourceCPU), used(corev1.ResourceMemory)) < l.settings.Threshold
}

// vacate moves a node's pods to other nodes, within the scan, if all of them can go.
func (s *scan) vacate(from *node) bool {
	toMove := from.podsToMove()
	if slices.ContainsFunc(toMove, blocksScaleDown) || (len(toMove) > 0 && !s.move(from, toMove)) {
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

func blocksScaleDown(pod *corev1.Pod) bool {
	if safe, err := strconv.ParseBool(pod.Annotations[safeToEvict]); err == nil {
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
		case slices.ContainsFunc(bound, blocksScaleDown):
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

func taint(node *corev1.Node, now time.Time) SetTaints {
	taint := corev1.Taint{
		Key:    toBeDeletedTaint,
		Value:  strconv.FormatInt(now.Unix(), 10),
		Effect: corev1.TaintEffectNoSchedule,
	}
	return SetTaints{node, append(slices.Clone(node.Spec.Taints), taint)}
}

func untaint(node *corev1.Node) SetTaints {
	rest, _ := taints.DeleteTaintsByKey(node.Spec.Taints, toBeDeletedTaint)
	return SetTaints{node, rest}
}
