package caoptions

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The taints and taint prefixes that cluster-autoscaler defines.
const (
	// StartupTaintPrefix marks a taint that a node has only until it is ready for any pod.
	StartupTaintPrefix = "startup-taint.cluster-autoscaler.kubernetes.io/"
	// IgnoreTaintPrefix is the older name of StartupTaintPrefix.
	IgnoreTaintPrefix = "ignore-taint.cluster-autoscaler.kubernetes.io/"
	// StatusTaintPrefix marks a taint that comes and goes on a ready node.
	StatusTaintPrefix = "status-taint.cluster-autoscaler.kubernetes.io/"
	// ToBeDeletedTaint keeps pods off a node that is being drained.
	ToBeDeletedTaint = "ToBeDeletedByClusterAutoscaler"
	// CandidateTaint makes the scheduler prefer other nodes, so that an unneeded one stays so.
	CandidateTaint = "DeletionCandidateOfClusterAutoscaler"
)

// conditionTaints describe a temporary state of one node.
var conditionTaints = sets.New(
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
	corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
	corev1.TaintNodeNetworkUnavailable, "node.cloudprovider.kubernetes.io/uninitialized",
	"node.cloudprovider.kubernetes.io/shutdown",
)

func (o *Options) isStartupTaint(taint corev1.Taint) bool {
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) }
	return hasPrefix(StartupTaintPrefix) || hasPrefix(IgnoreTaintPrefix) ||
		slices.ContainsFunc(o.StartupTaintPrefixes, hasPrefix) || slices.Contains(o.StartupTaints, taint.Key)
}

// isTemporary reports whether a taint is a startup, status or node condition taint, which a new node will not keep.
func (o *Options) isTemporary(taint corev1.Taint) bool {
	return o.isStartupTaint(taint) || conditionTaints.Has(taint.Key) ||
		strings.HasPrefix(taint.Key, StatusTaintPrefix) || slices.Contains(o.StatusTaints, taint.Key)
}

// HasStartupTaint reports whether the taints make cluster-autoscaler treat a Ready node as still starting.
func (o *Options) HasStartupTaint(taints []corev1.Taint) bool {
	return slices.ContainsFunc(taints, o.isStartupTaint)
}

// Sanitize returns a copy of a template node without its temporary taints, or the template itself if it has none.
func (o *Options) Sanitize(template *corev1.Node) *corev1.Node {
	if !slices.ContainsFunc(template.Spec.Taints, o.isTemporary) {
		return template
	}
	sanitized := template.DeepCopy()
	sanitized.Spec.Taints = slices.DeleteFunc(sanitized.Spec.Taints, o.isTemporary)
	return sanitized
}
