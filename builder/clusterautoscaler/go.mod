module github.com/quotamark/quotamark/builder/clusterautoscaler

go 1.26.0

// sigs.k8s.io/cluster-autoscaler is not listed. This module is built only as a part
// of an autoscaler, which is that module or already requires it.
require (
	github.com/quotamark/quotamark v0.0.0
	k8s.io/api v0.37.0
	k8s.io/apimachinery v0.37.0
	k8s.io/client-go v0.37.0
	k8s.io/klog/v2 v2.140.0
	k8s.io/kubernetes v1.37.0
)
