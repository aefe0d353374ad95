package source

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/quotaguard"
)

func parseQuota(of source, data []byte) (quotaguard.Quota, error) {
	object, err := of.kinds[0].decode(data)
	if err != nil {
		return quotaguard.Quota{}, err
	}
	return Assemble([]metav1.Object{object}).Quotas[0], nil
}

func TestSelectors(t *testing.T) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Labels: map[string]string{"team": "red"}, Annotations: map[string]string{"owner": "ops@example.com"},
	}}
	for name, c := range map[string]struct {
		kind     source
		selector string
		want     bool
	}{
		"KubeSphere matches a label map":           {kubeSphere, `{"team":"red"}`, true},
		"KubeSphere needs every label":             {kubeSphere, `{"team":"red","tier":"1"}`, false},
		"KubeSphere's empty selector selects none": {kubeSphere, `{}`, false},
		"OpenShift takes labels alone": {
			openShift, `{"labels":{"matchLabels":{"team":"red"}},"annotations":null}`, true,
		},
		"OpenShift takes annotations alone": {
			openShift, `{"labels":null,"annotations":{"owner":"ops@example.com"}}`, true,
		},
		"OpenShift needs both": {
			openShift, `{"labels":{"matchLabels":{"team":"red"}},"annotations":{"owner":"dev"}}`, false,
		},
		"OpenShift follows a selector's expression": {
			openShift, `{"labels":{"matchExpressions":[{"key":"team","operator":"DoesNotExist"}]}}`, false,
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := `{"selector":` + c.selector + `,"quota":{"hard":{"cpu":2}}}`
			quota, err := parseQuota(c.kind, []byte(`{"metadata":{"name":"q"},"spec":`+spec+`}`))
			if err != nil {
				t.Fatal(err)
			}
			if got := quota.Selects(namespace); got != c.want {
				t.Errorf("%s selects the namespace with labels %v and annotations %v: got %t, want %t",
					c.selector, namespace.Labels, namespace.Annotations, got, c.want)
			}
			testcheck.Equal(t, "the CPU limit", 2, quota.Spec.Hard.Cpu().Value())
		})
	}
}

func TestABrokenSelectorIsAnError(t *testing.T) {
	const selector = `{"labels":{"matchExpressions":[{"key":"a","operator":"Maybe"}]}}`
	_, err := parseQuota(openShift, []byte(`{"spec":{"selector":`+selector+`}}`))
	if err == nil || !strings.Contains(err.Error(), "spec.selector") {
		t.Errorf("got %v, want an error that names spec.selector", err)
	}
}
