package quotaguard

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/internal/queues"
)

// Pod is what the rules keep of a live pod. A PodReader creates it.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	// Proposed marks a pod that a manifest asks for and admission has yet to see.
	Proposed bool

	// node is the node that it is bound to, or empty.
	node      string
	class     *podClass
	placement placement.Pod
	// status is nil for a pod that runs and is not being deleted, as most are.
	status *podStatus
}

// podStatus is the state of a pod that is pending, starting or terminating.
type podStatus struct {
	// PodFacts is empty for a pod that has a node.
	caoptions.PodFacts
	// since is when the scheduler bound it, or else when it first found no node for it.
	since time.Time
	// controller is the UID of the controller of a pod that has no node, if it has one.
	controller types.UID
	// starting says what a pod that has its node is waiting for.
	starting string
	// chargedUntil is the end of the grace period of a pod that is being deleted.
	chargedUntil time.Time
	// queued is set for a pod that Kueue holds back.
	queued bool
	// request is set for a pod that cluster-autoscaler injects for a request.
	request *request
}

// Reference is the object that an Event about the pod belongs on. That is the
// ProvisioningRequest or CapacityBuffer, for a pod that only stands for a part of one.
func (p *Pod) Reference() corev1.ObjectReference {
	if p.isInjected() {
		return p.status.request.Object
	}
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID}
}

// exists reports whether the pod is in the API server, so that the scheduler can bind it.
func (p *Pod) exists() bool { return !p.Proposed && !p.isInjected() }

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

func (p *Pod) key() types.NamespacedName {
	return types.NamespacedName{Namespace: p.Namespace, Name: p.Name}
}

// boundOrNominatedNode names the node on which the pod takes room, or returns "".
func (p *Pod) boundOrNominatedNode() string {
	if p.node == "" && !p.placement.Terminating {
		return p.status.NominatedNode
	}
	return p.node
}

func (p *Pod) priority() int32 { return schedulinghelper.PodPriority(p.class.Pod) }

// compareQueueOrder orders the pods that have no node as the scheduler does: by priority, age and name.
func compareQueueOrder(a, b *Pod) int {
	if order := cmp.Compare(b.priority(), a.priority()); order != 0 {
		return order
	}
	if order := a.status.Created.Compare(b.status.Created); order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Namespace, b.Namespace))
}

// isCharged reports whether quotas count the pod. As in Kubernetes, they stop once its deletion grace period is over.
func (p *Pod) isCharged(now time.Time) bool {
	return p.status == nil || p.status.chargedUntil.IsZero() || !now.After(p.status.chargedUntil)
}

// PodReader turns API pods into Pods, sharing what they have in common. The zero
// value is ready, and safe for concurrent use.
type PodReader struct {
	placement placement.Reader
	classes   podClasses
}

// Read extracts what the rules need from a pod. For one that has finished, it returns nil and false.
func (r *PodReader) Read(pod *corev1.Pod) (_ *Pod, live bool) {
	if podutil.IsPodTerminal(pod) {
		return nil, false
	}
	p := &Pod{
		Name:      pod.Name,
		UID:       pod.UID,
		node:      pod.Spec.NodeName,
		placement: r.placement.Read(pod),
	}
	p.Namespace = p.placement.Namespace
	p.class = r.classes.of(pod, p.placement.Spec)
	if p.node == "" || pod.Status.Phase == corev1.PodPending || pod.DeletionTimestamp != nil {
		p.status = statusOf(pod)
	}
	return p, true
}

// ReadReplica is a quicker Read for a pod that has the same namespace, labels, spec, queues and kind of owner as like,
// apart from its node. Both must be pending, or both running.
func (*PodReader) ReadReplica(pod *corev1.Pod, like *Pod) *Pod {
	replica := *like
	replica.Name, replica.UID, replica.node = pod.Name, pod.UID, pod.Spec.NodeName
	if like.status != nil {
		replica.status = statusOf(pod)
	}
	return &replica
}

func statusOf(pod *corev1.Pod) *podStatus {
	status := &podStatus{since: pod.CreationTimestamp.Time}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && !condition.LastTransitionTime.IsZero() {
			status.since = condition.LastTransitionTime.Time
		}
	}
	if pod.Spec.NodeName == "" {
		status.PodFacts = caoptions.FactsOf(pod)
		status.queued = queues.AwaitsKueue(&pod.Spec) && pod.DeletionTimestamp == nil
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			status.controller = owner.UID
		}
	} else if pod.DeletionTimestamp == nil {
		status.starting = whyStarting(pod)
	}
	if pod.DeletionTimestamp != nil && pod.DeletionGracePeriodSeconds != nil {
		grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		status.chargedUntil = pod.DeletionTimestamp.Add(grace)
	}
	return status
}

// whyStarting says what a bound pod that is still Pending waits for.
func whyStarting(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil {
			why := fmt.Sprintf("it has a node, and container %s waits: %s %s",
				status.Name, waiting.Reason, waiting.Message)
			return strings.TrimSpace(why)
		}
	}
	return "it has a node, and has not started"
}

// whyIgnored says why cluster-autoscaler would not act on an unbound pod, or returns "" if it would.
func (in *input) whyIgnored(pod *Pod) string {
	now := in.Now
	// For a proposed pod the question is what it will get in the end, so any scale-up delay counts as over.
	if pod.Proposed {
		now = pod.status.Created.Add(math.MaxInt64)
	}
	return in.options.WhyIgnored(&pod.status.PodFacts, now)
}
