package admission

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// mergeAffinityLabelKeys turns the matchLabelKeys and mismatchLabelKeys of a pod's required affinity terms into
// requirements on the values of the pod's own labels.
func mergeAffinityLabelKeys(pod *corev1.Pod) {
	affinity := pod.Spec.Affinity
	if affinity == nil {
		return
	}
	var terms []corev1.PodAffinityTerm
	if affinity.PodAffinity != nil {
		terms = append(terms, affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	if affinity.PodAntiAffinity != nil {
		terms = append(terms, affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution...)
	}
	for _, term := range terms {
		// A term with no selector matches no pod, whatever its keys.
		if term.LabelSelector != nil {
			require(term.LabelSelector, pod.Labels, term.MatchLabelKeys, metav1.LabelSelectorOpIn)
			require(term.LabelSelector, pod.Labels, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn)
		}
	}
}

// require adds a requirement to a selector for each of the keys that the pod has a label for.
func require(
	selector *metav1.LabelSelector, podLabels map[string]string, keys []string, operator metav1.LabelSelectorOperator,
) {
	for _, key := range keys {
		if value, found := podLabels[key]; found {
			requirement := metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}}
			selector.MatchExpressions = append(selector.MatchExpressions, requirement)
		}
	}
}
