module github.com/quotamark/quotamark/builder/autoscaler

go 1.26.0

// k8s.io/autoscaler/cluster-autoscaler is not listed. This module is built only as
// a part of that one, which as the main module supplies its own packages.
require (
	github.com/quotamark/quotamark v0.0.0
	k8s.io/api v0.36.2
	k8s.io/apimachinery v0.36.2
	k8s.io/client-go v0.36.2
	k8s.io/klog/v2 v2.140.0
)
