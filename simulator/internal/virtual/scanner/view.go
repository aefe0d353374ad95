package scanner

import (
	"maps"
	"slices"

	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// view returns the scope as the autoscaler sees it. The result is valid until the next scan.
func (c *scan) view() *autoscaler.View {
	s := c.scanner
	limits, view := &s.state.Policy.Limits, &s.view
	view.Converted.Pods, view.Converted.Nodes = view.Converted.Pods[:0], view.Converted.Nodes[:0]
	*view = autoscaler.View{
		Groups:                view.Groups[:0],
		Nodes:                 view.Nodes[:0],
		Pods:                  view.Pods[:0],
		Converted:             view.Converted,
		Namespaces:            limits.Namespaces,
		DaemonSets:            s.state.DaemonSets,
		Claims:                limits.Claims,
		Volumes:               limits.Volumes,
		StorageClasses:        limits.StorageClasses,
		MissingClaimsAreBound: limits.MissingClaimsAreBound,
	}
	for _, g := range c.groups {
		nodes := c.takeNodes(g)
		c.nodes = append(c.nodes, nodes...)
		group := autoscaler.Group{
			Name:      g.Name,
			MinSize:   g.MinSize,
			MaxSize:   func() int { return c.maxSize(g) },
			Template:  g.Template,
			Instances: make([]autoscaler.Instance, len(nodes)),
			Unlisted:  len(g.Nodes) - len(nodes),
		}
		for i, n := range nodes {
			group.Instances[i] = autoscaler.Instance{ProviderID: n.ProviderID, Failed: n.Failure != nil}
			if n.Object != nil {
				addNode(view, n)
			}
		}
		view.Groups = append(view.Groups, group)
	}
	if c.needsAllNodes {
		for _, n := range s.state.RegisteredNodes() {
			if c.selections[n.Group] == nil {
				addNode(view, n)
			}
		}
	}
	view.UnlistedNodes = len(s.nodes) - len(view.Nodes)
	for _, class := range c.classes {
		for _, p := range s.state.Pending[class] {
			addPod(view, p)
		}
	}
	return view
}

func addNode(view *autoscaler.View, n *state.Node) {
	view.Nodes = append(view.Nodes, n.Object)
	view.Converted.Nodes = append(view.Converted.Nodes, n.NodeFacts)
	for _, p := range n.BoundPods {
		addPod(view, p)
	}
}

func addPod(view *autoscaler.View, p *state.Pod) {
	view.Pods = append(view.Pods, &p.Pod)
	view.Converted.Pods = append(view.Converted.Pods, &p.Placement)
}

// takeNodes returns the nodes of a group that the autoscaler sees, oldest first. It moves the group's dirty nodes
// into the scope.
func (c *scan) takeNodes(g *state.Group) []*state.Node {
	status, selection := c.scanner.statusOf(g), c.selections[g]
	selection.changed = append(selection.changed, status.dirtyNodes.Take()...)
	if selection.all || c.needsAllNodes {
		return state.OldestFirst(maps.Keys(g.Nodes))
	}
	nodes := slices.DeleteFunc(slices.Clone(selection.changed), func(n *state.Node) bool { return n.IsDeleted })
	if selection.mayGrow {
		nodes = append(nodes, g.Starting...)
	}
	nodes = slices.AppendSeq(nodes, maps.Keys(status.byCategory[deleting]))
	slices.SortFunc(nodes, state.CompareAge)
	return slices.Compact(nodes)
}
