package virtual

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// guard stands where the gate does in a live run. With no cache that lags and no second provider, it needs no ledger.
type guard struct {
	round     *quotaguard.Round
	podReader quotaguard.PodReader
	// jointState is for the snapshots of several families.
	jointState quotaguard.State
	// contestedUntil is how long the guard must see every node.
	contestedUntil time.Time
	reserved       sets.Set[*node]
}

func newGuard() guard { return guard{round: quotaguard.NewRound(nil), reserved: sets.New[*node]()} }

func (c *Cluster) isContested() bool { return c.Now().Before(c.contestedUntil) }

// refresh starts a round.
func (c *Cluster) refresh(s *quotaguard.Snapshot) *quotaguard.Verdict {
	verdict := quotaguard.Evaluate(s)
	c.round = quotaguard.NewRound(verdict)
	for _, v := range verdict.Groups {
		c.group(v.Name).published = v
	}
	c.record(recorder.LimitsOf(verdict))
	return verdict
}

func (g *group) publishedMaxSize() int { return min(g.published.Size+g.published.Share, g.MaxSize) }

func (c *Cluster) grant(g *group, count int, s *quotaguard.Snapshot) error {
	approval, err := c.round.Check(s, g.Name, count)
	if err != nil {
		c.record(recorder.Refused{Group: g.Name, Why: err.Error()})
		return err
	}
	approval.Nodes = ledger.NamesFrom(g.Name, g.made, count)
	g.made += count
	c.round.Granted(approval)
	if approval.Reserve {
		c.contestedUntil = c.Now().Add(nodegroup.ReservationWindow)
	}
	c.orderNodes(g, approval.Nodes, approval.Reserve)
	return nil
}

// noteWaits gives pending pods their reasons, and reports whether any is over its quota.
func (c *Cluster) noteWaits(verdict *quotaguard.Verdict) (anyOver bool) {
	for _, wait := range verdict.Waiting() {
		wait = c.recorder.Qualify(wait)
		p, told := c.pods[wait.Pod.UID], &quotaguard.Wait{Reason: wait.Reason, Detail: wait.Detail}
		if p.wait == nil || *p.wait != *told {
			p.wait = told
			c.waitsChanged.add(p.set.owner)
		}
		p.class.wait, anyOver = told, anyOver || wait.Reason == quotaguard.OverQuota
	}
	return anyOver
}

func (c *Cluster) reserve(n *node) {
	c.reserved.Insert(n)
	// Any event has keepReservations look again.
	c.after(nodegroup.ReservationTime, arriving, func() {})
}

// keepReservations gives pods the toleration for their reserved nodes, and takes the taint off again.
func (c *Cluster) keepReservations() {
	if len(c.reserved) == 0 || c.unsettled {
		return
	}
	for _, r := range quotaguard.Evaluate(c.wholeSnapshot()).Reservations() {
		tolerating := map[*class]*class{}
		for _, read := range r.Pods {
			p := c.pods[read.UID]
			if tolerating[p.class] == nil {
				object := p.class.pod.DeepCopy()
				object.Spec.Tolerations = append(object.Spec.Tolerations, nodegroup.ReservationToleration(r.Taint))
				tolerating[p.class] = c.newClass(p.class.namespace, object)
			}
			c.dequeuePod(p)
			p.class = tolerating[p.class]
			p.Spec.Tolerations, p.placement, p.read = p.class.pod.Spec.Tolerations, p.class.placement, nil
			c.enqueuePod(p)
		}
		for _, name := range r.Release {
			n := c.nodes[name]
			rest, _ := taints.DeleteTaintsByKey(n.Object.Spec.Taints, nodegroup.ReservedTaint)
			c.reserved.Delete(n)
			c.setTaints(n, rest)
		}
	}
}
