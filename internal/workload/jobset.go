package workload

import (
	"cmp"
	"fmt"
	"math"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

const (
	// jobSetExclusiveAnnotation names the node label of which each Job gets a value to itself.
	jobSetExclusiveAnnotation = "alpha.jobset.sigs.k8s.io/exclusive-topology"
	jobKeyLabel               = "jobset.sigs.k8s.io/job-key"
	jobPriorityLabel          = "jobset.sigs.k8s.io/priority"
)

// jobSetSpec holds the fields of a JobSet that determine its pods.
type jobSetSpec struct {
	Suspend        bool `json:"suspend"`
	ReplicatedJobs []struct {
		Name     string                  `json:"name"`
		Replicas *int                    `json:"replicas"`
		Template batchv1.JobTemplateSpec `json:"template"`
	} `json:"replicatedJobs"`
	FailurePolicy struct {
		MaxRestarts int32 `json:"maxRestarts"`
	} `json:"failurePolicy"`
}

// backoffLimitOf returns how many of a Job's pods may fail before the JobSet does. Each restart of the JobSet creates
// the Job again, with its whole backoffLimit.
func (s jobSetSpec) backoffLimitOf(job *batchv1.JobSpec) *int32 {
	if s.FailurePolicy.MaxRestarts <= 0 || job.BackoffLimitPerIndex != nil {
		return job.BackoffLimit
	}
	const defaultLimit = 6
	perAttempt := int64(ptr.Deref(job.BackoffLimit, defaultLimit)) + 1
	attempts := int64(s.FailurePolicy.MaxRestarts) + 1
	return new(int32(min(perAttempt*attempts-1, math.MaxInt32))) //nolint:gosec // min bounds it.
}

// fill adds a pod set for each replica of each replicated Job.
func (s jobSetSpec) fill(w *Workload) error {
	w.Suspended = s.Suspend
	for i, replicated := range s.ReplicatedJobs {
		field := fmt.Sprintf("spec.replicatedJobs[%d]", i)
		count := ptr.Deref(replicated.Replicas, 1)
		if count < 0 {
			return &FieldError{field + ".replicas", "must be 0 or more"}
		}
		topologyKey := cmp.Or(
			replicated.Template.Annotations[jobSetExclusiveAnnotation],
			w.Annotations[jobSetExclusiveAnnotation],
			replicated.Template.Spec.Template.Annotations[jobSetExclusiveAnnotation],
		)
		priority := priorityLabelValue(&replicated.Template.Spec.Template.Spec)
		for index := range count {
			set := jobPodSet(fmt.Sprintf("%s-%s-%d", w.Name, replicated.Name, index), replicated.Template.Spec)
			set.role = replicated.Name
			// Keep finished Jobs, since the JobSet's controller must see each of them end.
			set.job.TTLSecondsAfterFinished = nil
			set.job.BackoffLimit = s.backoffLimitOf(set.job)
			set.Template = withLabels(set.Template, labels.Set{
				"jobset.sigs.k8s.io/jobset-name":        w.Name,
				"jobset.sigs.k8s.io/replicatedjob-name": replicated.Name,
				"jobset.sigs.k8s.io/job-index":          strconv.Itoa(index),
				jobPriorityLabel:                        priority,
			})
			// A Job avoids the Jobs of every namespace, but only those of its own priority.
			placement := exclusivePlacement{
				topologyKey: topologyKey, keyLabel: jobKeyLabel, key: groupKey(w.Namespace, set.Name),
				namespaces: &metav1.LabelSelector{}, avoidsOnly: map[string]string{jobPriorityLabel: priority},
			}
			set.Template = placement.applyTo(set.Template)
			if err := w.addPodSet(field, set); err != nil {
				return err
			}
		}
	}
	return nil
}

// priorityLabelValue returns the value of a pod's jobPriorityLabel. JobSet writes the priority's number there, which is
// not known before admission, so the name of the pod's PriorityClass stands for it. A pod with no class has 0.
func priorityLabelValue(pod *corev1.PodSpec) string {
	return jobName(cmp.Or(pod.PriorityClassName, "0"))
}
