package source

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard"
)

// openShift reads OpenShift's ClusterResourceQuotas.
var openShift = clusterQuotaSource[openShiftQuota]("openshift", platforms.Kind{
	Group: "quota.openshift.io", Name: "ClusterResourceQuota", Plural: "clusterresourcequotas",
	Versions: []string{"v1"},
})

// openShiftQuota is the JSON form of a ClusterResourceQuota. It implements clusterQuota.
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

// selector matches the namespaces that satisfy both the label selector and the annotations. Either may be omitted.
func (q *openShiftQuota) selector() (func(*corev1.Namespace) bool, error) {
	byLabels := labels.Everything()
	if q.Spec.Selector.Labels != nil {
		var err error
		byLabels, err = metav1.LabelSelectorAsSelector(q.Spec.Selector.Labels)
		if err != nil {
			return nil, err
		}
	}
	// ValidatedSetSelector skips validation, which matters because annotation values need not be valid label values.
	byAnnotations := labels.ValidatedSetSelector(q.Spec.Selector.Annotations)
	return func(ns *corev1.Namespace) bool {
		return byLabels.Matches(labels.Set(ns.Labels)) && byAnnotations.Matches(labels.Set(ns.Annotations))
	}, nil
}
