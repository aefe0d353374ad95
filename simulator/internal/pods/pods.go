// Package pods holds predicates on pods and nodes that the simulator's packages share. It shares nothing with
// quotaguard, so the auditor may use it.
package pods

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/kubernetes/pkg/util/taints"
)

// IsDaemon reports whether a DaemonSet owns a pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// NodeIsUp reports whether a node is Ready and has lost its not-ready taint.
func NodeIsUp(node *corev1.Node) bool {
	_, ready := nodeutil.GetNodeCondition(&node.Status, corev1.NodeReady)
	isReady := ready != nil && ready.Status == corev1.ConditionTrue
	return isReady && !taints.TaintKeyExists(node.Spec.Taints, corev1.TaintNodeNotReady)
}

// CanEnd reports whether a pod with this restart policy can reach a terminal phase. An empty policy means Always.
func CanEnd(policy corev1.RestartPolicy) bool {
	return policy != "" && policy != corev1.RestartPolicyAlways
}

// RunLabel holds a run's ID on every object that the run creates in an existing cluster.
const RunLabel = "quotamark/run"
