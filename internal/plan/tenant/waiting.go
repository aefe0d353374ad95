package tenant

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/kube/podevents"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

// explainer collects the reasons of one namespace.
type explainer struct {
	*Namespace
	events events
	// inWorkload holds the objects that one of Kueue's Workloads stands for.
	inWorkload sets.Set[types.UID]
	waiting    []display.Waiting
}

// Waiting says why each queued job, each pod that admission has refused and each pending pod waits.
func (ns *Namespace) Waiting() []display.Waiting {
	e := &explainer{
		Namespace: ns, events: indexEvents(ns.Events.Items), inWorkload: sets.New[types.UID](),
		waiting: []display.Waiting{},
	}
	e.addQueuedWorkloads()
	e.addQueuedJobs()
	e.addRefusedPods()
	e.addPendingPods()
	return e.waiting
}

func (e *explainer) add(name string, count int, wait quotaguard.Wait) {
	e.waiting = append(e.waiting, display.Waiting{
		Namespace: e.Name, Pod: name, Count: count, Reason: wait.Reason, Detail: wait.Detail,
	})
}

func (e *explainer) addQueuedWorkloads() {
	for i := range e.Workloads {
		w := &e.Workloads[i]
		message, isQueued := w.WhyQueued()
		if !isQueued {
			continue
		}
		name := "Workload " + w.Name
		for _, owner := range w.OwnerReferences {
			e.inWorkload.Insert(owner.UID)
			name = owner.Kind + " " + owner.Name
		}
		message = cmp.Or(message, "Kueue has not considered it yet")
		e.add(name, w.Pods(), quotaguard.Wait{Reason: quotaguard.Queued, Detail: message})
	}
}

// addQueuedJobs adds the suspended Jobs of a queue whose Workload cannot be read. Kueue's Event then has the reason.
func (e *explainer) addQueuedJobs() {
	for _, job := range e.Controllers.Jobs.Items {
		queue := job.Labels[queues.QueueLabel]
		if queue == "" || !ptr.Deref(job.Spec.Suspend, false) || e.isInWorkload(&job) {
			continue
		}
		detail := cmp.Or(e.events.queued["job-"+job.Name], "Kueue has not admitted it from LocalQueue "+queue)
		pods := int(workload.PodsAtOnce(&job.Spec))
		e.add("Job "+job.Name, pods, quotaguard.Wait{Reason: quotaguard.Queued, Detail: detail})
	}
}

// isInWorkload reports whether a queued Workload stands for an object, or for its controller.
func (e *explainer) isInWorkload(object metav1.Object) bool {
	return e.inWorkload.HasAny(object.GetUID(), controllerOf(object))
}

// controllerOf returns the UID of an object's controller, or its own if it has none.
func controllerOf(object metav1.Object) types.UID {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return owner.UID
	}
	return object.GetUID()
}

// addRefusedPods adds the workloads that lack pods because the API server refuses them. It names a Deployment rather
// than its ReplicaSet.
func (e *explainer) addRefusedPods() {
	for _, short := range e.Controllers.Shortfalls() {
		event := ptr.Deref(e.events.of(short.Object.GetUID(), "FailedCreate"), corev1.Event{})
		refusal := cmp.Or(short.Refusal, event.Message)
		if short.Missing <= 0 || refusal == "" {
			continue
		}
		name := short.Kind + " " + short.Object.GetName()
		if owner := metav1.GetControllerOfNoCopy(short.Object); owner != nil && owner.Kind == "Deployment" {
			name = owner.Kind + " " + owner.Name
		}
		e.add(name, short.Missing, quotaguard.Wait{
			Reason: quotaguard.RejectedAtAdmission, Detail: workload.RefusalCause(refusal),
		})
	}
}

func (e *explainer) addPendingPods() {
	pending := slices.DeleteFunc(slices.Clone(e.Pods.Items), func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodPending || pod.DeletionTimestamp != nil || e.inWorkload.Has(pod.UID)
	})
	// The guard tells only a few pods at a time, so its latest word to one stands for the others of its controller.
	told := map[types.UID]*corev1.Event{}
	for _, pod := range pending {
		event := e.events.of(pod.UID, podevents.WaitingForQuota)
		if owner := controllerOf(&pod); event != nil && !lastSeen(event).Before(lastSeen(told[owner])) {
			told[owner] = event
		}
	}
	for _, pod := range pending {
		fromGuard := cmp.Or(e.events.of(pod.UID, podevents.WaitingForQuota), told[controllerOf(&pod)])
		e.add(pod.Name, 1, e.whyPending(&pod, fromGuard))
	}
}

// whyPending returns the most specific reason that any component has given for a pod. fromGuard may be nil.
func (e *explainer) whyPending(pod *corev1.Pod, fromGuard *corev1.Event) quotaguard.Wait {
	scheduled := corev1.PodCondition{}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled {
			scheduled = condition
		}
	}
	switch {
	case pod.Spec.NodeName != "":
		return quotaguard.Wait{Reason: quotaguard.StuckStarting, Detail: whyNotStarted(pod)}
	case len(pod.Spec.SchedulingGates) > 0:
		gate := pod.Spec.SchedulingGates[0].Name
		return quotaguard.Wait{Reason: quotaguard.Queued, Detail: "it has the scheduling gate " + gate}
	case scheduled.Status != corev1.ConditionFalse:
		return quotaguard.Wait{Reason: quotaguard.NotYetTried, Detail: "its scheduler is " + pod.Spec.SchedulerName}
	}
	triggered, declined := e.events.of(pod.UID, "TriggeredScaleUp"), e.events.of(pod.UID, "NotTriggerScaleUp")
	ownWord := e.events.of(pod.UID, podevents.WaitingForQuota)
	if triggered != nil && lastSeen(triggered).After(lastSeen(ownWord)) &&
		!lastSeen(declined).After(lastSeen(triggered)) {
		return quotaguard.Wait{Reason: quotaguard.NodeOnItsWay, Detail: triggered.Message}
	}
	// The guard comes before cluster-autoscaler, which takes each of its limits for a group's maximum size.
	if wait, ok := podevents.Parse(ptr.Deref(fromGuard, corev1.Event{}).Message); ok {
		return wait
	}
	switch {
	case declined == nil:
		return quotaguard.Wait{Reason: Unschedulable, Detail: scheduled.Message}
	case strings.Contains(declined.Message, "max node group size reached"):
		return quotaguard.Wait{Reason: quotaguard.AtMaxSize, Detail: declined.Message}
	}
	return quotaguard.Wait{Reason: quotaguard.FitsNoGroup, Detail: declined.Message}
}

// Unschedulable is the reason of a pod that only the scheduler has explained so far.
const Unschedulable quotaguard.Reason = "unschedulable"

// whyNotStarted describes a pending pod that has a node.
func whyNotStarted(pod *corev1.Pod) string {
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return strings.TrimSuffix("container "+container.Name+": "+waiting.Reason+": "+waiting.Message, ": ")
		}
	}
	return "it has a node, and its containers have not started"
}
