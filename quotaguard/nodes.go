package quotaguard

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

// A node is fresh while it starts, for up to startLimit, and then for settleTime.
const (
	startLimit = 15 * time.Minute
	settleTime = 30 * time.Second
)

// node is an instance of a group, or a Node of none.
type node struct {
	// group and instance are nil for a Node of no group, and object until an instance registers.
	group    *group
	instance *nodegroup.Instance
	object   *corev1.Node
	// pods holds those that are bound to it or nominated for it.
	pods  *placement.PodSet
	payer payer

	// placement is the Node as it is. With the demand, a starting node's becomes a copy of its template.
	placement *placement.Node
	// The rest is filled with the demand.
	starting, empty bool
	// failure says why a stuck node does not start.
	failure string
}

// isUp reports whether a node is Ready and the node controller has noticed.
func isUp(n *corev1.Node) bool {
	return placement.ReadyCondition(n).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

func readySince(n *corev1.Node) time.Time { return placement.ReadyCondition(n).LastTransitionTime.Time }

// findExamples gives each Node its place, and each group the example of what a new one will run.
func (c *cluster) findExamples() {
	csiNodes := make(map[string]*storagev1.CSINode, len(c.CSINodes))
	for _, csiNode := range c.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	for name, n := range c.nodes {
		if n.object != nil {
			n.placement = &placement.Node{Object: n.object, Pods: n.pods, CSINode: csiNodes[name]}
		}
	}
	c.daemonSets = placement.NewDaemonSets(c.DaemonSets, c.options.ForceDaemonSets)
	for _, g := range c.groups {
		var started []*placement.Node
		for i := range g.nodes {
			n := &g.nodes[i]
			if n.placement != nil && n.instance.State != nodegroup.Deleting && !c.options.HasStartupTaint(n.object) {
				started = append(started, n.placement)
			}
		}
		g.example = cmp.Or(c.daemonSets.Observe(started, c.Now), c.History.examples[g.Name])
	}
}

// placementObjects sorts each group's nodes by the room that they offer, and returns the cluster as placement sees it.
func (c *cluster) placementObjects() placement.Objects {
	objects := placement.Objects{
		Namespaces: c.Namespaces, Claims: c.Claims, Volumes: c.Volumes, StorageClasses: c.StorageClasses,
		MissingClaimsAreBound: c.MissingClaimsAreBound,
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
	others := map[string]*node{}
	for _, object := range c.Nodes {
		if n := c.nodes[object.Name]; n.group == nil {
			others[object.Name] = n
		}
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		objects.Nodes = append(objects.Nodes, others[name].placement)
	}
	return objects
}

// classify files a node under its group as fresh, settled or stuck. It returns
// what the node adds to the cluster's topology, if anything.
func (c *cluster) classify(n *node) *placement.Node {
	g, registered := n.group, n.placement
	if n.instance.State == nodegroup.Deleting || (n.object != nil && n.object.Spec.Unschedulable) {
		return registered
	}
	if n.starting = registered == nil || c.isStarting(n); !n.starting {
		n.empty = n.pods.HasOnlyDaemons()
		if c.Now.Sub(readySince(n.object)) < settleTime {
			g.fresh = append(g.fresh, n)
		} else {
			g.settled = append(g.settled, n)
		}
		return registered
	}

	n.placement = g.newNode.Starting(n.instance.NodeName, n.pods)
	if n.failure = c.whyStuck(n); n.failure != "" {
		g.stuck = append(g.stuck, n)
		return registered
	}
	g.fresh = append(g.fresh, n)
	return n.placement
}

func (c *cluster) isStarting(n *node) bool {
	if !isUp(n.object) || c.options.HasStartupTaint(n.object) {
		return true
	}
	if c.Now.Sub(n.instance.Ordered) >= startLimit {
		return false
	}
	// A kubelet reports its devices after it is Ready, unless it was set up without them.
	expected := n.instance.Expected
	if expected == nil {
		expected = n.group.template
	}
	for name, size := range expected.Status.Allocatable {
		if shown := n.object.Status.Allocatable[name]; isDeviceResource(name) && shown.IsZero() && !size.IsZero() {
			return true
		}
	}
	return false
}

func (c *cluster) whyStuck(n *node) string {
	switch {
	case n.instance.Failure != nil:
		return n.instance.Failure.Message
	case n.object != nil && placement.ReadyCondition(n.object).Reason == "NodeStatusUnknown":
		return "its kubelet has stopped reporting"
	case c.Now.Sub(n.instance.Ordered) < startLimit:
		return ""
	case n.object != nil && isUp(n.object):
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
