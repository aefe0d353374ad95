package source

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/platforms"
	"github.com/quotamark/quotamark/internal/platforms/capsule"
	"github.com/quotamark/quotamark/quotaguard"
)

// core reads Kubernetes' own ResourceQuotas.
var core = source{
	name: "core",
	kinds: []Kind{builtIn[corev1.ResourceQuota](platforms.Kind{
		Name: "ResourceQuota", Plural: "resourcequotas", Versions: []string{"v1"}, Namespaced: true,
	})},
	add: func(r *Reading, in input) {
		for _, quota := range platforms.OfType[*corev1.ResourceQuota](in.objects) {
			r.Quotas = append(r.Quotas, Core(quota))
		}
	},
}

// Core returns the Quota for a namespace's ResourceQuota.
func Core(quota *corev1.ResourceQuota) quotaguard.Quota {
	return quotaguard.Quota{
		Object: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "ResourceQuota",
			Namespace:  quota.Namespace,
			Name:       quota.Name,
			UID:        quota.UID,
		},
		Spec: quota.Spec,
	}
}

// parseCore prepares a ResourceQuota for the cache, dropping its status and managed fields. Its version covers the UID,
// the spec and any Capsule owner.
func parseCore(quota *corev1.ResourceQuota) *parsedObject {
	spec, _ := quota.Spec.Marshal() // generated code, which has no way to fail
	kind, parent := capsule.ParentOf(&quota.ObjectMeta)
	quota.ManagedFields = nil
	quota.Status = corev1.ResourceQuotaStatus{}
	return &parsedObject{object: quota, version: string(quota.UID) + kind + parent + string(spec)}
}
