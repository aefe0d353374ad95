package quotaguard

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

// While pods over their quota can take its node, a pod may justify at most reservedAttempts reserved nodes in
// nodegroup.ReservationWindow. It gets several because a reserved node can still be lost, if the scheduler's bin
// packing is less tight than the guard's.
const reservedAttempts = 3

// attempt is a node that was granted for a pod while pods over their quota could take it.
type attempt struct {
	// node is the node's name, or empty if the caller did not set Approval.Nodes.
	node     string
	granted  time.Time
	reserved bool
}

// anyReservation stands for the taint of a new grant, for which no pod has been given a toleration.
var anyReservation = nodegroup.ReservationTaint("any")

// rivalsFor lists the pods that exist over their quota and could take a group's new node.
func (d *demand) rivalsFor(g *scalingGroup) (rivals []*candidate) {
	for _, pod := range d.overQuota {
		if pod.exists() && !pod.heldBack && d.couldFit(pod, g) {
			rivals = append(rivals, pod)
		}
	}
	return rivals
}

// canReserve reports whether a taint would keep the rivals off.
func canReserve(rivals []*candidate) bool {
	return !slices.ContainsFunc(rivals, func(pod *candidate) bool { return pod.pending.Tolerates(anyReservation) })
}

// canPreempt reports whether a rival could take a pod's node even after the pod is bound.
func canPreempt(rivals []*candidate, pod *Pod) bool {
	return slices.ContainsFunc(rivals, func(rival *candidate) bool { return rival.priority() > pod.priority() })
}

// hasUsedItsAttempts reports whether a pod has used up its attempts, and so justifies no more nodes that rivals could
// take.
func (d *demand) hasUsedItsAttempts(pod *Pod) bool {
	// A pod that was refused its toleration has gained nothing from the taint.
	tolerates := slices.ContainsFunc(pod.class.Pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.Key == nodegroup.ReservedTaint || t.Key == ""
	})
	count := 0
	for _, a := range d.attemptsOf(keyOf(pod)) {
		count++
		if !a.reserved || !tolerates {
			return true
		}
	}
	// A pod that was preempted comes back under another name.
	wasLost := func(a attempt) bool {
		n := d.capacity.node(a.node)
		inNamespace := func(other *placement.Pod) bool { return !other.IsDaemon() && other.Namespace == pod.Namespace }
		return n != nil && !n.starting && !n.empty && !slices.ContainsFunc(n.pods.All(), inNamespace)
	}
	return count >= reservedAttempts || slices.ContainsFunc(d.attemptsOf(controllerKeyOf(pod)), wasLost)
}

// attemptsOf returns a pod's recent attempts. Nodes that failed to start or have been deleted do not count, since no
// other pod has taken those.
func (d *demand) attemptsOf(key podKey) []attempt {
	return slices.DeleteFunc(slices.Clone(d.input.History.attempts[key]), func(a attempt) bool {
		n := d.capacity.node(a.node)
		return d.input.Now.Sub(a.granted) >= nodegroup.ReservationWindow ||
			(a.node != "" && (n == nil || n.failure != ""))
	})
}

// Reservation is what to do next about the nodes that one grant has reserved.
type Reservation struct {
	Taint corev1.Taint
	// Pods lists the pods that need a toleration of the taint.
	Pods []*Pod
	// Release names the Nodes that should lose the taint.
	Release []string
}

// Reservations says what to do next about the reserved nodes. A node is released once it is Ready and no eligible
// pod waits for its grant's nodes, or else a short time after it is Ready. This needs no History, so a restart
// loses nothing.
func (v *Verdict) Reservations() (reservations []Reservation) {
	byGrant := map[string][]*node{}
	byName := v.measured.inventory.byName
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		if n := byName[name]; n.object != nil {
			if taint, reserved := reservationOf(n.object); reserved {
				byGrant[taint.Value] = append(byGrant[taint.Value], n)
			}
		}
	}
	if len(byGrant) == 0 {
		return nil
	}
	d, unlock := v.lockDemand()
	defer unlock()
	awaiting := map[string][]*candidate{}
	for _, pod := range d.pods.real() {
		if taint, found := d.reservationFor(pod); found {
			awaiting[taint.Value] = append(awaiting[taint.Value], pod)
		}
	}
	for _, grant := range slices.Sorted(maps.Keys(byGrant)) {
		nodes := byGrant[grant]
		var r Reservation
		r.Taint, _ = reservationOf(nodes[0].object)
		for _, pod := range awaiting[grant] {
			if !pod.pending.Tolerates(r.Taint) {
				r.Pods = append(r.Pods, pod.Pod)
			}
		}
		for _, n := range nodes {
			// The pods that another provider's node is reserved for are unknown, so only the timeout releases it.
			served := len(awaiting[grant]) == 0 && n.owner != nil && d.input.unreadable == nil
			if isUp(n.object) && (served || d.input.Now.Sub(readySince(n.object)) >= nodegroup.ReservationTime) {
				r.Release = append(r.Release, n.object.Name)
			}
		}
		reservations = append(reservations, r)
	}
	return reservations
}

// reservationFor returns the taint of the node that an eligible pod has justified or,
// if that is not known, of the fresh node that has room for it.
func (d *demand) reservationFor(pod *candidate) (_ corev1.Taint, found bool) {
	if !pod.eligible || d.input.unreadable != nil {
		return corev1.Taint{}, false
	}
	nodes := []*nodeCapacity{pod.freshNode}
	for _, a := range d.attemptsOf(keyOf(pod.Pod)) {
		nodes = append(nodes, d.capacity.node(a.node))
	}
	for _, n := range slices.Backward(nodes) {
		if n != nil && n.object != nil {
			if taint, reserved := reservationOf(n.object); reserved {
				return taint, true
			}
		}
	}
	return corev1.Taint{}, false
}

func reservationOf(object *corev1.Node) (_ corev1.Taint, reserved bool) {
	for _, taint := range object.Spec.Taints {
		if taint.Key == nodegroup.ReservedTaint {
			return taint, true
		}
	}
	return corev1.Taint{}, false
}
