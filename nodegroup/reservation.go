package nodegroup

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// When over-quota pods could take a grant's nodes, those nodes are reserved for the pods that justified the grant.
const (
	// ReservationTime is how long a node stays reserved after it is Ready.
	ReservationTime = 30 * time.Second
	// ReservationWindow is how long such a node counts against the pod that it was granted for.
	ReservationWindow = 15 * time.Minute
)

// ReservationTaint returns the taint that a reserved node starts with. The value names the grant.
func ReservationTaint(grant string) corev1.Taint {
	return corev1.Taint{Key: ReservedTaint, Value: grant, Effect: corev1.TaintEffectNoSchedule}
}

// ReservationToleration returns the toleration that the pods of a reserved node are given.
func ReservationToleration(taint corev1.Taint) corev1.Toleration {
	return corev1.Toleration{
		Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect,
	}
}
