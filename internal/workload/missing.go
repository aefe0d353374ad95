package workload

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Shortfall is how far a workload of a live cluster is from having all its pods.
type Shortfall struct {
	Object metav1.Object
	Kind   string
	// Missing is how many pods it lacks. It is not positive if it lacks none.
	Missing int
	// Refusal is the API server's latest error for creating one of its pods, if that is known.
	Refusal string
}

// Controllers holds the objects that create pods themselves, and that a quota can therefore keep short.
type Controllers struct {
	ReplicaSets            appsv1.ReplicaSetList
	ReplicationControllers corev1.ReplicationControllerList
	StatefulSets           appsv1.StatefulSetList
	Jobs                   batchv1.JobList
}

// Shortfalls returns one Shortfall for each object. Only a ReplicaSet and a ReplicationController have a Refusal in
// their status. The others report it in an Event with the reason FailedCreate.
func (c *Controllers) Shortfalls() (all []Shortfall) {
	add := func(kind string, object metav1.Object, missing int32, refusal string) {
		if object.GetDeletionTimestamp() != nil {
			missing = 0
		}
		all = append(all, Shortfall{object, kind, int(missing), refusal})
	}
	for _, set := range c.ReplicaSets.Items {
		refusal := ""
		for _, condition := range set.Status.Conditions {
			if condition.Type == appsv1.ReplicaSetReplicaFailure {
				refusal = condition.Message
			}
		}
		add("ReplicaSet", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas, refusal)
	}
	for _, set := range c.ReplicationControllers.Items {
		refusal := ""
		for _, condition := range set.Status.Conditions {
			if condition.Type == corev1.ReplicationControllerReplicaFailure {
				refusal = condition.Message
			}
		}
		add("ReplicationController", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas, refusal)
	}
	for _, set := range c.StatefulSets.Items {
		add("StatefulSet", &set, ptr.Deref(set.Spec.Replicas, 1)-set.Status.Replicas, "")
	}
	for _, job := range c.Jobs.Items {
		add("Job", &job, missingPods(&job), "")
	}
	return all
}

// missingPods returns how many more pods a Job should have active. It is not positive if the Job lacks none.
func missingPods(job *batchv1.Job) int32 {
	for _, condition := range job.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			return 0 // ended, ending or suspended
		}
	}
	succeeded := job.Status.Succeeded
	if uncounted := job.Status.UncountedTerminatedPods; uncounted != nil {
		succeeded += int32(len(uncounted.Succeeded))
	}
	// Without completions, a Job creates no more pods once one has succeeded.
	if ptr.Deref(job.Spec.Suspend, false) || (job.Spec.Completions == nil && succeeded > 0) {
		return 0
	}
	wanted := PodsAtOnce(&job.Spec)
	if job.Spec.Completions != nil {
		wanted = min(wanted, *job.Spec.Completions-succeeded)
	}
	return wanted - job.Status.Active
}

// RefusalCause returns the reason in an admission error, without the prefix that names one pod, so that it can stand
// for many.
func RefusalCause(message string) string {
	for _, marker := range []string{"is forbidden: ", "denied the request: "} {
		if _, cause, found := strings.Cut(message, marker); found {
			message = cause
		}
	}
	return message
}
