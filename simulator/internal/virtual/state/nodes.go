package state

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
)

// Group is a node group with its nodes.
type Group struct {
	*nodegroup.Spec
	// Index is its place in State.Groups.
	Index    int
	Template *corev1.Node
	// EmptyNode is a node of the group that has no pods and has lost its startup taints.
	EmptyNode *placement.Node
	// GPUs is the number on each node.
	GPUs int64
	// Partition is that of the group's tenant. It is nil for a shared group.
	Partition *Partition

	// Nodes holds every node from its grant on. Starting holds, oldest first, those that have not registered, have
	// failed to, or still have a startup taint.
	Nodes    sets.Set[*Node]
	Starting []*Node
	// PendingClasses holds the classes that have pending pods and for which the group is feasible. PendingPods counts
	// those pods.
	PendingClasses sets.Set[*PodClass]
	PendingPods    int

	// candidateTemplate is the Template with scale-down's soft taint.
	candidateTemplate *corev1.Node
}

func newGroup(spec *nodegroup.Spec, index int, options *caoptions.Options) *Group {
	template := spec.Template(spec.Name)
	return &Group{
		Spec:              spec,
		Index:             index,
		Template:          template,
		EmptyNode:         &placement.Node{NodeFacts: placement.FactsOf(options.Sanitize(template))},
		GPUs:              resources.GPUs(resources.From(template.Status.Allocatable)),
		Nodes:             sets.New[*Node](),
		PendingClasses:    sets.New[*PodClass](),
		candidateTemplate: autoscaler.AsCandidate(template),
	}
}

// HasOwner reports whether a tenant or a budget is charged for the group's nodes.
func (g *Group) HasOwner() bool { return g.Dedicated() || len(g.Budgets) > 0 }

// MayGetNodes reports whether the group is below its maxSize, or has a node on its way.
func (g *Group) MayGetNodes() bool { return len(g.Nodes) < g.MaxSize || len(g.Starting) > 0 }

// Node is a node, from its grant until it is deleted.
type Node struct {
	// Node is how placement sees it. Its Object is nil until the node has registered.
	placement.Node
	Name, ProviderID string
	Serial           uint64
	Group            *Group
	Ordered          time.Time
	// Failure is set for a node that will never register.
	Failure *nodegroup.Failure
	// BoundPods holds the pods that the embedded Node's Pods describes, in the order in which they were bound.
	BoundPods []*Pod
	// IsStarting is set while it is in its group's Starting, and IsDeleted once it has left the cluster.
	IsStarting, IsDeleted bool
	// IsCandidate and IsToBeDeleted are set while it has scale-down's soft and its hard taint.
	IsCandidate, IsToBeDeleted bool
	// Registered is its Object as it has registered. Unlike later ones, that is never changed.
	Registered *corev1.Node
}

// setStarting adds the node to its group's Starting, or takes it out.
func (n *Node) setStarting(isStarting bool) {
	if n.IsStarting == isStarting {
		return
	}
	n.IsStarting = isStarting
	g := n.Group
	i, _ := slices.BinarySearchFunc(g.Starting, n, CompareAge)
	if isStarting {
		g.Starting = slices.Insert(g.Starting, i, n)
	} else {
		g.Starting = slices.Delete(g.Starting, i, i+1)
	}
}

// Instance returns the node as a provider lists it.
func (n *Node) Instance() nodegroup.Instance {
	instance := nodegroup.Instance{
		Name: n.Name, NodeName: n.Name, State: nodegroup.Creating,
		Ordered: n.Ordered, Node: n.Object, Failure: n.Failure,
	}
	if n.Object != nil {
		instance.State = nodegroup.Running
	}
	return instance
}

// Group returns the group of a name, or nil.
func (s *State) Group(name string) *Group { return s.groupsByName[name] }

// Node returns the node of a name, or nil.
func (s *State) Node(name string) *Node { return s.nodes[name] }

// NodeCount returns the number of nodes, registered or not.
func (s *State) NodeCount() int { return len(s.nodes) }

// RegisteredNodes returns the nodes that have a Node object, oldest first.
func (s *State) RegisteredNodes() []*Node {
	return slices.DeleteFunc(OldestFirst(maps.Values(s.nodes)), func(n *Node) bool { return n.Object == nil })
}

// OldestFirst sorts nodes in the order of their grants, so that no answer depends on the order of a map.
func OldestFirst(nodes iter.Seq[*Node]) []*Node { return slices.SortedFunc(nodes, CompareAge) }

// CompareAge is negative if a was granted before b.
func CompareAge(a, b *Node) int { return cmp.Compare(a.Serial, b.Serial) }

// NodeOrder is the nodes of one grant.
type NodeOrder struct {
	Group *Group
	Names []string
	// Failure is set if the nodes will never register.
	Failure *nodegroup.Failure
}

// OrderNodes adds nodes that are yet to register, and returns them.
func (s *State) OrderNodes(order NodeOrder) []*Node {
	g := order.Group
	nodes := make([]*Node, len(order.Names))
	for i, name := range order.Names {
		n := &Node{
			Name: name, ProviderID: nodegroup.ProviderIDPrefix + name, Serial: s.NextSerial(), Group: g,
			Ordered: s.config.Clock.Now(), Failure: order.Failure,
		}
		nodes[i] = n
		s.nodes[name] = n
		g.Nodes.Insert(n)
		n.setStarting(true)
	}
	s.Events.NodesOrdered.emit(order)
	return nodes
}

// RegisterNode gives a node its Ready Node object, which has the group's taints and the given ones.
func (s *State) RegisterNode(n *Node, extraTaints ...corev1.Taint) {
	// The object shares with the template all that is the same.
	object := *n.Group.Template
	object.Name = n.Name
	object.CreationTimestamp.Time = s.config.Clock.Now()
	object.Labels = labels.Merge(object.Labels, labels.Set{corev1.LabelHostname: n.Name})
	object.Spec.ProviderID = n.ProviderID
	object.Spec.Taints = append(slices.Clip(object.Spec.Taints), extraTaints...)
	object.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: object.CreationTimestamp},
	}
	n.Registered = &object
	s.updateNode(n, &object)
	s.Events.NodeRegistered.emit(n)
}

// SetTaints replaces a registered node's taints. A call that adds or removes scale-down's soft taint must change
// no other taint.
func (s *State) SetTaints(n *Node, all []corev1.Taint) {
	changesCandidacy := taints.TaintKeyExists(all, caoptions.CandidateTaint) != n.IsCandidate
	// No cached answer about an object depends on the soft taint, so that needs no new object each time.
	object := n.Object
	if !changesCandidacy || object == n.Registered {
		object = new(*object)
	}
	object.Spec.Taints = all
	if !changesCandidacy {
		s.updateNode(n, object)
		return
	}
	n.NodeFacts = n.WithObject(object)
	n.IsCandidate = !n.IsCandidate
	s.Events.NodeCandidacyChanged.emit(n)
}

func (s *State) updateNode(n *Node, object *corev1.Node) {
	n.NodeFacts = n.Group.EmptyNode.WithObject(object)
	n.IsCandidate, n.IsToBeDeleted = autoscaler.IsCandidate(object), autoscaler.IsToBeDeleted(object)
	n.setStarting(s.config.Options.HasStartupTaint(object.Spec.Taints))
	s.Events.NodeUpdated.emit(n)
}

// DeleteNode removes a node, and then evicts its pods.
func (s *State) DeleteNode(n *Node) {
	delete(s.nodes, n.Name)
	n.Group.Nodes.Delete(n)
	n.setStarting(false)
	n.IsDeleted = true
	s.Events.NodeDeleted.emit(n)
	for _, p := range slices.Clone(n.BoundPods) {
		s.DeletePod(p, NodeLost)
	}
}
