package manifest

import (
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/utils/ptr"
)

// PodsAtOnce is how many pods a new Job starts.
func PodsAtOnce(job *batchv1.JobSpec) int32 {
	if ptr.Deref(job.Suspend, false) {
		return 0
	}
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}
