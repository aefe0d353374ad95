package source

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/quotaguard"
)

// Core returns the Quota for a namespace's ResourceQuota.
func Core(quota *corev1.ResourceQuota) quotaguard.Quota {
	return quotaguard.Quota{
		Object: corev1.ObjectReference{APIVersion: "v1", Kind: "ResourceQuota", Namespace: quota.Namespace, Name: quota.Name, UID: quota.UID},
		Spec:   quota.Spec,
	}
}
