// Package pods holds plain facts about pods and nodes, for the simulator's own
// parts. It shares nothing with quotaguard, so the auditor may use it.
package pods

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
)

// Amounts holds CPU in millicores and all else in whole units.
type Amounts map[corev1.ResourceName]int64

// Amount is a quantity in the units of Amounts. The name may be a quota's key.
func Amount(name corev1.ResourceName, quantity resource.Quantity) int64 {
	const most = 1 << 60
	switch {
	case quantity.AsApproximateFloat64() > most:
		return most
	case isCPU(name):
		return quantity.MilliValue()
	default:
		return quantity.Value()
	}
}

// Quantity is the reverse of Amount.
func Quantity(name corev1.ResourceName, amount int64) *resource.Quantity {
	switch {
	case isCPU(name):
		return resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%(1<<20) == 0:
		return resource.NewQuantity(amount, resource.BinarySI)
	default:
		return resource.NewQuantity(amount, resource.DecimalSI)
	}
}

func isCPU(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceRequestsCPU || name == corev1.ResourceLimitsCPU
}

// AmountsOf leaves out what is zero.
func AmountsOf(list corev1.ResourceList) Amounts {
	amounts := Amounts{}
	for name, quantity := range list {
		if !quantity.IsZero() {
			amounts[name] = Amount(name, quantity)
		}
	}
	return amounts
}

// Within reports whether room has enough of every resource.
func (a Amounts) Within(room Amounts) bool {
	for name, amount := range a {
		if amount > room[name] {
			return false
		}
	}
	return true
}

// Requests is what a pod takes of a node, its one pod slot included.
func Requests(pod *corev1.Pod) Amounts {
	requests := AmountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1
	return requests
}

// Admits reports whether a node's labels and taints let a pod on.
func Admits(node *corev1.Node, pod *corev1.Pod) bool {
	_, untolerated := schedulinghelper.FindMatchingUntoleratedTaint(klog.Background(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	if untolerated {
		return false
	}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	return matches && err == nil
}

// HostPorts lists the ports that a pod takes on its node.
func HostPorts(spec *corev1.PodSpec) (ports []int32) {
	for i := range spec.Containers {
		for _, port := range spec.Containers[i].Ports {
			if port.HostPort != 0 {
				ports = append(ports, port.HostPort)
			}
		}
	}
	return ports
}

// OfDaemonSet is the pod that a DaemonSet would run.
func OfDaemonSet(daemonSet *appsv1.DaemonSet) *corev1.Pod {
	template := daemonSet.Spec.Template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace = daemonSet.Namespace
	coredefaults.SetDefaults_Pod(pod)
	return pod
}

// IsDaemon reports whether a DaemonSet owns a pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// IsFinished reports whether a pod has ended for good.
func IsFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Unschedulable returns the scheduler's message if it has found no node for a pod.
func Unschedulable(pod *corev1.Pod) (string, bool) {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return c.Message, pod.Spec.NodeName == ""
		}
	}
	return "", false
}

// NodeIsUp reports whether a node is Ready and has lost its not-ready taint.
func NodeIsUp(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}
