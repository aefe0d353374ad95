package quotaguard

import (
	"cmp"

	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

// samples holds the registered nodes as the scheduler sees them, and for each group a sample of what a new node will
// be running.
type samples struct {
	// registered is indexed like inventory.all. It is nil for an instance that has no Node yet.
	registered []*placement.Node
	// byGroup is indexed like tenancy.groups. It is nil for a group that has never shown a started node.
	byGroup []*placement.NodeSample
}

// pickSamples picks each group's sample from its started nodes. A group that has none keeps its sample from History.
func pickSamples(in *input, nodes *inventory) *samples {
	s := &samples{
		registered: registeredNodes(in, nodes),
		byGroup:    make([]*placement.NodeSample, len(nodes.groups)),
	}
	for i, g := range nodes.groups {
		started := make([]*placement.Node, 0, len(g.nodes))
		for _, n := range g.nodes {
			registered := s.registered[n.index]
			if registered != nil && n.instance.State != nodegroup.Deleting && !in.options.HasStartupTaint(n.taints) {
				started = append(started, registered)
			}
		}
		s.byGroup[i] = cmp.Or(in.daemonSets.PickSample(started, in.Now), in.History.samples[g.group.Name])
	}
	return s
}

// registeredNodes gives each node that has registered its pods, its CSINode and its devices.
func registeredNodes(in *input, nodes *inventory) []*placement.Node {
	csiNodes := make(map[string]*storagev1.CSINode, len(in.CSINodes))
	for _, csiNode := range in.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	registered := make([]*placement.Node, len(nodes.all))
	storage := make([]placement.Node, len(nodes.all))
	for i := range nodes.all {
		n := &nodes.all[i]
		if n.object == nil {
			continue
		}
		name := n.name()
		storage[i] = placement.Node{
			NodeFacts: n.forPlacement, Pods: in.pods.byNode[name].set(), CSINode: csiNodes[name],
		}
		storage[i].Slices = n.resourceSlices(in.devices)
		registered[i] = &storage[i]
	}
	return registered
}

// resourceSlices returns the slices that a node has published. If the snapshot may have left them out, the node is
// assumed to have the devices that it was created with.
func (n *node) resourceSlices(devices *dra.Index) []*resourceapi.ResourceSlice {
	published := devices.SlicesOf(n.name())
	if len(published) == 0 && !devices.AllSlices {
		return n.expectedSlices()
	}
	return published
}

// expectedSlices returns the devices that a node was created with.
func (n *node) expectedSlices() []*resourceapi.ResourceSlice {
	if n.owner == nil {
		return expectedSlices(nil, n.slice)
	}
	return expectedSlices(n.owner.group, n.slice)
}

// expectedSlices returns the slice that a simulated node's labels declare or, with none, those of a group of real
// nodes. Either argument may be nil.
func expectedSlices(g *group, declared *resourceapi.ResourceSlice) []*resourceapi.ResourceSlice {
	switch {
	case declared != nil:
		return []*resourceapi.ResourceSlice{declared}
	case g != nil:
		return g.UpstreamSlices()
	}
	return nil
}
