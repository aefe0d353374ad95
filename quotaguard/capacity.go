package quotaguard

import (
	"time"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// startLimit is how long after its boot time a node may still start. After that it counts as stuck.
	startLimit = 15 * time.Minute
	// SettleTime is how long the scheduler gets to use a node that has become Ready. Until then the node is fresh:
	// its room counts for every pending pod that fits it.
	SettleTime = 30 * time.Second
)

// capacity is the room that nodes offer to pending pods.
type capacity struct {
	inventory *inventory
	// groups is indexed like tenancy.groups, and nodes like inventory.all.
	groups []groupCapacity
	nodes  []nodeCapacity
	// objects is the cluster as the scheduler's filters see it.
	objects placement.Objects
}

// groupCapacity is the room that one group offers. A node that is cordoned or being deleted is in none of its lists.
type groupCapacity struct {
	// newNode is an empty node of the group, with its DaemonSet pods.
	newNode *placement.Node
	// fresh holds the nodes that are starting or have just become Ready, and settled those that have been Ready for
	// longer. stuck holds the ones that fail to start.
	fresh, settled, stuck []*nodeCapacity
}

// nodeCapacity is the room that one node offers.
type nodeCapacity struct {
	*node
	// pods holds the pods that are bound to it or nominated for it.
	pods *placement.PodSet
	// placement is the node as the scheduler sees it or, while it starts, as it will see it.
	placement *placement.Node
	starting  bool
	// empty is set for a started node that runs only DaemonSet pods.
	empty bool
	// failure says why a stuck node does not start.
	failure string
}

// findCapacity sorts each group's nodes by the room that they offer.
func findCapacity(in *input, nodes *inventory, s *samples) *capacity {
	c := &capacity{
		inventory: nodes,
		groups:    make([]groupCapacity, len(nodes.groups)),
		nodes:     make([]nodeCapacity, len(nodes.all)),
		objects: placement.Objects{
			Namespaces:            in.Namespaces,
			Claims:                in.Claims,
			Volumes:               in.Volumes,
			StorageClasses:        in.StorageClasses,
			MissingClaimsAreBound: in.MissingClaimsAreBound,
			Devices:               in.devices,
		},
	}
	for i, registered := range s.registered {
		c.nodes[i] = nodeCapacity{node: &nodes.all[i], placement: registered}
		if registered != nil {
			c.nodes[i].pods = registered.Pods
		} else {
			c.nodes[i].pods = in.pods.byNode[nodes.all[i].name()].set()
		}
	}
	for i, members := range nodes.groups {
		g := &c.groups[i]
		g.newNode = in.daemonSets.Template(in.options.Sanitize(members.template), s.byGroup[i])
		if len(g.newNode.Slices) == 0 {
			g.newNode.Slices = members.group.UpstreamSlices()
		}
		c.objects.Templates = append(c.objects.Templates, g.newNode)
		for _, n := range members.nodes {
			if inTopology := g.add(in, &c.nodes[n.index]); inTopology != nil {
				c.objects.Nodes = append(c.objects.Nodes, inTopology)
			}
		}
	}
	for _, n := range nodes.ungrouped {
		c.objects.Nodes = append(c.objects.Nodes, s.registered[n.index])
	}
	return c
}

// add files one of the group's nodes as fresh, settled or stuck. It returns what the node adds to the cluster's
// topology, which is nil for a node that has not registered and is not expected to.
func (g *groupCapacity) add(in *input, n *nodeCapacity) *placement.Node {
	registered := n.placement
	if n.instance.State == nodegroup.Deleting || n.cordoned {
		return registered
	}
	n.starting = registered == nil || n.isStarting(in)
	if !n.starting {
		n.empty = n.pods.HasOnlyDaemons()
		if in.Now.Sub(registered.ReadySince) < SettleTime {
			g.fresh = append(g.fresh, n)
		} else {
			g.settled = append(g.settled, n)
		}
		return registered
	}

	n.placement = g.newNode.StartingCopy(n.instance.NodeName, n.pods)
	n.failure = n.whyStuck(in.Now)
	if n.failure != "" {
		g.stuck = append(g.stuck, n)
		return registered
	}
	g.fresh = append(g.fresh, n)
	return n.placement
}

// isStarting reports whether a registered node cannot take its pods yet.
func (n *nodeCapacity) isStarting(in *input) bool {
	// A kubelet reports its devices after it is Ready. One that was set up without them never does.
	lacksDevices := n.lacksDevices || (len(n.placement.Slices) == 0 && len(n.expectedSlices()) > 0)
	awaitsDevices := lacksDevices && n.mayStillStart(in.Now)
	return !n.up || awaitsDevices || in.options.HasStartupTaint(n.taints)
}

func (n *node) mayStillStart(now time.Time) bool {
	return now.Sub(n.instance.Ordered) < n.owner.group.BootTime+startLimit
}

// whyStuck says why a starting node is no longer expected to start, or returns "".
func (n *node) whyStuck(now time.Time) string {
	switch {
	case n.instance.Failure != nil:
		return n.instance.Failure.Message
	case n.object != nil && placement.ReadyCondition(n.object).Reason == "NodeStatusUnknown":
		return "its kubelet has stopped reporting"
	case n.mayStillStart(now):
		return ""
	case n.up:
		return "it still has a startup taint after 15 minutes"
	}
	return "it is not Ready after 15 minutes"
}

// node returns the node of that name, or nil.
func (c *capacity) node(name string) *nodeCapacity {
	if n := c.inventory.byName[name]; n != nil {
		return &c.nodes[n.index]
	}
	return nil
}

// schedulableNodes lists the nodes that take pods now or soon: the groups' settled and fresh nodes, and the Ready
// Nodes of no group.
func (c *capacity) schedulableNodes() (nodes []*nodeCapacity) {
	for _, g := range c.groups {
		nodes = append(nodes, g.settled...)
		nodes = append(nodes, g.fresh...)
	}
	for _, n := range c.inventory.ungrouped {
		if n.up && !n.cordoned {
			nodes = append(nodes, &c.nodes[n.index])
		}
	}
	return nodes
}

func placementsOf(nodes []*nodeCapacity) []*placement.Node {
	placements := make([]*placement.Node, len(nodes))
	for i, n := range nodes {
		placements[i] = n.placement
	}
	return placements
}
