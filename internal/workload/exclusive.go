package workload

import (
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// exclusivePlacement gives a group of pods a topology domain, such as a node or a rack, that no other group shares.
//
// The operators put its affinity terms on a group's leader only, and give the other pods a node selector once the
// leader has a node. Here every pod has the terms, which keeps the group in one domain with no operator.
type exclusivePlacement struct {
	// topologyKey is the node label whose values are the domains. If it is empty, the pods may go anywhere.
	topologyKey string
	// keyLabel is the pod label that tells groups apart, and key is its value for this group.
	keyLabel, key string
	// namespaces selects the namespaces whose groups are avoided. If it is nil, that is only the group's own.
	namespaces *metav1.LabelSelector
	// avoidsOnly, if it is set, narrows the avoided groups to those whose pods have these labels.
	avoidsOnly map[string]string
}

// NamesTopologyKey reports whether an annotation's value is a node label by which a workload's pods are placed.
func NamesTopologyKey(annotation string) bool {
	return annotation == jobSetExclusiveAnnotation || annotation == groupExclusiveAnnotation
}

// groupKey returns a label value that identifies a group of pods across namespaces.
func groupKey(namespace, name string) string {
	digest := sha256.Sum256([]byte(namespace + "/" + name))
	return fmt.Sprintf("%x", digest[:20])
}

// applyTo returns a shallow copy of a template with the group's key label. If there is a topology key, the copy also
// has a required affinity to its own group, and a required anti-affinity to the others. The label is added in any case,
// because an exclusive group also avoids the groups that are not.
func (e exclusivePlacement) applyTo(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template = withLabels(template, map[string]string{e.keyLabel: e.key})
	if e.topologyKey == "" {
		return template
	}
	own := &metav1.LabelSelector{MatchLabels: map[string]string{e.keyLabel: e.key}}
	others := &metav1.LabelSelector{MatchLabels: e.avoidsOnly, MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: e.keyLabel, Operator: metav1.LabelSelectorOpExists},
		{Key: e.keyLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{e.key}},
	}}

	// Copy the affinity, because the templates of all groups share it.
	affinity := ptr.Deref(template.Spec.Affinity.DeepCopy(), corev1.Affinity{})
	together := ptr.Deref(affinity.PodAffinity, corev1.PodAffinity{})
	together.RequiredDuringSchedulingIgnoredDuringExecution = append(
		together.RequiredDuringSchedulingIgnoredDuringExecution,
		corev1.PodAffinityTerm{TopologyKey: e.topologyKey, LabelSelector: own},
	)
	apart := ptr.Deref(affinity.PodAntiAffinity, corev1.PodAntiAffinity{})
	apart.RequiredDuringSchedulingIgnoredDuringExecution = append(
		apart.RequiredDuringSchedulingIgnoredDuringExecution,
		corev1.PodAffinityTerm{TopologyKey: e.topologyKey, LabelSelector: others, NamespaceSelector: e.namespaces},
	)
	affinity.PodAffinity = &together
	affinity.PodAntiAffinity = &apart
	template.Spec.Affinity = &affinity
	return template
}
