package virtual

import (
	"cmp"
	"math/rand/v2"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/placement"
)

// scheduler plays kube-scheduler. A class that has found no node is tried again only on the nodes that are freed.
type scheduler struct {
	pending backlog[*class, *pod]
	untried worklist[*class]
	freed   worklist[*node]
	// constrained holds the pending classes that are not plain, which a change of any node may help.
	constrained    sets.Set[*class]
	anyNodeChanged bool
	// dice breaks ties as kube-scheduler does, by chance. Each pod seeds it, so that every run is the same.
	dice   *rand.Rand
	chance *rand.PCG
	// options is kept only to save allocating it.
	options []option
}

// option is nodes that have room for a pod, and are as good as each other.
type option struct {
	nodes  []*node
	liking *placement.Preference
	score  int64
}

func newScheduler() scheduler {
	chance := &rand.PCG{}
	return scheduler{
		pending: backlog[*class, *pod]{}, constrained: sets.New[*class](), dice: rand.New(chance), chance: chance,
	}
}

func (c *Cluster) enqueuePod(p *pod) {
	k := p.class
	if len(c.pending[k]) == 0 {
		c.untried.add(k)
		k.wait = nil
		for _, h := range k.homes {
			h.pending.Insert(k)
		}
	}
	c.pending.add(k, p)
	c.created, c.unsettled = append(c.created, p), true
}

func (c *Cluster) dequeuePod(p *pod) {
	k := p.class
	if c.pending.remove(k, p); len(c.pending[k]) == 0 {
		c.constrained.Delete(k)
		for _, h := range k.homes {
			h.pending.Delete(k)
		}
	}
	if p.wait != nil {
		p.wait = nil
		c.waitsChanged.add(p.set.owner)
	}
}

func (c *Cluster) schedule() {
	worthTrying := c.untried.take()
	for _, n := range c.freed.take() {
		if n.bucket == nil {
			continue
		}
		c.startDaemons(n)
		for k := range n.group.pending {
			if c.mayPreempt(k) || k.choice.HasRoom(&n.Node) {
				worthTrying = append(worthTrying, k)
			}
		}
	}
	if c.anyNodeChanged {
		for k := range c.constrained {
			worthTrying = append(worthTrying, k)
			c.touchHomes(k)
		}
	}
	c.anyNodeChanged = false
	c.pending.serve(worthTrying, func(p *pod) bool {
		c.chance.Seed(p.serial, 0)
		n := c.chooseNode(p.class)
		if n != nil {
			c.dequeuePod(p)
			c.bind(p, n)
		}
		return n != nil
	})
	c.unsettled = c.unsettled || (c.anyNodeChanged && len(c.constrained) > 0)
}

// chooseNode returns nil if no node takes a pod of the class.
func (c *Cluster) chooseNode(k *class) *node {
	if !k.isSchedulable() {
		return nil
	}
	options := c.findOptions(k)
	if !c.isPlain(k) {
		c.constrained.Insert(k)
		return c.chooseWithPlugins(k, options)
	}
	if len(options) == 0 {
		return c.preemptFor(k)
	}
	best, nodes := slices.MaxFunc(options, func(a, b option) int { return cmp.Compare(a.score, b.score) }).score, 0
	options = slices.DeleteFunc(options, func(o option) bool { return o.score < best })
	for _, o := range options {
		nodes += len(o.nodes)
	}
	pick := c.dice.IntN(nodes)
	for ; pick >= len(options[0].nodes); options = options[1:] {
		pick -= len(options[0].nodes)
	}
	return options[0].nodes[pick]
}

// findOptions runs the filters of a plain pod, and scores what passes them.
func (c *Cluster) findOptions(k *class) []option {
	options, most := c.options[:0], placement.Preference{}
	for i := range k.homes {
		h := &k.homes[i]
		for _, buckets := range h.byFreeGPUs[min(k.gpus, mostFreeGPUs) : min(h.gpus, mostFreeGPUs)+1] {
			for _, b := range buckets {
				n := b.nodes[0]
				// A home's own taints are tolerated, unless they are among those that go.
				mayBeTainted := b.look.tainted != nil || len(h.Taints) != len(h.started.Object.Spec.Taints)
				if k.choice.HasRoom(&n.Node) && (!mayBeTainted || k.choice.Tolerates(n.Object)) {
					o := option{b.nodes, &h.usual, k.choice.ResourceScore(&n.Node)}
					if b.look.isCandidate {
						o.liking = &h.ofCandidate
					}
					options, most = append(options, o), most.Max(*o.liking)
				}
			}
		}
	}
	for i, o := range options {
		options[i].score += o.liking.Score(most)
	}
	c.options = options
	return options
}

// chooseWithPlugins takes the best node that the scheduler's own filter plugins let the pod on.
func (c *Cluster) chooseWithPlugins(k *class, options []option) *node {
	if len(options) == 0 {
		return nil
	}
	var candidates []option
	for _, o := range options {
		for i := range o.nodes {
			candidates = append(candidates, option{nodes: o.nodes[i : i+1], score: o.score})
		}
	}
	c.dice.Shuffle(len(candidates), reflect.Swapper(candidates))
	slices.SortStableFunc(candidates, func(a, b option) int { return cmp.Compare(b.score, a.score) })

	objects := c.placementObjects()
	for _, n := range c.allNodes() {
		objects.Nodes = append(objects.Nodes, &n.Node)
	}
	cluster := placement.NewCluster(objects, []*placement.Pod{&k.placement})
	simulation := cluster.Simulate()
	for _, o := range candidates {
		if simulation.FitsOn(cluster.Pending[0], &o.nodes[0].Node) {
			return o.nodes[0]
		}
	}
	return nil
}
