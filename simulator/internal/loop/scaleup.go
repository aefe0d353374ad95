package loop

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/placement"
)

// option is a way to grow.
type option struct {
	group *group
	nodes int
	// waste is how much of the new nodes would stay unused, in thousandths summed
	// over the resources. It is whole, so that rounding cannot break a tie.
	waste int
}

func (l *Loop) scaleUp(ctx context.Context, v *view, groups []*group) (bool, error) {
	best := l.chooseOption(v, groups)
	if best.group == nil {
		return false, nil
	}
	id := best.group.GetId()
	request := &pb.NodeGroupIncreaseSizeRequest{Id: id, Delta: int32(best.nodes)}
	if _, err := l.provider.NodeGroupIncreaseSize(ctx, request); err != nil {
		l.backOff(id, "a scale-up was refused")
		return false, err
	}
	l.lastAdd = time.Now()
	return true, nil
}

// chooseOption picks the group that wastes least. Of equals it picks the first in the configuration.
func (l *Loop) chooseOption(v *view, groups []*group) (best option) {
	simulation, waiting := v.placeOnPresentAndComing(groups)
	for _, g := range groups {
		if v.now.Before(l.backedOff[g.GetId()]) {
			continue
		}
		if short := int(g.GetMinSize()) - g.target; short > 0 && l.settings.EnforceMinSize {
			return option{group: g, nodes: short}
		}
		headroom := int(g.GetMaxSize()) - g.target
		if headroom <= 0 || len(waiting) == 0 {
			continue
		}
		packed := simulation.Fork().Estimate(g.template, waiting, headroom, nil)
		o := option{group: g, nodes: packed.Len(), waste: wasteOf(packed, g.template)}
		if o.nodes > 0 && (best.group == nil || o.waste < best.waste) {
			best = o
		}
	}
	return best
}

// placeOnPresentAndComing returns the pending pods that need yet another node.
func (v *view) placeOnPresentAndComing(groups []*group) (*placement.Simulation, []*placement.PendingPod) {
	objects := v.objects
	var open []*placement.Node
	starting := map[*node]bool{}
	for _, g := range groups {
		objects.Templates = append(objects.Templates, g.template)
		for _, id := range g.coming {
			var bound []*placement.Pod
			if n := v.byProviderID[id]; n != nil {
				bound, starting[n] = n.Pods, true
			}
			objects.Nodes = append(objects.Nodes, g.template.Starting(id, bound))
		}
	}
	coming := slices.Clone(objects.Nodes)
	for _, n := range v.nodes {
		if !starting[n] {
			objects.Nodes = append(objects.Nodes, n.Node)
		}
		if n.takesPods() {
			open = append(open, n.Node)
		}
	}
	cluster := placement.NewCluster(objects, v.pending)
	simulation := cluster.Simulate()
	if len(v.pending) == 0 {
		return simulation, nil
	}
	return simulation, simulation.NewPacker(append(open, coming...)...).PlaceAll(cluster.Pending, nil, nil)
}

// wasteOf counts every resource, so that idle GPUs tell against a group.
func wasteOf(packed *placement.Packer, template *placement.Node) (waste int) {
	allocatable := template.Object.Status.Allocatable
	for _, name := range slices.Sorted(maps.Keys(allocatable)) {
		size := allocatable[name]
		if packed.Len() > 0 && !size.IsZero() && name != corev1.ResourcePods && name != corev1.ResourceEphemeralStorage {
			waste += int(math.Round(1000 * packed.Unused(name, template)))
		}
	}
	return waste
}
