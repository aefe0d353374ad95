package workload

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// jobSetSpec holds the fields of a JobSet that determine its pods.
type jobSetSpec struct {
	Suspend        bool `json:"suspend"`
	ReplicatedJobs []struct {
		Name     string                  `json:"name"`
		Replicas *int                    `json:"replicas"`
		Template batchv1.JobTemplateSpec `json:"template"`
	} `json:"replicatedJobs"`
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
		for index := range count {
			set := jobPodSet(fmt.Sprintf("%s-%s-%d", w.Name, replicated.Name, index), replicated.Template.Spec)
			// Keep finished Jobs, since the JobSet's controller must see each of them end.
			set.job.TTLSecondsAfterFinished = nil
			set.Template = withLabels(set.Template, labels.Set{
				"jobset.sigs.k8s.io/jobset-name":        w.Name,
				"jobset.sigs.k8s.io/replicatedjob-name": replicated.Name,
				"jobset.sigs.k8s.io/job-index":          strconv.Itoa(index),
			})
			if err := w.addPodSet(field, set); err != nil {
				return err
			}
		}
	}
	return nil
}
