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

const capsuleTenant = "capsule.clastix.io/tenant"

var capsuleKinds = []platforms.Kind{
	{Group: "capsule.clastix.io", Plural: "tenants", Versions: []string{"v1beta2", "v1beta1"}},
	{Group: "capsule.clastix.io", Plural: "globalresourcequotas", Versions: []string{"v1beta2"}},
}

// movesWithUse reports whether a ResourceQuota is Capsule's copy of a limit on several namespaces.
func movesWithUse(q *corev1.ResourceQuota) bool {
	for key := range q.Annotations {
		if strings.HasPrefix(key, "quota.capsule.clastix.io/") {
			return true
		}
	}
	return q.Labels["projectcapsule.dev/global-resource-quota"] != ""
}

// capsuleQuotas reads a Tenant or a GlobalResourceQuota. The first has its name, whether or not it has limits.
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
			quotas[0].selectors, err = append(quotas[0].selectors, selector), errors.Join(err, selectorErr)
		}
		return quotas, err
	}
	for i := 0; spec.ResourceQuotas.Scope != "Namespace" && i < len(spec.ResourceQuotas.Items); i++ {
		quotas = append(quotas, newQuota("", name, spec.ResourceQuotas.Items[i]))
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

func (a *Auditor) onCapsule(c change[*unstructured.Unstructured]) {
	quotas, err := capsuleQuotas(c.object)
	if c.gone || err != nil {
		quotas = nil
	}
	for i := 0; ; i++ {
		key := fmt.Sprint(c.object.GetKind(), " ", c.object.GetName(), " ", i)
		if i < len(quotas) {
			a.quotas.record(key, &quotas[i], a.untilNow(c.since))
		} else if _, wasSeen := a.quotas[key]; wasSeen {
			a.quotas.record(key, nil, a.untilNow(c.since))
		} else {
			return
		}
	}
}
