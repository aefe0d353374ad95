package plan

import (
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// jobTemplate adds the labels that the API server gives a Job's pods, since affinity and spread rules select on them.
func jobTemplate(job *batchv1.Job) corev1.PodTemplateSpec {
	template := job.Spec.Template
	template.Labels = map[string]string{"job-name": job.Name, batchv1.JobNameLabel: job.Name}
	maps.Copy(template.Labels, job.Spec.Template.Labels)
	return template
}

// mergeLabelKeys writes a new pod's own labels into its affinity terms, as the API server does.
func mergeLabelKeys(pod *corev1.Pod) {
	merge := func(terms []corev1.PodAffinityTerm) {
		for _, term := range terms {
			add := func(keys []string, operator metav1.LabelSelectorOperator) {
				for _, key := range keys {
					if value, found := pod.Labels[key]; found && term.LabelSelector != nil {
						requirement := metav1.LabelSelectorRequirement{
							Key: key, Operator: operator, Values: []string{value},
						}
						term.LabelSelector.MatchExpressions = append(term.LabelSelector.MatchExpressions, requirement)
					}
				}
			}
			add(term.MatchLabelKeys, metav1.LabelSelectorOpIn)
			add(term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
		}
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAffinity != nil {
		merge(affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.PodAntiAffinity != nil {
		merge(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
}
