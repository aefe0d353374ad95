package virtual

import (
	"slices"
	"strings"
	"time"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// autoscaler runs the built-in loop, at those ticks at which something has changed or a timer has run out.
type scanner struct {
	loop     *autoscaler.Loop
	nextScan *event
	// touched holds the groups for which the next scan may do something, and doubted the classes that it must explain.
	touched worklist[*group]
	doubted worklist[*class]
	// movedIn holds the groups that scale-down has last considered moving pods from or to.
	movedIn []*group
}

// scanState is what the autoscaler keeps of a group.
type scanState struct {
	// changed holds the nodes that may have become needed or unneeded since the last scan.
	changed worklist[*node]
	// removal is the earliest that one of its unneeded nodes may go, and wake the event that gets a scan for it.
	removal time.Time
	wake    *event
	// postponed is the last time that the loop has asked to see the group at.
	postponed time.Time
	// published is the guard's last verdict on it.
	published quotaguard.GroupVerdict
}

func newAutoscaler(settings autoscaler.Settings) scanner {
	return scanner{loop: autoscaler.New(settings)}
}

// awaitScan sees to a scan at the next tick.
func (c *Cluster) awaitScan() {
	if c.nextScan == nil {
		c.nextScan = c.after(c.Settings.ScanInterval-c.elapsed%c.Settings.ScanInterval, scanning, c.scan)
	}
}

func (c *Cluster) touch(g *group) {
	c.touched.add(g)
	c.awaitScan()
}

// touchAt gets a group a scan at the first tick that is not before the given time.
func (c *Cluster) touchAt(at time.Time, g *group) *event {
	return c.after(at.Sub(c.Now())-1, arriving, func() { c.touch(g) })
}

func (c *Cluster) touchNode(n *node) {
	n.group.changed.add(n)
	c.touch(n.group)
}

// touchIdleNodes is for a group that has reached or left its minimum, on which their marks depend.
func (c *Cluster) touchIdleNodes(g *group) {
	for n := range g.byState[idle] {
		c.touchNode(n)
	}
}

func (c *Cluster) touchHomes(k *class) {
	for _, h := range k.homes {
		c.touch(h.group)
	}
}

// touchFamily is for a change of a footprint. It takes nil too.
func (c *Cluster) touchFamily(f *family) {
	if f == nil {
		return
	}
	for i, g := range f.groups {
		// A scan of any one of them tells the recorder of all the footprints.
		if f.footprintsChanged = true; i == 0 || len(g.pending) > 0 || len(g.nodes) < g.MinSize {
			c.touch(g)
		}
	}
}

func (c *Cluster) touchAll() {
	for _, g := range c.groups {
		c.touch(g)
	}
}

// doubt has the next scan ask the guard why a class's pods wait.
func (c *Cluster) doubt(k *class) {
	k.wait = nil
	c.doubted.add(k)
	c.awaitScan()
}

// doubtAll is for a group that has changed in size. A pod that no group can grow for would get no scan otherwise.
func (c *Cluster) doubtAll(g *group) {
	for k := range g.pending {
		if !k.mayGetNodes() {
			c.doubt(k)
		}
	}
}

// mayGetNodes is false if each of its homes is at maxSize, with no node on its way.
func (k *class) mayGetNodes() bool {
	return slices.ContainsFunc(k.homes, func(h home) bool {
		return len(h.nodes) < h.MaxSize || len(h.byState[starting]) > 0
	})
}

func (c *Cluster) scan() {
	c.cancel(&c.nextScan)
	s := c.newScope()
	for grew := true; grew; {
		s.forgetVerdict()
		actions := c.loop.Scan(s.view(), c.Now())
		for _, action := range actions {
			if postponed, ok := action.(autoscaler.Postpone); ok {
				c.postpone(postponed)
			}
		}
		s.explain()
		// The loop has backed the group off after any failure, and the recorder has been told.
		grew, _ = c.loop.CarryOut(actions, c, s.carryOut)
	}
	for _, g := range s.groups {
		c.awaitRemoval(g, s.listings[g].idle || s.listings[g].all)
	}
	if c.exhaustive {
		c.touchAll()
	}
}

// mayShrink is false while the loop would remove none of a group's nodes, whatever their timers.
func (g *group) mayShrink() bool {
	return len(g.byState[starting]) == 0 && len(g.nodes)-len(g.byState[leaving]) > g.MinSize
}

// awaitRemoval asks the loop only if the last answer may be too late, since timers that start now run out later.
func (c *Cluster) awaitRemoval(g *group, hasBeenScanned bool) {
	if hasBeenScanned || !g.mayShrink() {
		g.removal = time.Time{}
		c.cancel(&g.wake)
	}
	if g.removal.IsZero() && g.mayShrink() {
		if g.removal = c.loop.NextRemoval(g.Name); !g.removal.IsZero() {
			g.wake = c.touchAt(g.removal, g)
		}
	}
}

// isRemovalDue reports whether the loop may now remove one of a group's nodes.
func (c *Cluster) isRemovalDue(g *group) bool {
	if g.removal.After(c.Now()) {
		return false
	}
	// A scale-up anywhere has put the removal off.
	c.awaitRemoval(g, true)
	return !g.removal.IsZero() && !g.removal.After(c.Now())
}

func (s *scope) carryOut(action autoscaler.Action) error {
	switch a := action.(type) {
	case autoscaler.ScaleUp:
		return s.scaleUp(s.group(a.Group), a.Nodes)
	case autoscaler.BackOff:
		s.record(recorder.BackedOff{Group: a.Group, Why: a.Why})
		s.touchAt(s.loop.BackoffEnds(a.Group), s.group(a.Group))
		for k := range s.group(a.Group).pending {
			s.doubt(k)
		}
	case autoscaler.GiveUp:
		for _, id := range a.ProviderIDs {
			s.removeNode(s.nodes[strings.TrimPrefix(id, nodegroup.ProviderIDPrefix)])
		}
	case autoscaler.SetTaints:
		s.setTaints(s.nodes[a.Node.Name], a.Taints)
	case autoscaler.Drain:
		for _, object := range a.Pods {
			p := s.pods[object.UID]
			s.countUnplayed(target.Drained(object, p.set.owner.isCustom()))
			s.evict(p)
		}
	case autoscaler.ScaleDown:
		for _, object := range a.Nodes {
			s.removeNode(s.nodes[object.Name])
		}
	}
	s.snapshot = nil
	return nil
}

func (c *Cluster) postpone(a autoscaler.Postpone) {
	if g, n := c.group(a.Group), c.nodes[a.Node]; n != nil {
		c.after(a.Until.Sub(c.Now())-1, arriving, func() { c.touchNode(n) })
	} else if !a.Until.Equal(g.postponed) {
		g.postponed = a.Until
		c.touchAt(a.Until, g)
	}
}

func (s *scope) scaleUp(g *group, count int) error {
	err := s.grant(g, count, s.takeSnapshot())
	if err != nil {
		// A scan that asks for nodes does not get to scale-down, so the next must have the same nodes.
		for _, each := range s.groups {
			s.touch(each)
			for _, n := range s.listings[each].changed {
				s.touchNode(n)
			}
		}
	}
	return err
}
