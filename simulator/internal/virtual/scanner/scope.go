package scanner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
)

// scope is the part of the cluster that one scan can act on. It starts from the groups that have changed, and takes
// in the pending pods that could use them, and the other groups that those could use.
type scope struct {
	// groups is in the configuration's order, and classes in that of their creation.
	groups     []*state.Group
	selections map[*state.Group]*nodeSelection
	classes    []*state.PodClass
	// needsAllNodes is set if a pod may concern the nodes of any group, as through its topology constraints.
	needsAllNodes bool
}

// nodeSelection says which of a group's nodes the autoscaler sees, besides those that are being deleted.
type nodeSelection struct {
	changed []*state.Node
	// mayGrow is set if the scope has the group's pending pods. It then has its starting nodes too.
	mayGrow bool
	// hasPods is set if any of the scope's pods could use the group.
	hasPods bool
	all     bool
}

// scopeBuilder grows a scope until it is closed.
type scopeBuilder struct {
	scope
	scanner     *Scanner
	seenClasses sets.Set[*state.PodClass]
}

// takeScope returns the scope of all that has been marked, and clears the marks on groups and classes.
func (s *Scanner) takeScope() scope {
	b := scopeBuilder{scanner: s, seenClasses: sets.New[*state.PodClass]()}
	b.selections = map[*state.Group]*nodeSelection{}
	for _, g := range s.dirtyGroups.Take() {
		b.addGroup(g)
	}
	for _, g := range s.shrinkingGroups.Take() {
		b.selectionOf(g)
	}
	for _, class := range s.unexplained.Take() {
		b.addClass(class)
	}
	b.addDrainGroups()
	slices.SortFunc(b.groups, func(x, y *state.Group) int { return x.Index - y.Index })
	slices.SortFunc(b.classes, func(x, y *state.PodClass) int { return cmp.Compare(x.Serial, y.Serial) })
	return b.scope
}

// selectionOf returns a group's selection. On first use, it adds the group to the scope for scale-down only.
func (b *scopeBuilder) selectionOf(g *state.Group) *nodeSelection {
	selection := b.selections[g]
	if selection == nil {
		selection = &nodeSelection{all: b.scanner.config.Exhaustive}
		b.selections[g] = selection
		b.groups = append(b.groups, g)
	}
	return selection
}

// addGroup adds a group with those of its pending pods for which anything may have changed.
func (b *scopeBuilder) addGroup(g *state.Group) {
	selection := b.selectionOf(g)
	if selection.mayGrow {
		return
	}
	selection.mayGrow = true
	for class := range g.PendingClasses {
		if !b.scanner.needsNoScan(class) {
			b.addClass(class)
		}
	}
}

// addGroupOfPods adds a group that some of the scope's pods could use. The autoscaler's wait for more pods depends on
// all that could, so this also adds those that need no scan themselves.
func (b *scopeBuilder) addGroupOfPods(g *state.Group) {
	selection := b.selectionOf(g)
	if selection.hasPods {
		return
	}
	selection.mayGrow, selection.hasPods = true, true
	for class := range g.PendingClasses {
		b.addClass(class)
	}
}

func (b *scopeBuilder) addClass(class *state.PodClass) {
	s := b.scanner
	if b.seenClasses.Has(class) || len(s.state.Pending[class]) == 0 {
		return
	}
	if isSettled := s.waits[class] != nil && !mayGetNodes(class); isSettled && !s.config.Exhaustive {
		return
	}
	b.seenClasses.Insert(class)
	b.classes = append(b.classes, class)
	// The autoscaler takes the room of an expendable pod to be free, even for a pod that cannot preempt it.
	cannotPreemptExpendable := ptr.Deref(class.Pod.Spec.PreemptionPolicy, "") == corev1.PreemptNever &&
		s.hasExpendablePods()
	b.needsAllNodes = b.needsAllNodes || !s.state.IsPlain(class) || cannotPreemptExpendable
	for _, g := range class.FeasibleGroups {
		b.addGroupOfPods(g.Group)
	}
}

// addDrainGroups adds all nodes of the groups that scale-down may move pods from or to, if any of those groups is in
// the scope. That includes the groups of the last such scan, since a pod that was to move there may have kept a node
// needed.
func (b *scopeBuilder) addDrainGroups() {
	s := b.scanner
	if s.drainableNodes == 0 && len(s.lastDrainGroups) == 0 {
		return
	}
	current, anyConstrained := s.findDrainGroups()
	all := slices.Concat(current, s.lastDrainGroups)
	if !slices.ContainsFunc(all, func(g *state.Group) bool { return b.selections[g] != nil }) {
		return
	}
	s.lastDrainGroups = current
	b.needsAllNodes = b.needsAllNodes || anyConstrained
	for _, g := range all {
		b.addGroup(g)
		b.selections[g].all = true
	}
}

// findDrainGroups returns the groups that have a drainable node, and those that such a node's pods could move to.
// It also reports whether any of those pods is not plain.
func (s *Scanner) findDrainGroups() (_ []*state.Group, anyConstrained bool) {
	var groups worklist.Set[*state.Group]
	seen := sets.New[*state.PodClass]()
	for _, g := range s.state.Groups {
		for n := range s.statusOf(g).byCategory[drainable] {
			groups.Add(g)
			for _, p := range n.BoundPods {
				if p.IsDaemon() || seen.Has(p.Class) {
					continue
				}
				seen.Insert(p.Class)
				anyConstrained = anyConstrained || !s.state.IsPlain(p.Class)
				for _, destination := range p.Class.FeasibleGroups {
					groups.Add(destination.Group)
				}
			}
		}
	}
	return groups.Take(), anyConstrained
}

// hasExpendablePods reports whether any pod so far has had a priority at which the autoscaler ignores it.
func (s *Scanner) hasExpendablePods() bool {
	return int(s.state.LowestPriority()) < s.config.Settings.Options.ExpendablePodsPriorityCutoff
}
