package kueue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/queueing"
)

// submittedAnnotation holds the time of submission in nanoseconds. It orders objects that were created within one
// second, which their creationTimestamp cannot.
const submittedAnnotation = "quotamark/submitted"

// member is an unfinished Job, a StatefulSet or an unfinished pod that Kueue manages. It implements queueing.PodSet.
type member struct {
	controller *Controller
	request    *queueing.Request
	// object is its latest version, and submitted the one that it had before admission changed it.
	object, submitted client.Object
	// pods holds the pods of a StatefulSet.
	pods []*corev1.Pod
	// eviction is set from an eviction until the member has been stopped.
	eviction *kueue.Eviction
	// isStarted is set once a Job has been given its flavors for its present admission.
	isStarted bool
}

// compareSubmission orders objects by their time of submission, and then by name and namespace.
func compareSubmission(a, b client.Object) int {
	return cmp.Or(
		strings.Compare(a.GetAnnotations()[submittedAnnotation], b.GetAnnotations()[submittedAnnotation]),
		strings.Compare(a.GetName(), b.GetName()),
		strings.Compare(a.GetNamespace(), b.GetNamespace()),
	)
}

// readMembers submits the new members, withdraws those that have ended or gone, and updates the others.
func (c *Controller) readMembers(ctx context.Context) error {
	objects, podsBySet, err := c.listCandidates(ctx)
	if err != nil {
		return err
	}
	present := map[types.UID]*member{}
	var added []client.Object
	for _, object := range objects {
		m := c.members[object.GetUID()]
		if m != nil && !isResized(m.submitted, object) {
			m.object, m.pods = object, podsBySet[object.GetUID()]
			present[object.GetUID()] = m
			c.queues.Update(m.request)
		} else if isHeld(object) && c.admission.Manages(object.GetNamespace(), object.GetLabels()) {
			added = append(added, object)
		}
	}
	for uid, m := range c.members {
		if present[uid] == nil {
			c.queues.Withdraw(m.request)
		}
	}
	c.members = present
	slices.SortFunc(added, compareSubmission)
	requests := make([]*queueing.Request, len(added))
	for i, object := range added {
		m := &member{controller: c, object: object, submitted: object, pods: podsBySet[object.GetUID()]}
		meta := &metav1.ObjectMeta{Labels: object.GetLabels(), Annotations: object.GetAnnotations()}
		m.request = queueing.NewRequest(m, object.GetNamespace(), meta)
		c.members[object.GetUID()] = m
		requests[i] = m.request
	}
	c.queues.Submit(requests)
	return nil
}

// listCandidates returns the run's objects that can be members, and the pods of each StatefulSet by its UID.
func (c *Controller) listCandidates(
	ctx context.Context,
) (objects []client.Object, podsBySet map[types.UID][]*corev1.Pod, _ error) {
	jobs, jobsErr := framework.List[*batchv1.Job](ctx, c.env.Client, &batchv1.JobList{})
	for _, job := range jobs {
		if c.env.Manages(job) && workloads.OutcomeOf(job) == framework.Running {
			objects = append(objects, job)
		}
	}
	statefulSets, setsErr := framework.List[*appsv1.StatefulSet](ctx, c.env.Client, &appsv1.StatefulSetList{})
	for _, set := range statefulSets {
		if c.env.Manages(set) {
			objects = append(objects, set)
		}
	}
	podsBySet = map[types.UID][]*corev1.Pod{}
	all, err := framework.List[*corev1.Pod](ctx, c.env.Client, &corev1.PodList{})
	for _, pod := range all {
		switch owner := metav1.GetControllerOfNoCopy(pod); {
		case !c.env.BelongsToRun(pod.Namespace, pod.Labels) || podutil.IsPodTerminal(pod):
		case owner != nil && owner.Kind == "StatefulSet":
			podsBySet[owner.UID] = append(podsBySet[owner.UID], pod)
		default:
			objects = append(objects, pod)
		}
	}
	return objects, podsBySet, errors.Join(jobsErr, setsErr, err)
}

// isHeld reports whether an object waits for Kueue. A StatefulSet holds back each pod that it creates.
func isHeld(object client.Object) bool {
	switch object := object.(type) {
	case *batchv1.Job:
		return ptr.Deref(object.Spec.Suspend, false)
	case *corev1.Pod:
		return queues.AwaitsKueue(&object.Spec) && object.DeletionTimestamp == nil
	}
	return true
}

// isResized reports whether a StatefulSet has another number of replicas, and so must be admitted again.
func isResized(before, after client.Object) bool {
	set, isSet := after.(*appsv1.StatefulSet)
	return isSet && !ptr.Equal(set.Spec.Replicas, before.(*appsv1.StatefulSet).Spec.Replicas)
}

// Template returns the member's pods as Kueue judges them.
func (m *member) Template() *corev1.PodTemplateSpec {
	switch object := m.submitted.(type) {
	case *batchv1.Job:
		return m.controller.chain.ForKueue(object.Namespace, &object.Spec.Template)
	case *appsv1.StatefulSet:
		return m.controller.chain.ForKueue(object.Namespace, &object.Spec.Template)
	}
	pod := m.submitted.(*corev1.Pod)
	return &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
}

// Requested returns how many pods the member still needs quota for.
func (m *member) Requested() int {
	switch object := m.object.(type) {
	case *batchv1.Job:
		return podsLeft(&batchv1.Job{Spec: m.submitted.(*batchv1.Job).Spec, Status: object.Status})
	case *appsv1.StatefulSet:
		return int(ptr.Deref(object.Spec.Replicas, 1))
	}
	return 1
}

// podsLeft returns how many pods a Job still needs quota for. That drops below its parallelism near its end, when Kueue
// reclaims the quota of the pods that are no longer needed.
func podsLeft(job *batchv1.Job) int {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions == nil {
		return int(parallelism)
	}
	return int(max(min(parallelism, *job.Spec.Completions-job.Status.Succeeded), 0))
}

// IsReady reports whether as many of the member's pods are ready or have succeeded as it starts with.
func (m *member) IsReady() bool {
	switch object := m.object.(type) {
	case *batchv1.Job:
		uncounted := ptr.Deref(object.Status.UncountedTerminatedPods, batchv1.UncountedTerminatedPods{})
		up := ptr.Deref(object.Status.Ready, 0) + object.Status.Succeeded + int32(len(uncounted.Succeeded))
		return m.isStarted && up >= workload.PodsAtOnce(&object.Spec)
	case *appsv1.StatefulSet:
		return int(object.Status.ReadyReplicas) >= m.Requested()
	}
	return podutil.IsPodReady(m.object.(*corev1.Pod))
}

// OnQueued does nothing, since a member is held from its creation.
func (m *member) OnQueued() {}

// OnAdmitted makes enforce start the member.
func (m *member) OnAdmitted() { m.isStarted = false }

// OnEvicted makes enforce stop the member.
func (m *member) OnEvicted(eviction kueue.Eviction) { m.eviction = &eviction }
