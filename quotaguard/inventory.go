package quotaguard

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/nodegroup"
)

// inventory lists the nodes of a snapshot.
type inventory struct {
	// groups is indexed like tenancy.groups.
	groups []groupNodes
	// all holds the groups' nodes and then ungrouped, the Nodes of no group, which are sorted by name.
	all, ungrouped []node
	byName         map[string]*node
}

// groupNodes is the nodes of one group.
type groupNodes struct {
	group *group
	// template is the Node that a new instance is expected to become.
	template *corev1.Node
	// size counts the nodes, without those that are being deleted.
	size int
	// nodes is indexed like the group's Instances.
	nodes []node
	// unlisted describes each of the group's Unlisted nodes. It is not in inventory.all.
	unlisted node
}

// node is an instance of a group, or a Node of no group.
type node struct {
	*nodeFacts
	// index is its position in inventory.all. Later phases keep their results for it at that index.
	index int
	// owner and instance are nil for a Node of no group.
	owner    *groupNodes
	instance *nodegroup.Instance
}

// knownNodes is what a State keeps of one group's nodes, so that the next listNodes need not read them again.
type knownNodes struct {
	template *corev1.Node
	nodes    []node
	// templateFacts describes a node of which nothing is known but its template.
	templateFacts *nodeFacts
}

// nodeLists holds the knownNodes of each group. Those of the Nodes of no group are under the key nil.
type nodeLists map[*nodegroup.Spec]knownNodes

// listNodes makes a node of each instance, and of each other Node.
func listNodes(s *Snapshot, t *tenancy) *inventory {
	maxNodes := len(s.Nodes)
	for _, g := range t.groups {
		maxNodes += len(g.Instances)
	}
	inv := &inventory{
		groups: make([]groupNodes, len(t.groups)),
		all:    make([]node, 0, maxNodes), // never grows, so pointers into it stay valid
		byName: make(map[string]*node, len(s.Nodes)),
	}
	if s.tracker != nil {
		for _, g := range t.groups {
			inv.addGroup(g, knownNodes{template: g.tracked.template, templateFacts: g.tracked.nodes.unlisted.nodeFacts})
		}
		return inv
	}
	last := s.state.lastNodes()
	next := make(nodeLists, len(t.groups)+1)
	for _, g := range t.groups {
		next[g.Spec] = inv.addGroup(g, last[g.Spec])
	}
	inv.addUngrouped(s.Nodes, last[nil])
	next[nil] = knownNodes{nodes: inv.ungrouped}
	s.state.keepNodes(next)
	return inv
}

// addGroup adds a group's instances, and returns what the next evaluation can reuse.
func (inv *inventory) addGroup(g *group, known knownNodes) knownNodes {
	if known.template == nil {
		known.template = g.Template(g.Name)
		known.templateFacts = readNodeFacts(nil, nil, known.template)
	}
	owner := &inv.groups[g.index]
	first := len(inv.all)
	for i := range g.Instances {
		instance := &g.Instances[i]
		facts := known.templateFacts
		if instance.Node != nil || instance.Expected != nil {
			facts = known.factsAt(i, instance.Node, instance.Expected, known.template)
		}
		inv.add(instance.NodeName, node{nodeFacts: facts, owner: owner, instance: instance})
	}
	*owner = groupNodes{
		group:    g,
		template: known.template,
		size:     nodegroup.Size(g.Instances) + g.Unlisted,
		nodes:    inv.all[first:],
		unlisted: node{nodeFacts: known.templateFacts, owner: owner},
	}
	known.nodes = owner.nodes
	return known
}

// addUngrouped adds, once each, the Nodes that are not an instance of any group.
func (inv *inventory) addUngrouped(objects []*corev1.Node, known knownNodes) {
	isInstance := func(object *corev1.Node) bool { return inv.byName[object.Name] != nil }
	others := slices.DeleteFunc(slices.Clone(objects), isInstance)
	slices.SortStableFunc(others, func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) })
	others = slices.CompactFunc(others, func(a, b *corev1.Node) bool { return a.Name == b.Name })
	first := len(inv.all)
	for i, object := range others {
		inv.add(object.Name, node{nodeFacts: known.factsAt(i, object, nil, object)})
	}
	inv.ungrouped = inv.all[first:]
}

// add appends a node. The capacity of inv.all is allocated beforehand, so pointers into it stay valid.
func (inv *inventory) add(name string, n node) {
	n.index = len(inv.all)
	inv.all = append(inv.all, n)
	inv.byName[name] = &inv.all[n.index]
}

// factsAt returns the facts of the node at a position in its list. They are read again only if the objects there
// have changed since the last evaluation.
func (known knownNodes) factsAt(position int, object, expected, template *corev1.Node) *nodeFacts {
	if position < len(known.nodes) {
		if last := known.nodes[position]; last.object == object && last.expected == expected {
			return last.nodeFacts
		}
	}
	return readNodeFacts(object, expected, template)
}

// name returns the name that the node has or will have. It is empty for an unlisted node.
func (n *node) name() string {
	switch {
	case n.instance != nil:
		return n.instance.NodeName
	case n.object != nil:
		return n.object.Name
	}
	return ""
}

// labels returns the node's labels, with those that it has yet to be given. A nil node has none.
func (n *node) labels() labels.Set {
	switch {
	case n == nil:
		return nil
	case n.owner == nil:
		return n.object.Labels
	case n.object == nil:
		return n.owner.template.Labels
	}
	return labels.Merge(n.owner.template.Labels, n.object.Labels)
}
