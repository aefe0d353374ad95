package auditor

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
)

// capsuleTenant is the label in which Capsule names a namespace's Tenant.
const capsuleTenant = "capsule.clastix.io/tenant"

var capsuleKinds = []platforms.Kind{
	{Group: "capsule.clastix.io", Plural: "tenants", Versions: []string{"v1beta2", "v1beta1"}},
	{Group: "capsule.clastix.io", Plural: "globalresourcequotas", Versions: []string{"v1beta2"}},
}

// isCapsuleCopy reports whether a ResourceQuota is Capsule's per-namespace copy of a limit on several namespaces.
// Capsule keeps changing such a copy, so the auditor uses the original limit.
func isCapsuleCopy(q *corev1.ResourceQuota) bool {
	for key := range q.Annotations {
		if strings.HasPrefix(key, "quota.capsule.clastix.io/") {
			return true
		}
	}
	return q.Labels["projectcapsule.dev/global-resource-quota"] != ""
}

// capsuleQuotas returns the quotas of a Capsule Tenant or GlobalResourceQuota. The first quota has the object's name,
// and is there even if it sets no limit.
func capsuleQuotas(object *unstructured.Unstructured) ([]quota, error) {
	spec, err := fieldOf[struct {
		Quota              corev1.ResourceQuotaSpec
		NamespaceSelectors []*metav1.LabelSelector
		ResourceQuotas     struct {
			Scope string
			Items []corev1.ResourceQuotaSpec
		}
		Rules []struct {
			NamespaceSelector metav1.LabelSelector
			Quota             []struct {
				Name string
				corev1.ResourceQuotaSpec
			}
		}
	}](object, "spec")
	name := object.GetName()
	quotas := []quota{newQuota("", name, spec.Quota)}
	if object.GetKind() != "Tenant" {
		for _, given := range spec.NamespaceSelectors {
			selector, selectorErr := metav1.LabelSelectorAsSelector(given)
			quotas[0].selectors = append(quotas[0].selectors, selector)
			err = errors.Join(err, selectorErr)
		}
		return quotas, err
	}
	// With the scope Namespace, each namespace has a plain ResourceQuota, which is recorded as such.
	if spec.ResourceQuotas.Scope != "Namespace" {
		for _, item := range spec.ResourceQuotas.Items {
			quotas = append(quotas, newQuota("", name, item))
		}
	}
	for i := range quotas {
		quotas[i].selectors = []labels.Selector{labels.SelectorFromSet(labels.Set{capsuleTenant: name})}
	}
	for _, rule := range spec.Rules {
		metav1.AddLabelToSelector(&rule.NamespaceSelector, capsuleTenant, name)
		selector, selectorErr := metav1.LabelSelectorAsSelector(&rule.NamespaceSelector)
		err = errors.Join(err, selectorErr)
		for _, item := range rule.Quota {
			q := newQuota("", name+"-"+item.Name, item.ResourceQuotaSpec)
			q.selectors = []labels.Selector{selector}
			quotas = append(quotas, q)
		}
	}
	return quotas, err
}

// onCapsule records each quota of a Capsule object under a numbered key, and marks as absent those that only an
// earlier version had.
func (a *Auditor) onCapsule(c change[*unstructured.Unstructured]) {
	quotas, err := capsuleQuotas(c.object)
	if c.gone || err != nil {
		quotas = nil
	}
	for i := 0; ; i++ {
		key := fmt.Sprint(c.object.GetKind(), " ", c.object.GetName(), " ", i)
		if i < len(quotas) {
			a.quotas.record(key, &quotas[i], a.noteChange(c.since))
		} else if _, wasSeen := a.quotas[key]; wasSeen {
			a.quotas.record(key, nil, a.noteChange(c.since))
		} else {
			return
		}
	}
}
