package quotaguard

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// A node is fresh while it starts, for up to startLimit past its boot time, and then for SettleTime.
const (
	startLimit = 15 * time.Minute
	SettleTime = 30 * time.Second
)

// node is an instance of a group, or a Node of none.
type node struct {
	// group and instance are nil for a Node of no group.
	group    *group
	instance *nodegroup.Instance
	*nodeFacts
	// pods holds those that are bound to it or nominated for it.
	pods  *placement.PodSet
	payer payer
	// devices is a part of its cost, if it has a payer.
	devices resources.Amounts

	// placement is the Node as it is. With the demand, a starting node's becomes a copy of its template.
	placement *placement.Node
	// The rest is filled with the demand.
	starting, empty bool
	// failure says why a stuck node does not start.
	failure string
}

// nodeFacts is what the rules read of a Node and of the one that it is expected to be. A State
// keeps it for as long as those are the same objects, so that a Refresh need not look into them.
type nodeFacts struct {
	// object is nil until an instance registers.
	object *corev1.Node
	// expected is nil if it is the group's template.
	expected *corev1.Node

	forPlacement placement.NodeFacts
	// cost is what it is charged.
	cost resources.Packed
	// slice has the devices that it was made with, if any.
	slice *resourceapi.ResourceSlice
	// These three are its labels.
	groupLabel, tenant, tenantKind string
	up, cordoned, lacksDevices     bool
	taints                         []corev1.Taint
}

func factsOf(object, expected, template *corev1.Node) *nodeFacts {
	facts := &nodeFacts{object: object, expected: expected}
	expected = cmp.Or(expected, template)
	shown := cmp.Or(object, expected)
	facts.groupLabel = shown.Labels[nodegroup.GroupLabel]
	facts.tenant = unique.Make(shown.Labels[nodegroup.TenantLabel]).Value()
	facts.tenantKind = unique.Make(shown.Labels[nodegroup.TenantKindLabel]).Value()
	facts.cost = resources.Pack(nodeCost(shown, expected))
	product := template.Annotations[dra.ProductAnnotation]
	if facts.slice = dra.SliceOf(shown, product); facts.slice == nil {
		facts.slice = dra.SliceOf(expected, product)
	}
	if object == nil {
		return facts
	}
	facts.forPlacement = placement.FactsOf(object)
	facts.up, facts.cordoned, facts.taints = isUp(object), object.Spec.Unschedulable, object.Spec.Taints
	for name, size := range expected.Status.Allocatable {
		if has := object.Status.Allocatable[name]; isDeviceResource(name) && has.IsZero() && !size.IsZero() {
			facts.lacksDevices = true
		}
	}
	return facts
}

// isUp reports whether a node is Ready and the node controller has noticed.
func isUp(n *corev1.Node) bool {
	return placement.ReadyCondition(n).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

func readySince(n *corev1.Node) time.Time { return placement.ReadyCondition(n).LastTransitionTime.Time }

// nodeLists holds what is known of each group's nodes, and under nil of those of no group.
type nodeLists map[*nodegroup.Spec]knownNodes

type knownNodes struct {
	template *corev1.Node
	nodes    []node
	// asTemplate is for a node of which no more is known than its template.
	asTemplate *nodeFacts
}

// findNodes makes a node of each instance, and of each other Node.
func (c *cluster) findNodes() {
	last, lists := c.state.lastNodes(), make(nodeLists, len(c.groups)+1)
	c.nodes = make(map[string]*node, len(c.Nodes))
	for _, g := range c.groups {
		known := last[g.Spec]
		if g.template = known.template; g.template == nil {
			g.template = g.Template(g.Name)
		}
		g.size = nodegroup.Size(g.Instances) + g.Unlisted
		if known.asTemplate == nil {
			known.asTemplate = factsOf(nil, nil, g.template)
		}
		g.unlisted = node{group: g, nodeFacts: known.asTemplate, payer: g.payer}
		g.nodes = make([]node, len(g.Instances))
		for i := range g.Instances {
			instance := &g.Instances[i]
			g.nodes[i] = node{group: g, instance: instance, nodeFacts: known.asTemplate}
			if instance.Node != nil || instance.Expected != nil {
				g.nodes[i].readFacts(known.nodes, i, instance.Node, instance.Expected, g.template)
			}
			c.nodes[instance.NodeName] = &g.nodes[i]
		}
		lists[g.Spec] = knownNodes{g.template, g.nodes, known.asTemplate}
	}
	isInstance := func(object *corev1.Node) bool { return c.nodes[object.Name] != nil }
	others := slices.DeleteFunc(slices.Clone(c.Nodes), isInstance)
	slices.SortStableFunc(others, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	others = slices.CompactFunc(others, func(a, b *corev1.Node) bool { return a.Name == b.Name })
	c.ungrouped = make([]node, len(others))
	for i, object := range others {
		c.ungrouped[i].readFacts(last[nil].nodes, i, object, nil, object)
		c.nodes[object.Name] = &c.ungrouped[i]
	}
	lists[nil] = knownNodes{nodes: c.ungrouped}
	c.state.keepNodes(lists)
}

// readFacts takes those of the node that had this place in the last evaluation, if it is the same.
func (n *node) readFacts(last []node, place int, object, expected, template *corev1.Node) {
	if place < len(last) && last[place].object == object && last[place].expected == expected {
		n.nodeFacts = last[place].nodeFacts
	} else {
		n.nodeFacts = factsOf(object, expected, template)
	}
}

// allNodes yields the groups' nodes and then the others.
func (c *cluster) allNodes(yield func(*node) bool) {
	each := func(nodes []node) bool {
		for i := range nodes {
			if !yield(&nodes[i]) {
				return false
			}
		}
		return true
	}
	for _, g := range c.groups {
		if !each(g.nodes) {
			return
		}
	}
	each(c.ungrouped)
}

func (n *node) name() string {
	if n.instance != nil {
		return n.instance.NodeName
	}
	return n.object.Name
}

// labels includes those that the node is yet to be given. It is nil for a node that is not known.
func (n *node) labels() labels.Set {
	switch {
	case n == nil:
		return nil
	case n.group == nil:
		return n.object.Labels
	case n.object == nil:
		return n.group.template.Labels
	}
	return labels.Merge(n.group.template.Labels, n.object.Labels)
}

// slicesOf takes a node to have the devices that it was made with, unless it is known to have published none.
func (c *cluster) slicesOf(n *node) []*resourceapi.ResourceSlice {
	published := c.devices.SlicesOf(n.name())
	if len(published) == 0 && n.slice != nil && !c.Devices.AllSlices {
		return []*resourceapi.ResourceSlice{n.slice}
	}
	return published
}

// findExamples gives each node its pods, and each group the example of what a new one will run.
func (c *cluster) findExamples() {
	csiNodes := make(map[string]*storagev1.CSINode, len(c.CSINodes))
	for _, csiNode := range c.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	placements := make([]placement.Node, 0, len(c.nodes))
	for n := range c.allNodes {
		n.pods = c.pods.byNode[n.name()].set()
		if n.object != nil {
			registered := placement.Node{NodeFacts: n.forPlacement, Pods: n.pods, CSINode: csiNodes[n.name()]}
			registered.Slices = c.slicesOf(n)
			placements = append(placements, registered)
			n.placement = &placements[len(placements)-1]
		}
	}
	c.daemonSets = placement.NewDaemonSets(c.DaemonSets, c.options.ForceDaemonSets)
	for _, g := range c.groups {
		started := make([]*placement.Node, 0, len(g.nodes))
		for i := range g.nodes {
			n := &g.nodes[i]
			if n.placement != nil && n.instance.State != nodegroup.Deleting && !c.options.HasStartupTaint(n.taints) {
				started = append(started, n.placement)
			}
		}
		g.example = cmp.Or(c.daemonSets.PickSample(started, c.Now), c.History.examples[g.Name])
	}
}

// placementObjects sorts each group's nodes by the room that they offer, and returns the cluster as placement sees it.
func (c *cluster) placementObjects() placement.Objects {
	objects := placement.Objects{
		Namespaces: c.Namespaces, Claims: c.Claims, Volumes: c.Volumes, StorageClasses: c.StorageClasses,
		MissingClaimsAreBound: c.MissingClaimsAreBound, Devices: c.devices,
	}
	for _, g := range c.groups {
		g.newNode = c.daemonSets.Template(c.options.Sanitize(g.template), g.example)
		objects.Templates = append(objects.Templates, g.newNode)
		for i := range g.nodes {
			if member := c.classify(&g.nodes[i]); member != nil {
				objects.Nodes = append(objects.Nodes, member)
			}
		}
	}
	for i := range c.ungrouped {
		objects.Nodes = append(objects.Nodes, c.ungrouped[i].placement)
	}
	return objects
}

// classify files a node under its group as fresh, settled or stuck. It returns
// what the node adds to the cluster's topology, if anything.
func (c *cluster) classify(n *node) *placement.Node {
	g, registered := n.group, n.placement
	if n.instance.State == nodegroup.Deleting || n.cordoned {
		return registered
	}
	if n.starting = registered == nil || c.isStarting(n); !n.starting {
		n.empty = n.pods.HasOnlyDaemons()
		if c.Now.Sub(registered.ReadySince) < SettleTime {
			g.fresh = append(g.fresh, n)
		} else {
			g.settled = append(g.settled, n)
		}
		return registered
	}

	n.placement = g.newNode.StartingCopy(n.instance.NodeName, n.pods)
	if n.failure = c.whyStuck(n); n.failure != "" {
		g.stuck = append(g.stuck, n)
		return registered
	}
	g.fresh = append(g.fresh, n)
	return n.placement
}

func (c *cluster) isStarting(n *node) bool {
	// A kubelet reports its devices after it is Ready, unless it was set up without them.
	lacksDevices := n.lacksDevices || (n.slice != nil && len(n.placement.Slices) == 0)
	awaitsDevices := lacksDevices && c.mayStillStart(n)
	return !n.up || awaitsDevices || c.options.HasStartupTaint(n.taints)
}

func (c *cluster) mayStillStart(n *node) bool {
	return c.Now.Sub(n.instance.Ordered) < n.group.BootTime+startLimit
}

func (c *cluster) whyStuck(n *node) string {
	switch {
	case n.instance.Failure != nil:
		return n.instance.Failure.Message
	case n.object != nil && placement.ReadyCondition(n.object).Reason == "NodeStatusUnknown":
		return "its kubelet has stopped reporting"
	case c.mayStillStart(n):
		return ""
	case n.up:
		return "it still has a startup taint after 15 minutes"
	}
	return "it is not Ready after 15 minutes"
}

func placementsOf(nodes []*node) []*placement.Node {
	placements := make([]*placement.Node, len(nodes))
	for i, n := range nodes {
		placements[i] = n.placement
	}
	return placements
}
