package plan

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// jobTemplate adds the labels that the API server gives a Job's pods, since affinity and spread rules select on them.
func jobTemplate(job *batchv1.Job) corev1.PodTemplateSpec {
	template := job.Spec.Template
	template.Labels = map[string]string{"job-name": job.Name, batchv1.JobNameLabel: job.Name}
	maps.Copy(template.Labels, job.Spec.Template.Labels)
	return template
}
