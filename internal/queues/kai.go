package queues

import (
	"math"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/resources"
)

// The KAI Scheduler's name, and the labels and annotations that it reads on a pod.
const (
	KAIScheduler          = "kai-scheduler"
	KAIQueueLabel         = "kai.scheduler/queue"
	KAIPodGroupAnnotation = "pod-group-name"
	// KAIFractionAnnotation asks for a part of a GPU, and KAIFractionDevicesAnnotation for that on several GPUs.
	KAIFractionAnnotation        = "gpu-fraction"
	KAIFractionDevicesAnnotation = "gpu-fraction-num-devices"
	// KAIMemoryAnnotation asks for a part of a GPU by its memory.
	KAIMemoryAnnotation = "gpu-memory"
	// KAIDefaultQueue takes the pods of that scheduler which name no queue.
	KAIDefaultQueue = "default-queue"
)

// kaiFractionOf returns the thousandths of a GPU that a pod's annotations ask for. KAI rounds to hundredths.
// How much of a GPU an amount of memory is depends on the node, so that counts as the least that it can be.
func kaiFractionOf(annotations map[string]string) int64 {
	var hundredths int64
	if memory, err := strconv.ParseInt(annotations[KAIMemoryAnnotation], 10, 64); err == nil && memory > 0 {
		hundredths = 1
	}
	fraction, err := strconv.ParseFloat(annotations[KAIFractionAnnotation], 64)
	if err == nil && fraction > 0 && fraction <= 1 {
		hundredths = int64(math.Round(100 * fraction))
	}
	devices, err := strconv.ParseUint(annotations[KAIFractionDevicesAnnotation], 10, 31)
	if err != nil {
		devices = 1
	}
	return 10 * hundredths * int64(devices)
}

// kaiGPUsIn returns how many GPUs KAI counts for one unit of a resource. A MIG instance counts as many as it has
// compute slices, so nvidia.com/mig-3g.20gb is 3.
func kaiGPUsIn(name corev1.ResourceName) int {
	if name == "nvidia.com/gpu" || name == "amd.com/gpu" {
		return 1
	}
	return resources.MIGComputeSlices(name)
}

// KAIGPUs returns the thousandths of a GPU (resources.FractionalGPU) that a KAI queue charges a pod. A fraction in the
// pod's annotations overrides its requests. A pod that is not submitted to KAI is charged 0.
func (s Submission) KAIGPUs(requests resources.Amounts) (thousandths int64) {
	if s.KAI == (Membership{}) {
		return 0
	}
	if s.kaiFraction > 0 {
		return s.kaiFraction
	}
	for name, amount := range requests {
		thousandths = resources.Sum(thousandths, resources.Times(amount, 1000*kaiGPUsIn(name)))
	}
	return thousandths
}

// KAIClaimedGPUs returns the thousandths of a GPU that a KAI queue charges for a resource claim, given the claim's
// quota charge. KAI counts the devices of each class that has "gpu" in its name.
func KAIClaimedGPUs(charge resources.Amounts) (thousandths int64) {
	for name, devices := range charge {
		class, isOfClass := strings.CutSuffix(string(name), corev1.ResourceClaimsPerClass)
		if isOfClass && strings.Contains(strings.ToLower(class), "gpu") {
			thousandths = resources.Sum(thousandths, resources.Times(devices, 1000))
		}
	}
	return thousandths
}
