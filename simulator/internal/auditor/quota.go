package auditor

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// kubeSphere is the API group of KubeSphere's cluster quotas.
const kubeSphere = "quota.kubesphere.io"

// quota is one version of a quota of any kind.
type quota struct {
	// namespace is empty for a cluster quota.
	namespace, name string
	hard            amounts
	scopes          []corev1.ScopedResourceSelectorRequirement
	// selectors and annotations pick a cluster quota's namespaces. A namespace must match any one selector, and have
	// all of the annotations.
	selectors   []labels.Selector
	annotations map[string]string
	// containersOnly is set for a quota that ignores pod overhead, and counts sidecars as plain init containers.
	containersOnly bool
	// queue is set, in place of the name, for the limits of a gang scheduler's queue. It is the queue's key.
	queue string
}

// newQuota converts a quota's spec. It turns plain scopes into scope selectors, so that one form is left.
func newQuota(namespace, name string, spec corev1.ResourceQuotaSpec) quota {
	q := quota{namespace: namespace, name: name, hard: amounts{}}
	for key, limit := range spec.Hard {
		q.hard[key] = amountOf(key, limit)
	}
	for _, scope := range spec.Scopes {
		q.scopes = append(q.scopes, corev1.ScopedResourceSelectorRequirement{
			ScopeName: scope, Operator: corev1.ScopeSelectorOpExists,
		})
	}
	if spec.ScopeSelector != nil {
		q.scopes = append(q.scopes, spec.ScopeSelector.MatchExpressions...)
	}
	return q
}

// newClusterQuota parses a KubeSphere ResourceQuota or an OpenShift ClusterResourceQuota.
func newClusterQuota(object *unstructured.Unstructured) (quota, error) {
	spec, err := fieldOf[struct {
		Selector json.RawMessage
		Quota    corev1.ResourceQuotaSpec
	}](object, "spec")
	if err != nil {
		return quota{}, err
	}
	if spec.Selector == nil {
		spec.Selector = json.RawMessage("null")
	}
	q := newQuota("", object.GetName(), spec.Quota)
	if object.GroupVersionKind().Group == kubeSphere {
		var wanted labels.Set
		err = json.Unmarshal(spec.Selector, &wanted)
		q.containersOnly = true
		if len(wanted) > 0 {
			q.selectors = []labels.Selector{labels.SelectorFromSet(wanted)}
		}
		return q, err
	}
	var both struct {
		Labels      metav1.LabelSelector
		Annotations map[string]string
	}
	if err := json.Unmarshal(spec.Selector, &both); err != nil {
		return quota{}, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&both.Labels)
	q.selectors = []labels.Selector{selector}
	q.annotations = both.Annotations
	return q, err
}

func (q quota) String() string {
	if q.queue != "" {
		return q.queue
	}
	if q.namespace == "" {
		return "cluster quota " + q.name
	}
	return "quota " + q.namespace + "/" + q.name
}

// covers reports whether a quota applies to a namespace.
func (q quota) covers(name string, ns *namespace) bool {
	if q.namespace != "" {
		return q.namespace == name
	}
	for key, wanted := range q.annotations {
		if value, ok := ns.annotations[key]; !ok || value != wanted {
			return false
		}
	}
	return slices.ContainsFunc(q.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(ns.labels)) })
}

// keysFor lists the quota keys that limit a resource of a node.
func keysFor(name corev1.ResourceName) []corev1.ResourceName {
	switch {
	case name == corev1.ResourcePods:
		return []corev1.ResourceName{name, "count/pods"}
	case strings.HasSuffix(string(name), devicesSuffix):
		return []corev1.ResourceName{name}
	case strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return []corev1.ResourceName{"requests." + name, name}
	case strings.Contains(string(name), "/"):
		return []corev1.ResourceName{"requests." + name}
	default:
		return []corev1.ResourceName{"requests." + name, name, "limits." + name}
	}
}
