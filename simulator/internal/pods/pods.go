// Package pods holds plain facts about pods and nodes, for the simulator's own
// parts. It shares nothing with quotaguard, so the auditor may use it.
package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// IsDaemon reports whether a DaemonSet owns a pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// IsFinished reports whether a pod has ended for good.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// NodeIsUp reports whether a node is Ready and has lost its not-ready taint.
func NodeIsUp(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

// CanEnd reports whether a pod with this restart policy may stop for good.
func CanEnd(policy corev1.RestartPolicy) bool {
	return policy != "" && policy != corev1.RestartPolicyAlways
}

// RunLabel holds a run's id on all that it makes in a cluster that is not its own.
const RunLabel = "quotamark/run"
