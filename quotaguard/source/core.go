package source

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/quotaguard"
)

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

func parseCore(quota *corev1.ResourceQuota) *parsed {
	spec, _ := quota.Spec.Marshal() // generated code, which has no way to fail
	return &parsed{quota: Core(quota), spec: string(spec)}
}
