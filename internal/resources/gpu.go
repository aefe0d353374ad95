package resources

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// DefaultGPULabel holds a node's type of GPU, unless the configuration names another label.
const DefaultGPULabel = "cloud.google.com/gke-accelerator"

// KnownGPUs are the resources that cluster-autoscaler takes as GPUs.
var KnownGPUs = []string{
	"nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "microsoft.com/directx",
}

// IsGPU reports whether a resource counts whole GPUs.
func IsGPU(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), "/gpu") || slices.Contains(KnownGPUs, string(name))
}

// GPUs adds up those of any vendor.
func GPUs(amounts Amounts) (gpus int64) {
	for name, amount := range amounts {
		if IsGPU(name) {
			gpus = Sum(gpus, amount)
		}
	}
	return gpus
}

// LargestShare is the largest part that some requests are of a node's CPU, memory or GPUs.
func LargestShare(requests, size Amounts) (share float64) {
	for name, has := range size {
		if has > 0 && (name == corev1.ResourceCPU || name == corev1.ResourceMemory || IsGPU(name)) {
			share = max(share, float64(requests[name])/float64(has))
		}
	}
	return share
}
