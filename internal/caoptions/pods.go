package caoptions

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	scaleUpDelayAnnotation = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
	consumeAnnotation      = "autoscaling.x-k8s.io/consume-provisioning-request"
	oldConsumeAnnotation   = "cluster-autoscaler.kubernetes.io/consume-provisioning-request"
)

// RequestOf names the ProvisioningRequest that a pod consumes, if any.
func RequestOf(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations[consumeAnnotation], pod.Annotations[oldConsumeAnnotation])
}

// NotMarkedUnschedulable is the result of WhyIgnored for a pod that the scheduler has not yet marked unschedulable.
const NotMarkedUnschedulable = "it is not marked unschedulable"

// PodFacts is what decides whether cluster-autoscaler acts on a pod that has no node.
type PodFacts struct {
	Created       time.Time
	Priority      int32
	HasPriority   bool
	Scheduler     string
	NominatedNode string
	// ScaleUpDelay is the delay in the pod's own annotation, or 0.
	ScaleUpDelay time.Duration

	Unschedulable, Gated, Terminating, OfDaemonSet, ConsumesRequest bool
}

// FactsOf extracts the PodFacts of a pod. The result keeps no reference to the pod.
func FactsOf(pod *corev1.Pod) PodFacts {
	owner := metav1.GetControllerOfNoCopy(pod)
	facts := PodFacts{
		Created:         pod.CreationTimestamp.Time,
		Scheduler:       cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName),
		NominatedNode:   pod.Status.NominatedNodeName,
		Gated:           len(pod.Spec.SchedulingGates) > 0,
		Terminating:     pod.DeletionTimestamp != nil,
		OfDaemonSet:     owner != nil && owner.Kind == "DaemonSet",
		ConsumesRequest: RequestOf(pod) != "",
		Unschedulable: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse &&
				c.Reason == corev1.PodReasonUnschedulable
		}),
	}
	if pod.Spec.Priority != nil {
		facts.Priority = *pod.Spec.Priority
		facts.HasPriority = true
	}
	if delay, isSet := pod.Annotations[scaleUpDelayAnnotation]; isSet {
		facts.ScaleUpDelay, _ = time.ParseDuration(delay) // cluster-autoscaler also ignores one that does not parse
	}
	return facts
}

// AwaitsRoom reports whether the scheduler would bind the pod to the first node that has room for it.
func (p *PodFacts) AwaitsRoom() bool {
	return p.Unschedulable && !p.Terminating && !p.Gated && !p.OfDaemonSet && p.NominatedNode == ""
}

// IsExpendable reports whether a pod's priority is below the cutoff. Cluster-autoscaler then does not see the pod, even
// while it runs.
func (o *Options) IsExpendable(pod *corev1.Pod) bool {
	return pod.Spec.Priority != nil && int(*pod.Spec.Priority) < o.ExpendablePodsPriorityCutoff
}

// WhyIgnored returns the reason why cluster-autoscaler would not add a node for a pending pod, or "" if it would.
func (o *Options) WhyIgnored(pod *PodFacts, now time.Time) string {
	delay := max(pod.ScaleUpDelay, o.NewPodScaleUpDelay)
	// The default scheduler marks a pod in a moment, so that is worth waiting for.
	bypassed := !pod.Unschedulable && pod.Scheduler != corev1.DefaultSchedulerName &&
		slices.Contains(o.BypassedSchedulers, pod.Scheduler)
	switch {
	case pod.Terminating:
		return "it is being deleted"
	case pod.Gated:
		return "it has a scheduling gate"
	case pod.NominatedNode != "":
		return "it is nominated for a node"
	case pod.OfDaemonSet:
		return "it belongs to a DaemonSet"
	case len(o.AllowedSchedulers) > 0 && !slices.Contains(o.AllowedSchedulers, pod.Scheduler):
		return "its scheduler " + pod.Scheduler + " is not among --allowed-scheduler-names"
	case pod.ConsumesRequest && o.ProvisioningRequests:
		return "it consumes a ProvisioningRequest"
	case pod.HasPriority && int(pod.Priority) < o.ExpendablePodsPriorityCutoff:
		return fmt.Sprint("its priority is below ", o.ExpendablePodsPriorityCutoff)
	case !pod.Unschedulable && !bypassed:
		return NotMarkedUnschedulable
	case delay > 0 && now.Sub(pod.Created) <= delay:
		return fmt.Sprint("it is younger than its scale-up delay of ", delay)
	}
	return ""
}
