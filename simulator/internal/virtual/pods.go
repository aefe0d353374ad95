package virtual

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// pod is changed in place. The recorder and the auditor read only what it is now.
type pod struct {
	corev1.Pod
	turn
	set   *podSet
	class *class
	// index is its place among its set's pods.
	index int

	node      *node
	placement placement.Pod
	// pinned is set if scale-down may not move it.
	pinned bool
	end    *event
	// wait is why it is pending, once the guard has said. read is the pod as the guard has it, until it changes.
	wait *quotaguard.Wait
	read *quotaguard.Pod
}

// tally counts a class's pods in one group.
type tally struct {
	class *class
	group *group
	count int
}

func (c *Cluster) newPod(s *podSet, k *class) *pod {
	w := s.owner
	p := &pod{Pod: *k.pod, turn: turn{k.priority, c.next()}, set: s, class: k, index: len(s.pods)}
	p.Name, p.UID, p.OwnerReferences = s.name+"-"+strconv.Itoa(s.made), uidOf(p.serial), w.references
	if w.references == nil {
		p.Name, p.UID = w.key.name, w.uid
	}
	if s.annotations != nil {
		p.Annotations = s.annotations
	}
	p.CreationTimestamp.Time, p.Status.Phase, p.placement = c.Now(), corev1.PodPending, k.placement
	w.gang = max(w.gang, workload.GangSize(&p.Pod))
	s.pods, s.made, c.pods[p.UID] = append(s.pods, p), s.made+1, p
	c.charge(k, 1)
	return p
}

// announce tells the recorder and the auditor of a change.
func (c *Cluster) announce(p *pod, gone bool) {
	p.read, c.anyPodChanged = nil, true
	c.record(recorder.PodChanged{Pod: &p.Pod, Gone: gone})
	c.auditor.Observe(&p.Pod, gone)
}

// bind starts a pod on a node.
func (c *Cluster) bind(p *pod, n *node) {
	w := p.set.owner
	p.node, p.Spec.NodeName = n, n.name
	p.Status.Phase, p.Status.Conditions = corev1.PodRunning, nil
	p.pinned = !p.isDaemon() && autoscaler.BlocksScaleDown(&p.Pod)
	c.changeNode(n, func() { n.add(p) })
	c.count(p, 1)
	c.announce(p, false)

	switch w.up++; {
	case w.up > w.gang:
		c.startRunTime(p)
	case w.up == w.gang:
		for each := range w.allPods {
			c.startRunTime(each)
		}
	}
}

func (p *pod) isDaemon() bool { return p.set.owner.key.kind == daemonSetKind.Name }

func (w *owner) allPods(yield func(*pod) bool) {
	for _, s := range w.sets {
		for _, p := range s.pods {
			if !yield(p) {
				return
			}
		}
	}
}

func (c *Cluster) startRunTime(p *pod) {
	runTime, ends, err := workload.RunTime(&p.Pod, c.Scenario.RunTime)
	if err != nil {
		c.warn(err.Error())
	}
	if ends && p.node != nil && p.end == nil {
		p.end = c.after(runTime, ending, func() { c.succeed(p) })
	}
}

func (c *Cluster) succeed(p *pod) {
	s, w := p.set, p.set.owner
	p.end, p.Status.Phase = nil, corev1.PodSucceeded
	s.succeeded++
	c.forgetPod(p)
	if w.keepsPods {
		w.finished, w.namespace.finished = w.finished+1, w.namespace.finished+1
		c.chargeFinished(w.namespace, 1)
	}
	c.reconcile(s)
	c.endIfComplete(w)
}

// removePod deletes a pod that has not finished. A gang that loses one starts its run time again.
func (c *Cluster) removePod(p *pod) {
	w := p.set.owner
	c.cancel(&p.end)
	if p.node != nil {
		if w.up--; w.gang > 1 && w.up == w.gang-1 {
			for each := range w.allPods {
				c.cancel(&each.end)
			}
		}
	}
	c.forgetPod(p)
}

// evict is removePod for a pod that its controller replaces. One that has none is lost.
func (c *Cluster) evict(p *pod) {
	w := p.set.owner
	if w.references == nil {
		c.deleteOwner(w)
		return
	}
	// A trace's job comes from a scheduler that requeues it.
	if w.evictions++; w.job != nil && !w.job.Replayed && w.evictions > w.backoffLimit {
		c.countUnplayed(target.Occurred(support.PastBackoffLimit, w.job.String()))
	}
	c.removePod(p)
	c.reconcile(p.set)
}

func (c *Cluster) forgetPod(p *pod) {
	s := p.set
	s.pods[len(s.pods)-1].index = p.index
	s.pods = dropAt(s.pods, p.index)
	delete(c.pods, p.UID)
	if n := p.node; n != nil {
		c.changeNode(n, func() { n.remove(p) })
		c.count(p, -1)
		c.freed.add(n)
	} else {
		c.dequeuePod(p)
	}
	c.charge(p.class, -1)
	c.fill(s.owner.namespace.family)
	c.announce(p, true)
	c.unsettled = true
}

// count keeps the tally that a bound pod is in.
func (c *Cluster) count(p *pod, sign int) {
	ns, g := p.class.namespace, p.node.group
	i := slices.IndexFunc(ns.tallies, func(t *tally) bool { return t.class == p.class && t.group == g })
	if i < 0 {
		i, ns.tallies = len(ns.tallies), append(ns.tallies, &tally{class: p.class, group: g})
	}
	if ns.tallies[i].count += sign; ns.tallies[i].count == 0 {
		ns.tallies = slices.Delete(ns.tallies, i, i+1)
	}
	// On a node that is not its own tenant's, a pod is in a footprint.
	if !p.class.isOwnedBy(g.Tenant) {
		c.touchFamily(ns.family)
	}
}
