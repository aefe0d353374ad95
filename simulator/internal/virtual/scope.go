package virtual

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
)

// scope is the part of the cluster that one scan can act on. It starts from the groups that have been
// touched, and takes in the pods that could use them, and the other groups that those could use.
type scope struct {
	*Cluster
	// groups is in the configuration's order, and classes in that of their making.
	groups   []*group
	listings map[*group]*listing
	classes  []*class
	// needsAllNodes is set if a pod's topology rules may concern nodes of any group.
	needsAllNodes bool

	// These two are nil until the guard is asked.
	snapshot *quotaguard.Snapshot
	verdict  *quotaguard.Verdict
}

// listing says which of a group's nodes the loop is shown, besides those that are starting or leaving.
type listing struct {
	changed   []*node
	idle, all bool
}

func (c *Cluster) newScope() *scope {
	s := &scope{Cluster: c, listings: map[*group]*listing{}}
	seen := sets.New[*class]()
	var addGroup func(*group)
	addClass := func(k *class) {
		if seen.Has(k) || len(c.pending[k]) == 0 || (k.wait != nil && !k.mayGetNodes() && !c.exhaustive) {
			return
		}
		seen.Insert(k)
		s.classes, s.needsAllNodes = append(s.classes, k), s.needsAllNodes || !c.isPlain(k)
		for _, h := range k.homes {
			addGroup(h.group)
		}
	}
	addGroup = func(g *group) {
		if s.listings[g] != nil {
			return
		}
		s.listings[g] = &listing{idle: c.isRemovalDue(g), all: c.exhaustive}
		s.groups = append(s.groups, g)
		for k := range g.pending {
			addClass(k)
		}
	}

	for _, g := range c.touched.take() {
		addGroup(g)
	}
	for _, k := range c.doubted.take() {
		addClass(k)
	}
	for _, g := range s.groupsThatPodsMoveIn() {
		addGroup(g)
		s.listings[g].all = true
	}
	slices.SortFunc(s.groups, func(a, b *group) int { return a.index - b.index })
	slices.SortFunc(s.classes, func(a, b *class) int { return cmp.Compare(a.serial, b.serial) })
	return s
}

// groupsThatPodsMoveIn lists the groups that scale-down may move pods from or to, if any of them is in the scope.
// Those of the last such scan are among them, since a pod that was to move there may have kept a node needed.
func (s *scope) groupsThatPodsMoveIn() []*group {
	if s.withMovable+len(s.movedIn) == 0 {
		return nil
	}
	var concerned worklist[*group]
	seen, anyConstrained := sets.New[*class](), false
	for _, g := range s.Cluster.groups {
		for n := range g.byState[movable] {
			concerned.add(g)
			for _, p := range n.pods {
				if p.isDaemon() || seen.Has(p.class) {
					continue
				}
				seen.Insert(p.class)
				anyConstrained = anyConstrained || !s.isPlain(p.class)
				for _, h := range p.class.homes {
					concerned.add(h.group)
				}
			}
		}
	}
	all := slices.Concat(concerned.items, s.movedIn)
	if !slices.ContainsFunc(all, func(g *group) bool { return s.listings[g] != nil }) {
		return nil
	}
	s.movedIn, s.needsAllNodes = concerned.items, s.needsAllNodes || anyConstrained
	return all
}

// listed returns the nodes of a group that the loop is shown.
func (s *scope) listed(g *group) []*node {
	l := s.listings[g]
	if l.all || s.needsAllNodes {
		return inOrder(maps.Keys(g.nodes))
	}
	nodes := slices.DeleteFunc(slices.Clone(l.changed), func(n *node) bool { return !g.nodes.Has(n) })
	nodes = slices.AppendSeq(slices.AppendSeq(nodes, maps.Keys(g.byState[starting])), maps.Keys(g.byState[leaving]))
	if l.idle {
		nodes = slices.AppendSeq(nodes, maps.Keys(g.byState[idle]))
	}
	return slices.Compact(inOrder(slices.Values(nodes)))
}

func (s *scope) view() *autoscaler.View {
	view := &autoscaler.View{
		Namespaces: s.limits.Namespaces, DaemonSets: s.daemonSetObjects(), Claims: s.limits.Claims,
		Volumes: s.limits.Volumes, StorageClasses: s.limits.StorageClasses, MissingClaimsAreBound: true,
		Read: s,
	}
	show := func(n *node) {
		view.Nodes = append(view.Nodes, n.Object)
		for _, p := range n.pods {
			view.Pods = append(view.Pods, &p.Pod)
		}
	}
	for _, g := range s.groups {
		s.listings[g].changed = append(s.listings[g].changed, g.changed.take()...)
		listed := s.listed(g)
		shown := autoscaler.Group{
			Name: g.Name, MinSize: g.MinSize, Template: g.template, Unlisted: len(g.nodes) - len(listed),
			MaxSize: func() int { return s.maxSize(g) }, Instances: make([]autoscaler.Instance, len(listed)),
		}
		for i, n := range listed {
			shown.Instances[i] = autoscaler.Instance{ProviderID: n.instance().ProviderID(), Failed: n.failure != nil}
			if n.Object != nil {
				show(n)
			}
		}
		view.Groups = append(view.Groups, shown)
	}
	if s.needsAllNodes {
		for _, n := range s.allNodes() {
			if s.listings[n.group] == nil {
				show(n)
			}
		}
	}
	for _, k := range s.classes {
		for _, p := range s.pending[k] {
			view.Pods = append(view.Pods, &p.Pod)
		}
	}
	return view
}

// Pod implements autoscaler.Reader.
func (s *scope) Pod(object *corev1.Pod) *placement.Pod { return &s.pods[object.UID].placement }

// Node implements autoscaler.Reader.
func (s *scope) Node(object *corev1.Node) placement.NodeFacts { return s.nodes[object.Name].NodeFacts }

func (s *scope) forgetVerdict() { s.snapshot, s.verdict = nil, nil }

func (s *scope) maxSize(g *group) int {
	if len(g.nodes) >= g.MaxSize {
		return g.MaxSize
	}
	s.askGuard()
	return g.publishedMaxSize()
}

func (s *scope) askGuard() {
	if s.verdict != nil {
		return
	}
	s.verdict = s.refresh(s.takeSnapshot())
	// Pods over their quota bring in rules that need every node.
	if s.noteWaits(s.verdict) && !s.isContested() {
		s.contestedUntil, s.snapshot = s.Now().Add(nodegroup.ReservationWindow), nil
		s.verdict = s.refresh(s.takeSnapshot())
		s.noteWaits(s.verdict)
	}
	for _, g := range s.groups {
		if g.family != nil {
			g.family.footprintsChanged = false
		}
	}
	// A share that has gone unused moves on with the next Refresh.
	for _, v := range s.verdict.Groups {
		if v.Share < v.Headroom && len(s.classes) > 0 {
			s.touch(s.group(v.Name))
		}
	}
}

// explain asks the guard if a pod has no reason for its wait yet, or a footprint has changed.
func (s *scope) explain() {
	lacksReason := func(k *class) bool { return k.wait == nil && !s.explainAsNew(k) }
	if slices.ContainsFunc(s.classes, lacksReason) ||
		slices.ContainsFunc(s.groups, func(g *group) bool { return g.family != nil && g.family.footprintsChanged }) {
		s.askGuard()
	}
}

var tooNew = &quotaguard.Wait{Reason: quotaguard.NodeOnItsWay, Detail: "the autoscaler waits for more pods"}

// explainAsNew is for pods that the loop has put off, about which it will soon ask the guard itself.
func (s *scope) explainAsNew(k *class) bool {
	if !slices.ContainsFunc(k.homes, func(h home) bool { return h.postponed.After(s.Now()) }) {
		return false
	}
	for _, p := range s.pending[k] {
		if p.wait == nil {
			p.wait = tooNew
			s.waitsChanged.add(p.set.owner)
		}
	}
	return true
}

func (s *scope) takeSnapshot() *quotaguard.Snapshot {
	hasBooted := func(g *group) bool {
		return slices.ContainsFunc(g.byState[starting].UnsortedList(), func(n *node) bool { return n.Object != nil })
	}
	switch {
	case s.snapshot != nil:
	case s.exhaustive, s.needsAllNodes, s.isContested(), s.Settings.Options.BalanceSimilarNodeGroups,
		s.limits.Queues.HasGangs(), slices.ContainsFunc(s.groups, hasBooted):
		s.snapshot = s.wholeSnapshot()
	default:
		s.snapshot = s.partialSnapshot(s.groups, s.classes)
	}
	return s.snapshot
}
