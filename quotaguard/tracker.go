package quotaguard

import (
	"github.com/quotamark/quotamark/internal/worklist"
	"github.com/quotamark/quotamark/nodegroup"
)

// Tracker keeps a cluster's footprints up to date as nodes and pods come and go, for as long as its limits, its groups
// and its DaemonSets stay the same. It charges each change by itself, so a question about one group costs nothing for
// the other groups of its cohort.
//
// It is for a simulation: every node must be as its group's template, no pod may have a resource claim, and the caller
// must report each change. It is not safe for concurrent use.
type Tracker struct {
	// measured is of the whole cluster. Its footprints are changed in place.
	measured *measurement
	usage    usageEdit
	groups   map[*nodegroup.Spec]*trackedGroup

	// undivided holds the roots of the trees whose usage has changed since it was last divided among their flavors.
	undivided worklist.Set[*queue]
	changed   changeLog
}

// trackedGroup is what a Tracker keeps of one group.
type trackedGroup struct {
	// groupCeiling has the group's charges and its present size. Its allowance is stale, and ceilingOf replaces it.
	*groupCeiling
	nodes *groupNodes
	// lastCeiling and lastLeft are as of the last TakeChanges. lastLeft is indexed like the charges. It holds what was
	// left of each limit when the group was last found to strand quota, or -1 for a limit that had room for a node.
	lastCeiling int
	lastLeft    []int64
}

// NewTracker returns a Tracker that starts from a snapshot of the whole cluster. That must count all nodes and pods in
// its groups' Unlisted and Tallies, and list none.
func NewTracker(s *Snapshot) *Tracker {
	m := measure(s, false)
	t := &Tracker{
		measured: m,
		usage:    m.footprints.usage.edit(),
		groups:   make(map[*nodegroup.Spec]*trackedGroup, len(s.Groups)),
	}
	m.footprints.usage = t.usage.usage
	for i, c := range m.ceilings.groups {
		t.groups[c.group.Spec] = &trackedGroup{groupCeiling: c, nodes: &m.inventory.groups[i]}
		t.noteNodesOf(c.group)
	}
	return t
}

// AddNodes charges some more nodes of a group or, with a negative count, takes them off.
func (t *Tracker) AddNodes(spec *nodegroup.Spec, count int) {
	tracked, m := t.groups[spec], t.measured
	tracked.size += count
	g, devices := tracked.group, m.input.devices
	n := chargedNode{&tracked.nodes.unlisted, g.payer, count}
	m.footprints.chargeOwners(devices, n)
	n.chargeTo(m.footprints.budgets, devices, m.tenancy)
	if q := g.tenant.queue; q != nil {
		m.footprints.queues.chargeNodes(q.Queue, n, n.costWith(devices), m.footprints.queues.charged)
		t.noteUndivided(q)
	}
	t.noteNodesOf(g)
}

// AddPods charges some more pods on the nodes of a group or, with a negative count, takes them off.
func (t *Tracker) AddPods(spec *nodegroup.Spec, pods Tally) {
	tracked, pod := t.groups[spec], pods.Pod
	limits, f := t.measured.tenancy, t.measured.footprints
	t.usage.add(pod, tracked.group.payer, pods.Count)
	for _, q := range limits.namespaces[pod.Namespace].allQuotas() {
		if len(q.owns) > 0 && !f.payers.quotaPaysFor(q, tracked.group.payer) {
			f.quotas[q.index].elsewhere.Add(pod.class.chargedBy(q.podRule).requests, pods.Count)
			t.changed.quotas.Add(q)
		}
	}
	if pod.class.submission == nil {
		return
	}
	queued := tracked.nodes.queuedPodsOf(pods)
	for _, charged := range f.queues.chargePods(limits, queued, f.queues.podUsage, f.queues.charged) {
		q := limits.queues[charged]
		t.noteUndivided(q)
		if len(q.root.ownedInTree) > 0 && f.queues.isInFootprint(charged, queued) {
			t.changed.queues.Add(q)
		}
	}
}

// noteUndivided notes that a queue's usage has changed. That needs no more work unless some usage has a choice of
// flavors.
func (t *Tracker) noteUndivided(q *queue) {
	if f := t.measured.footprints.queues; f.charged.HasChoices() || f.podUsage.HasChoices() {
		t.undivided.Add(q.root)
	}
}

// redivide divides the usage of the trees that have changed among their flavors. It must be called before the usage of
// any queue is read.
func (t *Tracker) redivide() {
	f := t.measured.footprints.queues
	for _, root := range t.undivided.Take() {
		f.podUsage.Redivide(root.Queue)
		if f.charged.Redivide(root.Queue) {
			for _, g := range root.ownedInTree {
				t.changed.queues.Add(g.tenant.queue)
			}
		}
	}
}

// isEnforced reports whether the rules limit the groups.
func (t *Tracker) isEnforced() bool { return !t.measured.input.Unguarded && !t.measured.input.Observe }

// Headroom returns how many more nodes the ceiling rule and maxSize allow a group, whatever the demand. Where the rules
// are off or only observed, maxSize alone decides.
func (t *Tracker) Headroom(spec *nodegroup.Spec) int {
	g := t.groups[spec]
	return min(t.ceilingOf(g), max(spec.MaxSize-g.size, 0))
}

// ceilingOf returns how many more nodes the ceiling rule allows a group.
func (t *Tracker) ceilingOf(g *trackedGroup) int {
	if !t.isEnforced() {
		return unlimited.nodes
	}
	t.redivide()
	allowed, _ := t.measured.ceilings.countAllowed(g.groupCeiling)
	return allowed
}

// Limit returns what keeps a group from adding more than its Headroom.
func (t *Tracker) Limit(spec *nodegroup.Spec) Limit {
	c := *t.groups[spec].groupCeiling
	c.allowed = unlimited
	if t.isEnforced() {
		t.redivide()
		c.allowed = t.measured.ceilings.nodesAllowed(&c)
	}
	return c.room().limit
}

// Fill gives a snapshot the tracked limits and footprints. Its Groups may then be any of the tracked ones, and need
// list only the nodes that have room for a pending pod. Its Pods must all be pending. Its Verdict gives those groups'
// headrooms and those pods' waits, which must be read before the next change. The Limit of a group that may still grow
// does not name the queues that fill its cohort.
func (t *Tracker) Fill(s *Snapshot) {
	from := t.measured.input
	s.Namespaces, s.Quotas, s.Queues, s.DaemonSets = from.Namespaces, from.Quotas, from.Queues, from.DaemonSets
	s.tracker = t
}

// inputOf, tenancyOf and footprintsWith replace parseInput, newTenancy and chargeFootprints for a snapshot that Fill
// has filled.
func (t *Tracker) inputOf(s *Snapshot) *input {
	in := *t.measured.input
	in.Snapshot, in.pods = s, in.pods.with(s.Pods, nil)
	return &in
}

func (t *Tracker) tenancyOf(listed []Group) *tenancy {
	limits := *t.measured.tenancy
	limits.groups = make([]*group, len(listed))
	for i := range listed {
		tracked := t.groups[listed[i].Spec]
		g := *tracked.group
		g.Group, g.index, g.tracked = &listed[i], i, tracked
		limits.groups[i] = &g
	}
	return &limits
}

func (t *Tracker) footprintsWith(pending []*Pod) *footprints {
	t.redivide()
	f, ofQueues := *t.measured.footprints, *t.measured.footprints.queues
	ofQueues.members = ofQueues.members.with(t.measured.tenancy, pending)
	f.queues = &ofQueues
	return &f
}
