package workload

import (
	"bytes"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// jobLabelKeys are the labels that the API server adds to a Job's pod template, each in its old and its new form.
var jobLabelKeys = []string{"job-name", batchv1.JobNameLabel, "controller-uid", batchv1.ControllerUidLabel}

// WithJobLabels returns a Job's pod template with the labels that the API server adds, on which affinity and spread
// rules can select. The Job's name also stands for its UID. A label that the template has already is kept.
func WithJobLabels(template corev1.PodTemplateSpec, jobName string) corev1.PodTemplateSpec {
	added := make(labels.Set, len(jobLabelKeys))
	for _, key := range jobLabelKeys {
		added[key] = jobName
	}
	template.Labels = labels.Merge(added, template.Labels)
	return template
}

// MentionsJobLabels reports whether an object's JSON names a label of WithJobLabels, and so may select on one.
func MentionsJobLabels(data []byte) bool {
	return slices.ContainsFunc(jobLabelKeys, func(key string) bool { return bytes.Contains(data, []byte(`"`+key+`"`)) })
}
