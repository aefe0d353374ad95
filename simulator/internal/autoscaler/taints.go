package autoscaler

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/kubernetes/pkg/util/taints"

	"github.com/quotamark/quotamark/internal/caoptions"
)

// IsToBeDeleted reports whether a Node has cluster-autoscaler's ToBeDeleted taint.
func IsToBeDeleted(n *corev1.Node) bool {
	return taints.TaintKeyExists(n.Spec.Taints, caoptions.ToBeDeletedTaint)
}

// IsCandidate reports whether a Node has the deletion candidate taint, which marks it as unneeded.
func IsCandidate(n *corev1.Node) bool {
	return taints.TaintKeyExists(n.Spec.Taints, caoptions.CandidateTaint)
}

// AsCandidate returns a shallow copy of a Node with the deletion candidate taint added.
func AsCandidate(node *corev1.Node) *corev1.Node {
	marked := *node
	marked.Spec.Taints = addCandidateTaint(node, time.Time{}).Taints
	return &marked
}

func addCandidateTaint(node *corev1.Node, now time.Time) SetTaints {
	return withTaint(node, caoptions.CandidateTaint, corev1.TaintEffectPreferNoSchedule, now)
}

func removeCandidateTaint(node *corev1.Node) SetTaints {
	return withoutTaint(node, caoptions.CandidateTaint)
}

func addToBeDeletedTaint(node *corev1.Node, now time.Time) SetTaints {
	return withTaint(node, caoptions.ToBeDeletedTaint, corev1.TaintEffectNoSchedule, now)
}

func removeToBeDeletedTaint(node *corev1.Node) SetTaints {
	return withoutTaint(node, caoptions.ToBeDeletedTaint)
}

// withTaint returns the action that adds a taint. As in cluster-autoscaler, its value is the Unix time.
func withTaint(node *corev1.Node, key string, effect corev1.TaintEffect, now time.Time) SetTaints {
	added := corev1.Taint{Key: key, Value: strconv.FormatInt(now.Unix(), 10), Effect: effect}
	return SetTaints{node, append(slices.Clone(node.Spec.Taints), added)}
}

func withoutTaint(node *corev1.Node, key string) SetTaints {
	rest, _ := taints.DeleteTaintsByKey(node.Spec.Taints, key)
	return SetTaints{node, rest}
}

// taintedAt returns when a node got the ToBeDeleted taint, or the Unix epoch if the taint does not say.
func taintedAt(node *corev1.Node) time.Time {
	var seconds int64
	for _, taint := range node.Spec.Taints {
		if taint.Key == caoptions.ToBeDeletedTaint {
			seconds, _ = strconv.ParseInt(taint.Value, 10, 64)
		}
	}
	return time.Unix(seconds, 0)
}
