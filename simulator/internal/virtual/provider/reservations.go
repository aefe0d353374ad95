package provider

import (
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/virtual/state"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// IsContested reports whether pods over their quota have lately competed for nodes. The guard's rules for that case
// need a full snapshot.
func (p *Provider) IsContested() bool { return p.timeline.Now().Before(p.contestedUntil) }

// MarkContested notes that pods over their quota compete for nodes now.
func (p *Provider) MarkContested() {
	p.contestedUntil = p.timeline.Now().Add(nodegroup.ReservationWindow)
}

// registerReserved registers a node with the taint that keeps it for the pods of the named grant.
func (p *Provider) registerReserved(n *state.Node, grant string) {
	p.reserved.Insert(n)
	// The engine calls UpdateReservations after any event, so an empty one is enough to end the reservation in time.
	p.timeline.After(nodegroup.ReservationTime, timeline.Arrival, func() {})
	p.state.RegisterNode(n, nodegroup.ReservationTaint(grant))
}

// UpdateReservations gives pods the toleration for their reserved nodes, and takes the taint off the nodes that need
// it no longer.
func (p *Provider) UpdateReservations() {
	if len(p.reserved) == 0 {
		return
	}
	for _, r := range quotaguard.Evaluate(p.FullSnapshot()).Reservations() {
		p.addTolerations(r)
		for _, name := range r.Release {
			n := p.state.Node(name)
			otherTaints, _ := taints.DeleteTaintsByKey(n.Object.Spec.Taints, nodegroup.ReservedTaint)
			p.reserved.Delete(n)
			p.state.SetTaints(n, otherTaints)
		}
	}
}

// addTolerations moves a reservation's pods to classes that tolerate its taint.
func (p *Provider) addTolerations(r quotaguard.Reservation) {
	tolerating := map[*state.PodClass]*state.PodClass{}
	for _, guarded := range r.Pods {
		pod := p.state.Pod(guarded.UID)
		if tolerating[pod.Class] == nil {
			object := pod.Class.Pod.DeepCopy()
			object.Spec.Tolerations = append(object.Spec.Tolerations, nodegroup.ReservationToleration(r.Taint))
			tolerating[pod.Class] = p.state.NewClass(pod.Class.Namespace, object)
		}
		p.state.Reclassify(pod, tolerating[pod.Class])
	}
}
