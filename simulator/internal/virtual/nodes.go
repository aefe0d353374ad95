package virtual

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// fleet is the groups and their nodes.
type fleet struct {
	groups       []*group
	groupsByName map[string]*group
	nodes        map[string]*node
	// tenants holds those that have a dedicated group.
	tenants sets.Set[nodegroup.Tenant]
	// withMovable counts the nodes that are movable.
	withMovable int
}

type group struct {
	*nodegroup.Spec
	index    int
	template *corev1.Node
	// started is an empty node that has lost its startup taints.
	started *placement.Node
	// candidate is its template with scale-down's mark.
	candidate *corev1.Node
	gpus      int64
	// family is nil for a shared group.
	family *family

	// nodes has them all, and byState those in each state.
	nodes   sets.Set[*node]
	byState [states]sets.Set[*node]
	made    int
	// inStock is when its stock-out ends.
	inStock time.Time

	lookalikes
	// pending holds the classes that it is a home of, while they have pending pods.
	pending sets.Set[*class]
	scanState
}

// state is what a node is to the autoscaler.
type state int

const (
	// starting includes a node that has failed to, and one that still has a startup taint.
	starting state = iota
	idle
	// movable has few enough pods for scale-down, and none that keeps it.
	movable
	// kept has as few, but one of them keeps it.
	kept
	busy
	// leaving has scale-down's taint.
	leaving
	states
)

type node struct {
	// Node has no Object until the node has booted.
	placement.Node
	name    string
	serial  uint64
	group   *group
	state   state
	ordered time.Time
	failure *nodegroup.Failure
	boot    *event

	pods []*pod
	// workloads counts its pods that are no daemons, and pinned those that keep it.
	workloads, pinned int
	gpus              int64
	lookalike
}

func newFleet(specs []*nodegroup.Spec, options *caoptions.Options) fleet {
	f := fleet{groupsByName: map[string]*group{}, nodes: map[string]*node{}, tenants: sets.New[nodegroup.Tenant]()}
	for i, spec := range specs {
		g := &group{
			Spec: spec, index: i, template: spec.Template(spec.Name),
			nodes: sets.New[*node](), pending: sets.New[*class](),
		}
		g.candidate = autoscaler.AsCandidate(g.template)
		g.started = &placement.Node{NodeFacts: placement.FactsOf(options.Sanitize(g.template))}
		g.gpus = resources.GPUs(resources.From(g.template.Status.Allocatable))
		for state := range states {
			g.byState[state] = sets.New[*node]()
		}
		f.groups, f.groupsByName[g.Name] = append(f.groups, g), g
		f.tenants.Insert(spec.Tenant)
	}
	return f
}

func (f *fleet) specs() (all []*nodegroup.Spec) {
	for _, g := range f.groups {
		all = append(all, g.Spec)
	}
	return all
}

func (f *fleet) group(name string) *group { return f.groupsByName[name] }

// inOrder lists nodes as they were granted, since no answer may depend on the order of a map.
func inOrder(nodes iter.Seq[*node]) []*node {
	return slices.SortedFunc(nodes, func(a, b *node) int { return cmp.Compare(a.serial, b.serial) })
}

// allNodes lists those that have booted.
func (f *fleet) allNodes() []*node {
	return slices.DeleteFunc(inOrder(maps.Values(f.nodes)), func(n *node) bool { return n.Object == nil })
}

func (n *node) add(p *pod) {
	if p.isDaemon() {
		p.placement.DaemonSet = p.set.name
	}
	n.pods, n.Pods = append(n.pods, p), n.Pods.With(&p.placement)
	n.count(p, 1)
}

func (n *node) remove(p *pod) {
	n.pods, n.Pods = slices.DeleteFunc(n.pods, func(each *pod) bool { return each == p }), n.Pods.Without(&p.placement)
	n.count(p, -1)
}

func (n *node) count(p *pod, sign int) {
	if !p.isDaemon() {
		n.workloads += sign
	}
	if p.pinned {
		n.pinned += sign
	}
	n.gpus += int64(sign) * p.class.gpus
	n.fingerprint += uint64(sign) * p.class.fingerprint
}

func (n *node) instance() nodegroup.Instance {
	instance := nodegroup.Instance{Name: n.name, NodeName: n.name, State: nodegroup.Creating, Failure: n.failure}
	if instance.Ordered, instance.Node = n.ordered, n.Object; n.Object != nil {
		instance.State = nodegroup.Running
	}
	return instance
}

// orderNodes adds nodes that have been granted.
func (c *Cluster) orderNodes(g *group, names []string, reserve bool) {
	isOutOfStock := c.Now().Before(g.inStock)
	for _, name := range names {
		n := &node{name: name, serial: c.next(), group: g, ordered: c.Now()}
		c.nodes[name] = n
		g.nodes.Insert(n)
		g.byState[starting].Insert(n)
		if isOutOfStock {
			n.failure = ledger.OutOfStock()
			continue
		}
		n.boot = c.after(g.BootTime, arriving, func() {
			object := g.newNode(name, c.Now())
			if reserve {
				object.Spec.Taints = append(slices.Clip(object.Spec.Taints), nodegroup.ReservationTaint(names[0]))
				c.reserve(n)
			}
			c.setObject(n, object)
			c.doubtAll(g)
		})
	}
	c.record(recorder.Granted{Group: g.Name, Nodes: names, OutOfStock: isOutOfStock})
	c.auditor.Granted(g.Name, names, isOutOfStock)
	if size := len(g.nodes); size > g.MinSize && size-len(names) <= g.MinSize {
		c.touchIdleNodes(g)
	}
	for k := range g.pending {
		if k.wait != nil && k.wait.Reason == quotaguard.StuckStarting {
			c.doubt(k)
		}
	}
	if g.family != nil {
		g.family.footprintsChanged = true
	}
}

// newNode shares with the template all that is the same.
func (g *group) newNode(name string, now time.Time) *corev1.Node {
	object := *g.template
	object.Name, object.Spec.ProviderID, object.CreationTimestamp.Time = name, nodegroup.ProviderIDPrefix+name, now
	object.Labels = labels.Merge(object.Labels, labels.Set{corev1.LabelHostname: name})
	object.Status.Conditions = []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: object.CreationTimestamp},
	}
	return &object
}

func (c *Cluster) setTaints(n *node, taints []corev1.Taint) {
	object := *n.Object
	if object.Spec.Taints = taints; autoscaler.IsCandidate(&object) == autoscaler.IsCandidate(n.Object) {
		c.setObject(n, &object)
		return
	}
	// The mark changes only where the next pod would rather go.
	n.group.unfile(n)
	n.NodeFacts = n.WithObject(&object)
	n.group.file(n)
}

func (c *Cluster) setObject(n *node, object *corev1.Node) {
	c.changeNode(n, func() { n.NodeFacts = n.group.started.WithObject(object) })
	c.record(recorder.NodeChanged{Node: object})
	c.auditor.Observe(object, false)
	c.freed.add(n)
	c.unsettled = true
}

// changeNode keeps the indexes of nodes up to date.
func (c *Cluster) changeNode(n *node, change func()) {
	g, before := n.group, n.state
	c.anyNodeChanged = true
	g.unfile(n)
	if change(); c.nodes[n.name] != n {
		return
	}
	g.file(n)
	c.setState(n, c.stateOf(n))
	if n.state != before || (before != busy && before != kept) {
		c.touchNode(n)
	} else if c.withMovable > 0 {
		c.touch(g)
	}
}

func (c *Cluster) stateOf(n *node) state {
	switch taints := n.Object.Spec.Taints; {
	case len(taints) > 0 && c.Settings.Options.HasStartupTaint(taints):
		return starting
	case autoscaler.IsToBeDeleted(n.Object):
		return leaving
	case n.workloads == 0:
		return idle
	case !c.Settings.ScaleDown || !c.loop.IsWithinThreshold(&n.Node):
		return busy
	case n.pinned == 0:
		return movable
	}
	return kept
}

func (c *Cluster) setState(n *node, next state) {
	if n.state == next {
		return
	}
	if n.state == movable {
		c.withMovable--
	} else if next == movable {
		c.withMovable++
	}
	n.group.byState[n.state].Delete(n)
	n.group.byState[next].Insert(n)
	n.state = next
}

// removeNode takes its pods with it.
func (c *Cluster) removeNode(n *node) {
	g := n.group
	c.cancel(&n.boot)
	g.unfile(n)
	c.setState(n, starting)
	g.byState[starting].Delete(n)
	g.nodes.Delete(n)
	delete(c.nodes, n.name)
	c.reserved.Delete(n)
	c.loop.Forget(g.Name, n.name)

	c.record(recorder.Removed{Node: n.name})
	c.auditor.Removed(n.name)
	if n.Object != nil {
		c.record(recorder.NodeChanged{Node: n.Object, Gone: true})
		c.auditor.Observe(n.Object, true)
	}
	for _, p := range slices.Clone(n.pods) {
		c.evict(p)
	}
	if c.touch(g); len(g.nodes) == g.MinSize {
		c.touchIdleNodes(g)
	}
	c.touchFamily(g.family)
	c.anyNodeChanged, c.unsettled = true, true
	c.doubtAll(g)
}
