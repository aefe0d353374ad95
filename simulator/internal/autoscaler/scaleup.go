package autoscaler

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
)

// growable is a group that may grow, with the waiting pods that fit a new node of it.
type growable struct {
	*group
	fitting []*placement.PendingPod
}

// option is a possible scale-up: a group, how many nodes to add, and the pods that those would take.
type option struct {
	group *group
	// similar holds the groups that the nodes would be shared with.
	similar []*group
	nodes   int
	pods    []*placement.PendingPod
}

// scaleUp returns the actions of one scale-up, or none if no group should grow. A group below its minimum size comes
// first, and one in backoff is skipped. Otherwise the expanders choose among the groups that would help a pending pod.
func (s *scan) scaleUp() []Action {
	simulation, pending, waiting := s.placeOnExistingNodes()
	var groups []*growable
	for _, g := range s.groups {
		if s.now.Before(g.backoff.ends()) {
			continue
		}
		if size := g.targetSize(); size < g.MinSize && s.settings.EnforceMinSize && size < g.MaxSize() {
			return []Action{ScaleUp{g.Name, min(g.MinSize, g.MaxSize()) - size}}
		}
		fitting := simulation.WithRoom(waiting, g.newNode)
		if len(fitting) == 0 {
			continue
		}
		all := fitting
		if len(pending) > len(waiting) && s.settings.WaitsForMorePods {
			all = simulation.WithRoom(pending, g.newNode)
		}
		if until := s.newPodDelayEnds(all); until.After(s.now) {
			s.postponed = append(s.postponed, Postpone{Group: g.Name, Until: until})
		} else if g.headroom() > 0 {
			groups = append(groups, &growable{g, fitting})
		}
	}
	var options []*option
	for _, g := range groups {
		if o := s.estimate(simulation.Fork(), g, s.similarTo(g, groups)); o.nodes > 0 {
			options = append(options, o)
		}
	}
	if len(options) == 0 {
		return nil
	}
	best := s.expand(options)
	return divide(best.nodes, append([]*group{best.group}, best.similar...))
}

// estimate packs a group's pods onto new nodes, the largest pod first, as far as the group and the similar ones may
// grow.
func (s *scan) estimate(simulation *placement.Simulation, g *growable, similar []*group) *option {
	limit := g.headroom()
	for _, other := range similar {
		limit += other.headroom()
	}
	allocatable := g.Template.Status.Allocatable
	cpu, memory := float64(max(allocatable.Cpu().MilliValue(), 1)), float64(max(allocatable.Memory().Value(), 1))
	size := func(pod *placement.PendingPod) float64 {
		return float64(pod.Spec.Requests[corev1.ResourceCPU])/cpu +
			float64(pod.Spec.Requests[corev1.ResourceMemory])/memory
	}
	slices.SortStableFunc(g.fitting, func(a, b *placement.PendingPod) int {
		return cmp.Compare(size(b), size(a))
	})
	o := &option{group: g.group, similar: similar}
	isPlaced := make([]bool, len(s.pending))
	take := func(pod *placement.PendingPod, _ int) {
		isPlaced[pod.Index] = true
		o.pods = append(o.pods, pod)
	}
	packed := simulation.Estimate(g.newNode, g.fitting, min(limit, s.settings.MaxNodesPerScaleUp), take)
	// At the limit, smaller pods may still fit on the nodes that have been added.
	left := slices.DeleteFunc(slices.Clone(g.fitting), func(pod *placement.PendingPod) bool {
		return isPlaced[pod.Index]
	})
	packed.PlaceAll(left, nil, take)
	o.nodes = packed.Len()
	return o
}

// Cluster-autoscaler delays a scale-up while all the pods that need a node are younger than newPodAge, or all those
// with GPUs are younger than newGPUPodAge, because more are likely to follow.
const newPodAge, newGPUPodAge = 2 * time.Second, 30 * time.Second

// newPodDelayEnds returns when the pending pods that fit a group are old enough to trigger a scale-up. It also counts
// the pods that fit an upcoming node, since cluster-autoscaler packs in no fixed order, and may find any of them left
// over.
func (s *scan) newPodDelayEnds(fitting []*placement.PendingPod) time.Time {
	if !s.settings.WaitsForMorePods {
		return time.Time{}
	}
	oldest := s.now
	var oldestWithGPUs time.Time
	for _, pod := range fitting {
		created := s.created[pod.Index]
		if !oldestWithGPUs.IsZero() && !created.Before(oldestWithGPUs) {
			continue
		}
		oldest = earlier(oldest, created)
		if resources.GPUs(pod.Spec.Requests) > 0 {
			oldestWithGPUs = earlier(cmp.Or(oldestWithGPUs, created), created)
		}
	}
	return later(oldest.Add(newPodAge), oldestWithGPUs.Add(newGPUPodAge))
}

func earlier(a, b time.Time) time.Time { return slices.MinFunc([]time.Time{a, b}, time.Time.Compare) }
func later(a, b time.Time) time.Time   { return slices.MaxFunc([]time.Time{a, b}, time.Time.Compare) }

// placeOnExistingNodes simulates scheduling the pending pods on the Ready nodes, and then on the upcoming ones. It
// returns all pending pods, and in waiting those that need a new node. All results are nil if no pod is pending.
func (s *scan) placeOnExistingNodes() (_ *placement.Simulation, pending, waiting []*placement.PendingPod) {
	if len(s.pending) == 0 {
		return nil, nil, nil
	}
	objects := s.objects
	var open []*placement.Node
	starting := map[*node]bool{}
	for _, g := range s.groups {
		objects.Templates = append(objects.Templates, g.newNode)
		for _, id := range g.starting {
			var bound *placement.PodSet
			if n := s.byProviderID[id]; n != nil {
				bound = n.Pods
				starting[n] = true
			}
			objects.Nodes = append(objects.Nodes, g.newNode.StartingCopy(id, bound))
		}
	}
	upcoming := slices.Clone(objects.Nodes)
	for _, n := range s.nodes {
		if !starting[n] {
			objects.Nodes = append(objects.Nodes, n.Node)
		}
		if n.takesPods() {
			open = append(open, n.Node)
		}
	}
	cluster := placement.NewCluster(objects, s.pending)
	simulation := cluster.Simulate()
	packer := simulation.NewPacker(append(open, upcoming...)...)
	return simulation, cluster.Pending, packer.PlaceAll(cluster.Pending, nil, nil)
}
