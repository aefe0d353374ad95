package resources

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// DefaultGPULabel holds a node's type of GPU, unless the configuration names another label.
const DefaultGPULabel = "cloud.google.com/gke-accelerator"

// FractionalGPU is what the KAI Scheduler's queues limit: GPUs of any vendor, and parts of them. No node or pod has a
// resource of this name.
const FractionalGPU corev1.ResourceName = "gpu"

// KnownGPUs lists the resources that cluster-autoscaler treats as GPUs.
var KnownGPUs = []string{
	"nvidia.com/gpu", "amd.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "microsoft.com/directx",
}

// IsGPU reports whether a resource counts whole GPUs.
func IsGPU(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), "/gpu") || slices.Contains(KnownGPUs, string(name))
}

var migProfile = regexp.MustCompile(`^nvidia\.com/mig-([1-7])g\.`)

// MIGComputeSlices returns the size of a MIG instance, such as 3 for nvidia.com/mig-3g.20gb, or 0 for any other
// resource.
func MIGComputeSlices(name corev1.ResourceName) int {
	match := migProfile.FindStringSubmatch(string(name))
	if match == nil {
		return 0
	}
	return int(match[1][0] - '0')
}

// GPUs returns the number of whole GPUs among the amounts, of any vendor.
func GPUs(amounts Amounts) (gpus int64) {
	for name, amount := range amounts {
		if IsGPU(name) {
			gpus = Sum(gpus, amount)
		}
	}
	return gpus
}

// VarietyRank orders resources by how many distinct amounts of them jobs usually request: GPUs, CPU and others, memory.
// Grouping the jobs that are short of several resources by the one of lowest rank keeps the number of groups small.
func VarietyRank(name corev1.ResourceName) int {
	switch {
	case IsGPU(name):
		return 0
	case strings.HasSuffix(string(name), string(corev1.ResourceMemory)):
		return 2
	}
	return 1
}
