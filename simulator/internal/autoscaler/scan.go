package autoscaler

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// scan is the working state of one iteration: a View, indexed, with the decisions made so far.
type scan struct {
	*Loop
	now time.Time
	// objects has no nodes or templates. Each placement adds its own.
	objects placement.Objects
	// nodes is sorted by name, unless there is a seed.
	nodes        []*node
	byProviderID map[string]*node
	// pending is sorted by priority, age and name.
	pending []*placement.Pod
	// created holds the creation times of the pending pods, and is indexed like pending.
	created []time.Time
	groups  []*group
	// nodeCount is the number of nodes in the cluster, listed or not.
	nodeCount int
	// postponed collects the Postpone actions.
	postponed []Action
}

// node is a Node with its pods.
type node struct {
	*placement.Node
	// rank breaks ties with other nodes.
	rank uint32
	// apiPods holds the API objects of the pods that are bound, nominated or moved to it.
	apiPods []*corev1.Pod
	// ready is false while it starts, and closed is set once nothing more may be put on it.
	ready, closed bool
	// vacated is set once all its pods have been placed on other nodes.
	vacated bool
	// isChosen is set once this scan has decided to taint it for deletion.
	isChosen bool
}

func (n *node) takesPods() bool { return n.ready && !n.closed }

// group is a Group with its instances sorted by state.
type group struct {
	*Group
	*groupMemory
	// newNode is its template with the DaemonSet pods. It is nil if no pod is pending.
	newNode *placement.Node
	ready   []*node
	// starting holds the provider IDs of the instances that are not Ready yet.
	starting []string
	// failed holds the provider IDs of the instances that have failed, or taken too long to register.
	failed []string
	// tainted counts the Ready nodes that are being deleted.
	tainted int
}

func (g *group) targetSize() int { return len(g.Instances) + g.Unlisted }

func (g *group) headroom() int { return g.MaxSize() - g.targetSize() }

// newScan indexes a view. It also updates the loop's node samples and its timers for unregistered instances.
func (l *Loop) newScan(view *View, now time.Time) *scan {
	s := &scan{Loop: l, now: now, nodeCount: len(view.Nodes) + view.UnlistedNodes, objects: placement.Objects{
		Namespaces:     view.Namespaces,
		Claims:         view.Claims,
		Volumes:        view.Volumes,
		StorageClasses: view.StorageClasses,
		Devices:        view.Devices,

		MissingClaimsAreBound: view.MissingClaimsAreBound,
	}}
	converted := view.Converted
	if converted == nil {
		converted = l.reader.convert(view)
	}
	s.addNodes(view, converted.Nodes)
	s.addPods(view, converted.Pods)
	s.addGroups(view)
	return s
}

// addNodes adds the view's nodes to the scan. A node counts as ready once it is Ready, has no startup taint, and has
// published any DRA devices that it should have.
func (s *scan) addNodes(view *View, facts []placement.NodeFacts) {
	csiNodes := map[string]*storagev1.CSINode{}
	for _, csiNode := range view.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	s.nodes = make([]*node, len(view.Nodes))
	s.byProviderID = make(map[string]*node, len(view.Nodes))
	for i, object := range view.Nodes {
		n := &node{
			Node:   &placement.Node{NodeFacts: facts[i], CSINode: csiNodes[object.Name]},
			rank:   s.settings.rankOf(object.Name),
			ready:  pods.NodeIsUp(object) && !s.settings.Options.HasStartupTaint(object.Spec.Taints),
			closed: object.Spec.Unschedulable,
		}
		if view.Devices != nil {
			n.Slices = view.Devices.SlicesOf(object.Name)
			n.ready = n.ready && (len(n.Slices) > 0 || dra.SliceName(object) == "")
		}
		s.nodes[i] = n
		s.byProviderID[object.Spec.ProviderID] = n
	}
	slices.SortFunc(s.nodes, func(a, b *node) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), strings.Compare(a.Object.Name, b.Object.Name))
	})
}

// addPods assigns each non-terminal pod to the node that it is bound or nominated to. The others are pending, unless
// cluster-autoscaler would ignore them. It sees no expendable pod at all.
func (s *scan) addPods(view *View, converted []*placement.Pod) {
	live := make([]int, 0, len(view.Pods))
	for i, pod := range view.Pods {
		if !podutil.IsPodTerminal(pod) && !s.settings.Options.IsExpendable(pod) {
			live = append(live, i)
		}
	}
	slices.SortFunc(live, func(a, b int) int { return byPriorityAndAge(view.Pods[a], view.Pods[b]) })
	byNode := map[string][]int{}
	for _, i := range live {
		pod := view.Pods[i]
		if name := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName); name != "" {
			byNode[name] = append(byNode[name], i)
		} else if facts := caoptions.FactsOf(pod); s.settings.Options.WhyIgnored(&facts, s.now) == "" {
			s.pending = append(s.pending, converted[i])
			s.created = append(s.created, facts.Created)
		}
	}
	var onNode []*placement.Pod
	for _, n := range s.nodes {
		onNode = onNode[:0]
		for _, i := range byNode[n.Object.Name] {
			n.apiPods = append(n.apiPods, view.Pods[i])
			onNode = append(onNode, converted[i])
		}
		n.Pods = n.Pods.With(onNode...)
	}
}

func byPriorityAndAge(a, b *corev1.Pod) int {
	if order := cmp.Compare(schedulinghelper.PodPriority(b), schedulinghelper.PodPriority(a)); order != 0 {
		return order
	}
	if order := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
}

// addGroups sorts each group's instances into ready, starting and failed, and builds the template of a new node. It
// must be called after addNodes and addPods.
func (s *scan) addGroups(view *View) {
	if !s.daemonSets.IsOf(view.DaemonSets) {
		s.daemonSets = placement.NewDaemonSets(view.DaemonSets, s.settings.Options.ForceDaemonSets)
	}
	for i := range view.Groups {
		g := &group{Group: &view.Groups[i], groupMemory: s.memoryOf(view.Groups[i].Name)}
		s.sortInstances(g)
		ready := make([]*placement.Node, len(g.ready))
		for i, n := range g.ready {
			ready[i] = n.Node
		}
		g.sample = cmp.Or(s.daemonSets.PickSample(ready, s.now), g.sample)
		if len(s.pending) > 0 {
			g.newNode = s.newNodeOf(g)
		}
		s.groups = append(s.groups, g)
	}
}

// newNodeOf returns a group's template with its DaemonSet pods, cached until one of those or the sample changes.
func (s *scan) newNodeOf(g *group) *placement.Node {
	from := newNodeSource{g.Template, s.daemonSets, g.sample}
	if g.lastNewNode == nil || g.lastNewNodeSource != from {
		g.lastNewNode = s.daemonSets.Template(s.settings.Options.Sanitize(g.Template), g.sample)
		g.lastNewNodeSource = from
	}
	return g.lastNewNode
}

// newNodeSource is what a group's new node is made from. None of these is changed in place.
type newNodeSource struct {
	template   *corev1.Node
	daemonSets *placement.DaemonSets
	sample     *placement.NodeSample
}

// sortInstances lists each of a group's instances as ready, starting or failed, and keeps the timers of those that have
// no Node.
func (s *scan) sortInstances(g *group) {
	last := g.unregistered
	// If the view lists all instances, this drops the timers of deleted ones.
	if g.Unlisted == 0 {
		g.unregistered = map[string]time.Time{}
	}
	for _, instance := range g.Instances {
		id := instance.ProviderID
		n := s.byProviderID[id]
		since := cmp.Or(last[id], s.now)
		if n == nil {
			g.unregistered[id] = since
		} else {
			delete(g.unregistered, id)
		}
		switch {
		case n == nil && (instance.Failed || s.now.Sub(since) > s.settings.ProvisionTime):
			g.failed = append(g.failed, id)
		case n == nil || !n.ready:
			g.starting = append(g.starting, id)
		default:
			g.ready = append(g.ready, n)
		}
	}
}
