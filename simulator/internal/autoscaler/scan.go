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
		Devices:        dra.NewIndex(view.Devices, nil),

		MissingClaimsAreBound: view.MissingClaimsAreBound,
	}}
	read := view.Read
	if read == nil {
		l.reader.startScan(len(view.Pods))
		read = &l.reader
	}
	s.addNodes(view, read)
	s.addPods(view, read)
	s.addGroups(view)
	return s
}

// addNodes adds the view's nodes to the scan. A node counts as ready once it is Ready, has no startup taint, and has
// published any DRA devices that it should have.
func (s *scan) addNodes(view *View, read Reader) {
	csiNodes := map[string]*storagev1.CSINode{}
	for _, csiNode := range view.CSINodes {
		csiNodes[csiNode.Name] = csiNode
	}
	s.byProviderID = map[string]*node{}
	for _, object := range view.Nodes {
		n := &node{
			Node:   &placement.Node{NodeFacts: read.Node(object), CSINode: csiNodes[object.Name]},
			ready:  pods.NodeIsUp(object) && !s.settings.Options.HasStartupTaint(object.Spec.Taints),
			closed: object.Spec.Unschedulable,
		}
		n.Slices = s.objects.Devices.SlicesOf(object.Name)
		n.ready = n.ready && (len(n.Slices) > 0 || dra.SliceName(object) == "")
		s.nodes = append(s.nodes, n)
		s.byProviderID[object.Spec.ProviderID] = n
	}
	slices.SortFunc(s.nodes, func(a, b *node) int {
		return cmp.Or(s.settings.breakTie(a.Object.Name, b.Object.Name), strings.Compare(a.Object.Name, b.Object.Name))
	})
}

// addPods assigns each non-terminal pod to the node that it is bound or nominated to. The others are pending, unless
// cluster-autoscaler would ignore them. It sees no expendable pod at all.
func (s *scan) addPods(view *View, read Reader) {
	live := slices.DeleteFunc(slices.Clone(view.Pods), func(pod *corev1.Pod) bool {
		return podutil.IsPodTerminal(pod) || s.settings.Options.IsExpendable(pod)
	})
	slices.SortFunc(live, byPriorityAndAge)
	apiPods, readPods := map[string][]*corev1.Pod{}, map[string][]*placement.Pod{}
	for _, pod := range live {
		if name := cmp.Or(pod.Spec.NodeName, pod.Status.NominatedNodeName); name != "" {
			apiPods[name] = append(apiPods[name], pod)
			readPods[name] = append(readPods[name], read.Pod(pod))
		} else if s.settings.Options.WhyIgnored(caoptions.FactsOf(pod), s.now) == "" {
			s.pending = append(s.pending, read.Pod(pod))
			s.created = append(s.created, pod.CreationTimestamp.Time)
		}
	}
	for _, n := range s.nodes {
		n.apiPods = apiPods[n.Object.Name]
		n.Pods = n.Pods.With(readPods[n.Object.Name]...)
	}
}

func byPriorityAndAge(a, b *corev1.Pod) int {
	return cmp.Or(
		cmp.Compare(schedulinghelper.PodPriority(b), schedulinghelper.PodPriority(a)),
		a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		strings.Compare(a.Name, b.Name),
		strings.Compare(a.Namespace, b.Namespace),
	)
}

// addGroups sorts each group's instances into ready, starting and failed, and builds the template of a new node. It
// must be called after addNodes and addPods.
func (s *scan) addGroups(view *View) {
	daemonSets := placement.NewDaemonSets(view.DaemonSets, s.settings.Options.ForceDaemonSets)
	for i := range view.Groups {
		g := &group{Group: &view.Groups[i]}
		unregistered := map[string]time.Time{}
		var ready []*placement.Node
		for _, instance := range g.Instances {
			id := instance.ProviderID
			n := s.byProviderID[id]
			if n == nil {
				unregistered[id] = cmp.Or(s.unregistered[g.Name][id], s.now)
			}
			switch {
			case n == nil && (instance.Failed || s.now.Sub(unregistered[id]) > s.settings.ProvisionTime):
				g.failed = append(g.failed, id)
			case n == nil || !n.ready:
				g.starting = append(g.starting, id)
			default:
				g.ready = append(g.ready, n)
				ready = append(ready, n.Node)
			}
		}
		s.nodeSamples[g.Name] = cmp.Or(daemonSets.PickSample(ready, s.now), s.nodeSamples[g.Name])
		if len(s.pending) > 0 {
			g.newNode = daemonSets.Template(s.settings.Options.Sanitize(g.Template), s.nodeSamples[g.Name])
		}
		s.groups = append(s.groups, g)
		s.unregistered[g.Name] = unregistered
	}
}
