package autoscaler

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
)

// option is a possible scale-up: a group, and how many nodes to add to it.
type option struct {
	group *group
	nodes int
	// waste is how much of the new nodes would stay unused, in thousandths summed
	// over the resources. It is an integer, so that rounding cannot break a tie.
	waste int
}

// chooseOption returns the scale-up that helps pending pods with the least waste, and on a tie the first group in the
// configuration. A group below its minimum size comes before that, and one in backoff is skipped. The option has no
// group if none should grow.
func (s *scan) chooseOption() (best option) {
	simulation, pending, waiting := s.placeOnExistingNodes()
	for _, g := range s.groups {
		if s.now.Before(s.BackoffEnds(g.Name)) {
			continue
		}
		if size := g.targetSize(); size < g.MinSize && s.settings.EnforceMinSize && size < g.MaxSize() {
			return option{group: g, nodes: min(g.MinSize, g.MaxSize()) - size}
		}
		hasRoom := func(pod *placement.PendingPod) bool { return simulation.HasRoom(pod, g.newNode) }
		if !slices.ContainsFunc(waiting, hasRoom) {
			continue
		}
		if until := s.newPodDelayEnds(pending, hasRoom); until.After(s.now) {
			s.postponed = append(s.postponed, Postpone{Group: g.Name, Until: until})
			continue
		}
		if g.MaxSize() <= g.targetSize() {
			continue
		}
		headroom := g.MaxSize() - g.targetSize()
		packed := simulation.Fork().Estimate(g.newNode, waiting, headroom, nil)
		o := option{group: g, nodes: packed.Len(), waste: wasteOf(packed, g.newNode)}
		if o.nodes > 0 && (best.group == nil || o.waste < best.waste) {
			best = o
		}
	}
	return best
}

// Cluster-autoscaler delays a scale-up while all the pods that need a node are younger than newPodAge, or all those
// with GPUs are younger than newGPUPodAge, because more are likely to follow.
const newPodAge, newGPUPodAge = 2 * time.Second, 30 * time.Second

// newPodDelayEnds returns when the pending pods that fit a group are old enough to trigger a scale-up. It also counts
// the pods that fit an upcoming node, since cluster-autoscaler packs in no fixed order, and may find any of them left
// over.
func (s *scan) newPodDelayEnds(pending []*placement.PendingPod, hasRoom func(*placement.PendingPod) bool) time.Time {
	if !s.settings.WaitsForMorePods {
		return time.Time{}
	}
	oldest := s.now
	var oldestWithGPUs time.Time
	for _, pod := range pending {
		created := s.created[pod.Index]
		if (!oldestWithGPUs.IsZero() && !created.Before(oldestWithGPUs)) || !hasRoom(pod) {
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

// wasteOf returns the unused share of the packed nodes, in thousandths summed over the resources. It counts extended
// resources too, so that idle GPUs count against a group.
func wasteOf(packed *placement.Packer, template *placement.Node) (waste int) {
	allocatable := template.Object.Status.Allocatable
	for _, name := range slices.Sorted(maps.Keys(allocatable)) {
		size := allocatable[name]
		ignored := name == corev1.ResourcePods || name == corev1.ResourceEphemeralStorage
		if packed.Len() > 0 && !size.IsZero() && !ignored {
			waste += int(math.Round(1000 * packed.UnusedShare(name, template)))
		}
	}
	// DRA devices count as wholly unused. A pod that needs them fits no group without them, so this only keeps other
	// pods away.
	if len(template.Slices) > 0 {
		waste += 1000
	}
	return waste
}
