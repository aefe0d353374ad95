package source

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/quotaguard"
)

// kubeSphere reads KubeSphere's cluster-scoped ResourceQuotas, which limit a workspace.
var kubeSphere = clusterQuotaSource[kubeSphereQuota]("kubesphere", platforms.Kind{
	Group: "quota.kubesphere.io", Name: "ResourceQuota", Plural: "resourcequotas", Versions: []string{"v1alpha2"},
})

// kubeSphereQuota is the JSON form of a KubeSphere ResourceQuota. It implements clusterQuota.
type kubeSphereQuota struct {
	platforms.Object
	Spec struct {
		Selector map[string]string        `json:"selector"`
		Quota    corev1.ResourceQuotaSpec `json:"quota"`
	} `json:"spec"`
}

func (q *kubeSphereQuota) limits() quotaguard.Quota {
	return quotaguard.Quota{Spec: q.Spec.Quota, ContainersOnly: true}
}

func (q *kubeSphereQuota) selector() (func(*corev1.Namespace) bool, error) {
	selector := labels.SelectorFromSet(q.Spec.Selector)
	// Unlike a Kubernetes selector, an empty one selects nothing.
	return func(ns *corev1.Namespace) bool { return !selector.Empty() && selector.Matches(labels.Set(ns.Labels)) }, nil
}
