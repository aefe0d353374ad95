package offline

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/quotaguard"
)

// admittedPod is a pod that Kueue has admitted already, and that so uses a part of its queue's quota.
type admittedPod struct {
	namespace, name, node string
	submission            queues.Submission
	claims                []dra.Ref
	usage                 queues.PodUsage

	// job is equal for the pods of one workload. owner is the UID of the pod's controller, or "".
	job   string
	owner types.UID
	// priorityClass is the WorkloadPriorityClass that the pod's own labels name, and priority is the pod's.
	priorityClass string
	priority      *int32
	created       time.Time
}

// appendIfAdmitted adds a pod to a list if its labels name one of Kueue's queues.
func appendIfAdmitted(list []admittedPod, pod *corev1.Pod) []admittedPod {
	submission := queues.SubmissionOf(pod)
	if submission.ClusterQueue == "" && submission.LocalQueue == "" {
		return list
	}
	admitted := admittedPod{
		namespace: pod.Namespace, name: pod.Name, node: pod.Spec.NodeName,
		submission: submission, claims: dra.RefsOf(pod), usage: kueue.UsageOf(&pod.Spec),
		job:           cmp.Or(pod.Annotations[kueue.WorkloadAnnotation], kueue.PodGroupOf(&pod.ObjectMeta).Name),
		priorityClass: pod.Labels[kueue.PriorityClassLabel], priority: pod.Spec.Priority,
		created: pod.CreationTimestamp.Time,
	}
	if kind := workload.ControllerOf(pod); kind != nil && !kind.AdmittedPerPod {
		admitted.owner = metav1.GetControllerOfNoCopy(pod).UID
	}
	admitted.job = cmp.Or(admitted.job, string(admitted.owner), "Pod "+pod.Name)
	return append(list, admitted)
}

// queuedReplicas is pods that Kueue does not admit, or preempts.
type queuedReplicas struct {
	replicas
	why             string
	isMisconfigured bool
}

// admitToQueues runs Kueue's scheduler once, on top of the pods that it has admitted before. It returns the pods that
// start, including those in no queue, and the pods that wait. It takes those that Kueue preempts out of the snapshot.
// Without any queue, Kueue's labels mean nothing.
func (c *podCreator) admitToQueues(
	sources *podSources, admittedBefore []admittedPod, proposed []replicas,
) (started []replicas, queued []queuedReplicas) {
	s, objects := c.snapshot, c.policy.Kueue
	hasKueue := len(objects.ClusterQueues)+len(objects.LocalQueues) > 0
	rules := kueue.NewAdmission(objects, s.Queues, s.Namespaces, s.Devices)

	var members []kueue.Member
	var submitted []replicas
	for _, pods := range proposed {
		if !hasKueue || !pods.submitTo(rules) {
			if pods.submission == nil || !pods.submission.suspended {
				started = append(started, pods)
			}
			continue
		}
		template := &corev1.PodTemplateSpec{ObjectMeta: pods.pod.ObjectMeta, Spec: pods.pod.Spec}
		if own := pods.submission.template; own != nil {
			template = c.policy.Admission.ForKueue(pods.pod.Namespace, own)
		}
		for _, unit := range pods.admissionUnits() {
			members = append(members, kueue.Member{Meta: &pods.submission.meta, Template: template, Count: unit.count})
			submitted = append(submitted, unit)
		}
	}
	if len(members) == 0 {
		return started, nil
	}

	scheduler := kueue.NewScheduler(rules, kueue.SchedulerOptions{AssumeReady: true})
	running := c.addAdmitted(scheduler, rules, admittedBefore, sources.priorityClasses)
	outcomes := scheduler.Submit(members, uint64(len(running)))
	changes := scheduler.Schedule(s.Now)
	for i, outcome := range outcomes {
		pods := submitted[i]
		if outcome.Queue == nil {
			queued = append(queued, queuedReplicas{
				pods, scheduler.WhyWaiting(outcome.Workload), outcome.IsMisconfigured(),
			})
			continue
		}
		if count, allowsPartial := outcome.Parallelism(); allowsPartial {
			pods.count = min(pods.count, count)
		}
		pods.pod = pods.pod.DeepCopy()
		outcome.ApplyTo(&pods.pod.ObjectMeta, &pods.pod.Spec)
		markUnschedulable(pods.pod)
		started = append(started, pods)
	}
	return c.removePreempted(changes.Evicted, running, started), queued
}

// submitTo reports whether Kueue manages some pods, and completes their submission if so. The pods of a job that Kueue
// leaves alone may name a queue themselves, and are then admitted one by one.
func (r *replicas) submitTo(rules *kueue.Admission) bool {
	sub, pod := r.submission, r.pod
	if sub == nil {
		return false
	}
	if !rules.Manages(pod.Namespace, sub.meta.Labels) {
		if sub.suspended || !rules.Manages(pod.Namespace, pod.Labels) {
			return false
		}
		*sub = submission{meta: pod.ObjectMeta, oneByOne: true}
	}
	sub.meta.CreationTimestamp = pod.CreationTimestamp
	return true
}

// admissionUnits splits pods into the sets that Kueue admits together: all of them, or each by itself.
func (r *replicas) admissionUnits() (units []replicas) {
	if !r.submission.oneByOne && r.count > 0 {
		return []replicas{*r}
	}
	for i := range r.count {
		unit := *r
		unit.first, unit.count = i, 1
		units = append(units, unit)
	}
	return units
}

// addAdmitted gives the scheduler the workloads of the pods that it has admitted before, and returns each with its
// pods. A pod's node tells which flavor it has. priorityClasses is by the UID of a pod's controller.
func (c *podCreator) addAdmitted(
	scheduler *kueue.Scheduler, rules *kueue.Admission, admitted []admittedPod, priorityClasses map[types.UID]string,
) map[*kueue.Workload][]admittedPod {
	nodeLabels := make(map[string]labels.Set, len(c.snapshot.Nodes))
	for _, node := range c.snapshot.Nodes {
		nodeLabels[node.Name] = node.Labels
	}
	var jobs [][]admittedPod
	indexes := map[types.NamespacedName]int{}
	for _, pod := range admitted {
		key := types.NamespacedName{Namespace: pod.namespace, Name: pod.job}
		if _, found := indexes[key]; !found {
			indexes[key] = len(jobs)
			jobs = append(jobs, nil)
		}
		jobs[indexes[key]] = append(jobs[indexes[key]], pod)
	}
	running := map[*kueue.Workload][]admittedPod{}
	for _, pods := range jobs {
		first := pods[0]
		covering := c.snapshot.Queues.Covering(first.namespace, first.submission)
		if len(covering) == 0 || covering[0].IsGangSchedulerQueue() {
			continue
		}
		usages := make([]queues.PodUsage, len(pods))
		for i, pod := range pods {
			usages[i] = pod.usage.ChargedTo(covering[0])
			usages[i].NodeLabels = nodeLabels[pod.node]
			usages[i].Requests.Add(rules.Claimed(pod.namespace, pod.claims), 1)
		}
		w := &kueue.Workload{Serial: uint64(len(running)), Namespace: first.namespace}
		class := labels.Set{kueue.PriorityClassLabel: cmp.Or(first.priorityClass, priorityClasses[first.owner])}
		w.Priority, _ = rules.PriorityOf(class, &corev1.PodSpec{Priority: first.priority}) // 0 if the files lack it
		scheduler.AddAdmittedPods(w, covering[0], first.created, usages)
		running[w] = pods
	}
	return running
}

// removePreempted takes the pods of preempted workloads out of the snapshot and of those that start, and lists them
// as queued.
func (c *podCreator) removePreempted(
	evictions []kueue.Eviction, running map[*kueue.Workload][]admittedPod, started []replicas,
) []replicas {
	preempted := sets.New[types.NamespacedName]()
	for _, eviction := range evictions {
		for _, pod := range running[eviction.Workload] {
			preempted.Insert(types.NamespacedName{Namespace: pod.namespace, Name: pod.name})
			c.notCreated = append(c.notCreated, display.Waiting{
				Namespace: pod.namespace, Pod: pod.name, Count: 1,
				Reason: quotaguard.Queued, Detail: "Kueue preempts it, since " + eviction.Message,
			})
		}
	}
	c.snapshot.Pods = slices.DeleteFunc(c.snapshot.Pods, func(pod *quotaguard.Pod) bool {
		return preempted.Has(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	})
	return slices.DeleteFunc(started, func(pods replicas) bool {
		return pods.kind == workload.Pod.Name &&
			preempted.Has(types.NamespacedName{Namespace: pods.pod.Namespace, Name: pods.pod.Name})
	})
}
