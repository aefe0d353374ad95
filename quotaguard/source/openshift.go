package source

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard"
)

var openShift = clusterQuotaSource[openShiftQuota]("openshift", platforms.Kind{
	Group: "quota.openshift.io", Name: "ClusterResourceQuota", Plural: "clusterresourcequotas",
	Versions: []string{"v1"},
})

type openShiftQuota struct {
	platforms.Object
	Spec struct {
		Selector struct {
			Labels      *metav1.LabelSelector `json:"labels"`
			Annotations map[string]string     `json:"annotations"`
		} `json:"selector"`
		Quota corev1.ResourceQuotaSpec `json:"quota"`
	} `json:"spec"`
}

func (q *openShiftQuota) limits() quotaguard.Quota { return quotaguard.Quota{Spec: q.Spec.Quota} }

func (q *openShiftQuota) selector() (func(*corev1.Namespace) bool, error) {
	byLabels := labels.Everything()
	if q.Spec.Selector.Labels != nil {
		var err error
		if byLabels, err = metav1.LabelSelectorAsSelector(q.Spec.Selector.Labels); err != nil {
			return nil, err
		}
	}
	// Annotation values need not be valid label values, which this form does not check.
	byAnnotations := labels.ValidatedSetSelector(q.Spec.Selector.Annotations)
	return func(ns *corev1.Namespace) bool {
		return byLabels.Matches(labels.Set(ns.Labels)) && byAnnotations.Matches(labels.Set(ns.Annotations))
	}, nil
}
