package scanner

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// view returns the scope as the autoscaler sees it.
func (c *scan) view() *autoscaler.View {
	s := c.scanner
	limits := &s.state.Policy.Limits
	view := &autoscaler.View{
		Namespaces:            limits.Namespaces,
		DaemonSets:            s.state.DaemonSets,
		Claims:                limits.Claims,
		Volumes:               limits.Volumes,
		StorageClasses:        limits.StorageClasses,
		MissingClaimsAreBound: limits.MissingClaimsAreBound,
		Read:                  stateReader{s.state},
	}
	for _, g := range c.groups {
		nodes := c.takeNodes(g)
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
			view.Pods = append(view.Pods, &p.Pod)
		}
	}
	return view
}

func addNode(view *autoscaler.View, n *state.Node) {
	view.Nodes = append(view.Nodes, n.Object)
	for _, p := range n.BoundPods {
		view.Pods = append(view.Pods, &p.Pod)
	}
}

// takeNodes returns the nodes of a group that the autoscaler sees, oldest first. It moves the group's dirty nodes
// into the scope.
func (c *scan) takeNodes(g *state.Group) []*state.Node {
	status, selection := c.scanner.statusOf(g), c.selections[g]
	selection.changed = append(selection.changed, status.dirtyNodes.Take()...)
	if selection.all || c.needsAllNodes {
		return state.OldestFirst(maps.Keys(g.Nodes))
	}
	nodes := slices.DeleteFunc(slices.Concat(g.Starting, selection.changed), func(n *state.Node) bool {
		return n.IsDeleted
	})
	nodes = slices.AppendSeq(nodes, maps.Keys(status.byCategory[deleting]))
	if selection.idle {
		nodes = slices.AppendSeq(nodes, maps.Keys(status.byCategory[idle]))
	}
	slices.SortFunc(nodes, state.CompareAge)
	return slices.Compact(nodes)
}

// stateReader saves the autoscaler from reading each object anew. It implements autoscaler.Reader.
type stateReader struct{ state *state.State }

func (r stateReader) Pod(object *corev1.Pod) *placement.Pod {
	return &r.state.Pod(object.UID).Placement
}

func (r stateReader) Node(object *corev1.Node) placement.NodeFacts {
	return r.state.Node(object.Name).NodeFacts
}
