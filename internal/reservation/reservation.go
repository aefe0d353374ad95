// Package reservation holds the marks by which a grant's nodes are kept for the pods that justified them.
package reservation

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// Time is how long a node stays reserved after it is Ready.
	Time = 30 * time.Second
	// AttemptWindow is how long a node that pods over their quota could take is held against the pod that it was for.
	AttemptWindow = 15 * time.Minute
)

// Taint is what the nodes start with. The value names the grant.
func Taint(value string) corev1.Taint {
	return corev1.Taint{Key: nodegroup.ReservedTaint, Value: value, Effect: corev1.TaintEffectNoSchedule}
}

// Toleration is what the pods are given.
func Toleration(taint corev1.Taint) corev1.Toleration {
	return corev1.Toleration{
		Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect,
	}
}
