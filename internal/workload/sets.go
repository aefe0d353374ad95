package workload

import (
	"fmt"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

type jobSetSpec struct {
	Suspend        bool `json:"suspend"`
	ReplicatedJobs []struct {
		Name     string                  `json:"name"`
		Replicas *int                    `json:"replicas"`
		Template batchv1.JobTemplateSpec `json:"template"`
	} `json:"replicatedJobs"`
}

func (s jobSetSpec) fill(w *Workload) error {
	w.Suspended = s.Suspend
	for i, replicated := range s.ReplicatedJobs {
		field, count := fmt.Sprintf("spec.replicatedJobs[%d]", i), ptr.Deref(replicated.Replicas, 1)
		if count < 0 {
			return &FieldError{field + ".replicas", "must be 0 or more"}
		}
		for index := range count {
			set := jobPods(fmt.Sprintf("%s-%s-%d", w.Name, replicated.Name, index), replicated.Template.Spec)
			// The JobSet's controller must see each Job end.
			set.job.TTLSecondsAfterFinished = nil
			set.Template = labelled(set.Template, labels.Set{
				"jobset.sigs.k8s.io/jobset-name":        w.Name,
				"jobset.sigs.k8s.io/replicatedjob-name": replicated.Name,
				"jobset.sigs.k8s.io/job-index":          strconv.Itoa(index),
			})
			if err := w.add(field, set); err != nil {
				return err
			}
		}
	}
	return nil
}

type leaderWorkerSetSpec struct {
	Replicas *int `json:"replicas"`
	Group    struct {
		Size   *int                           `json:"size"`
		Leader *corev1.PodTemplateSpec        `json:"leaderTemplate"`
		Worker corev1.PodTemplateSpec         `json:"workerTemplate"`
		Claims []corev1.PersistentVolumeClaim `json:"volumeClaimTemplates"`
	} `json:"leaderWorkerTemplate"`
}

func (s leaderWorkerSetSpec) fill(w *Workload) error {
	const field = "spec.leaderWorkerTemplate"
	groups, size := ptr.Deref(s.Replicas, 1), ptr.Deref(s.Group.Size, 1)
	switch {
	case groups < 0:
		return &FieldError{"spec.replicas", "must be 0 or more"}
	case size < 1:
		return &FieldError{field + ".size", "must be at least 1, since it counts the leader"}
	}
	for index := range groups {
		group := fmt.Sprintf("%s-%d", w.Name, index)
		own := labels.Set{
			"leaderworkerset.sigs.k8s.io/name": w.Name, "leaderworkerset.sigs.k8s.io/group-index": strconv.Itoa(index),
		}
		for _, set := range []PodSet{
			{Name: group + "-leader", Count: 1, Template: labelled(ptr.Deref(s.Group.Leader, s.Group.Worker), own)},
			{Name: group, Count: size - 1, Template: labelled(s.Group.Worker, own)},
		} {
			set.Claims, set.unit = s.Group.Claims, group
			if err := w.add(field, set); err != nil {
				return err
			}
		}
	}
	return nil
}
