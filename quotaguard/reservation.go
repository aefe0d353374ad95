package quotaguard

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// reservationTime is how long a node stays reserved after it is Ready.
	reservationTime = 30 * time.Second

	// While pods over their quota can take its node, a pod may justify so many in
	// attemptWindow. A reserved node can still be lost, if the scheduler packs
	// the pods less tightly than the guard did.
	attemptWindow    = 15 * time.Minute
	reservedAttempts = 3
)

// attempt is a node that was granted for a pod while pods over their quota could take it.
type attempt struct {
	// node is empty if the caller has not said.
	node     string
	granted  time.Time
	reserved bool
}

// anyReservation stands for the taint of a grant that no pod has been told of.
var anyReservation = corev1.Taint{Key: nodegroup.ReservedTaint, Value: "any", Effect: corev1.TaintEffectNoSchedule}

// rivalsFor lists the pods that exist over their quota and could take a group's new node.
func (d *demand) rivalsFor(g *group) (rivals []*candidate) {
	for _, pod := range d.overQuota {
		if !pod.Proposed && d.couldFit(pod, g) {
			rivals = append(rivals, pod)
		}
	}
	return rivals
}

func (d *demand) isContested(g *group) bool { return len(d.rivalsFor(g)) > 0 }

// canReserve reports whether a taint would keep the rivals off.
func canReserve(rivals []*candidate) bool {
	return !slices.ContainsFunc(rivals, func(pod *candidate) bool { return pod.pending.Tolerates(anyReservation) })
}

// hasHadItsNodes leaves out the nodes that failed to start or have gone, since no pod has taken those.
func (d *demand) hasHadItsNodes(pod *Pod) bool {
	count := 0
	for _, a := range d.History.attempts[keyOf(pod)] {
		n := d.nodes[a.node]
		switch {
		case d.Now.Sub(a.granted) >= attemptWindow:
		case a.node != "" && (n == nil || n.failure != ""):
		case a.reserved:
			count++
		default:
			return true
		}
	}
	return count >= reservedAttempts
}

// Reservation is what to do next about the nodes that one grant has reserved.
type Reservation struct {
	Taint corev1.Taint
	// Pods need its toleration.
	Pods []*Pod
	// Release names the Nodes that should lose the taint.
	Release []string
}

// Reservations follows from the snapshot alone, so a restart loses nothing. A node
// is released when it is Ready and no eligible pod waits for its grant's nodes, or
// else a short time after it is Ready.
func (v *Verdict) Reservations() (reservations []Reservation) {
	byGrant := map[string][]*node{}
	for _, name := range slices.Sorted(maps.Keys(v.cluster.nodes)) {
		if n := v.cluster.nodes[name]; n.object != nil {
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
	s, pods := d.initial.Fork(), d.eligible
	for _, grant := range slices.Sorted(maps.Keys(byGrant)) {
		nodes := byGrant[grant]
		var r Reservation
		r.Taint, _ = reservationOf(nodes[0].object)

		usable := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool {
			return !n.starting || n.failure != "" || d.unreadable != nil
		})
		awaited := false
		pods = s.NewPacker(placementsOf(usable)...).PlaceAll(pods, nil, func(pod *placement.PendingPod, _ int) {
			awaited = true
			if !pod.Tolerates(r.Taint) {
				r.Pods = append(r.Pods, d.pending[pod.Index].Pod)
			}
		})
		for _, n := range nodes {
			// Whom another provider's node is kept for is not known here.
			served := !awaited && n.group != nil && d.unreadable == nil
			if isUp(n.object) && (served || d.Now.Sub(readySince(n.object)) >= reservationTime) {
				r.Release = append(r.Release, n.object.Name)
			}
		}
		reservations = append(reservations, r)
	}
	return reservations
}

func reservationOf(object *corev1.Node) (_ corev1.Taint, reserved bool) {
	for _, taint := range object.Spec.Taints {
		if taint.Key == nodegroup.ReservedTaint {
			return taint, true
		}
	}
	return corev1.Taint{}, false
}
