package trace

import (
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/workload"
)

// readDump reads the output of kubectl get jobs. It skips other kinds, and Jobs that never started.
func readDump(into *collector, options Options) error {
	jobKind := batchv1.SchemeGroupVersion.WithKind("Job")
	reader := manifest.Reader{Wants: func(kind schema.GroupVersionKind) bool { return kind == jobKind }}
	return reader.Read(into.path, func(o *manifest.Object) error {
		if o.GroupVersionKind != jobKind {
			into.skip(areNoJobs, o.String())
			return nil
		}
		job, err := manifest.As[batchv1.Job](o)
		if err != nil {
			return err
		}
		if job.CreationTimestamp.IsZero() {
			return o.Errorf("metadata.creationTimestamp", "is required; a trace is the output of "+
				"kubectl get jobs -A -o yaml, and manifests go into an apply step")
		}
		if job.Status.StartTime == nil || workload.PodsAtOnce(&job.Spec) <= 0 {
			into.skip(neverRan, o.String())
			return nil
		}
		r, hasOtherResource := rowOf(job, options.GPULabel)
		if hasOtherResource {
			into.addFinding(support.OtherResource, o.String())
		}
		r.line = o.Line()
		if r.Pods > maxPods {
			return o.Errorf("spec.parallelism", "is above %d, which is the limit", maxPods)
		}
		return into.add(r, job.Namespace, job.Name)
	})
}

// rowOf converts a Job that has started into a row. It also reports whether the Job requests an extended resource other
// than GPUs, which a row cannot hold.
func rowOf(job *batchv1.Job, gpuLabel string) (_ row, hasOtherResource bool) {
	r := row{
		submit: secondsOf(job.CreationTimestamp.Time), start: secondsOf(job.Status.StartTime.Time),
		end: math.NaN(), duration: math.NaN(),
	}
	for _, condition := range job.Status.Conditions {
		isEnd := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		if isEnd && condition.Status == corev1.ConditionTrue && !condition.LastTransitionTime.IsZero() {
			r.end = secondsOf(condition.LastTransitionTime.Time)
		}
	}
	if job.Status.CompletionTime != nil {
		r.end = secondsOf(job.Status.CompletionTime.Time)
	}

	pod := &corev1.Pod{Spec: job.Spec.Template.Spec}
	coredefaults.SetDefaults_Pod(pod)
	requests := resources.From(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	var gpus int64
	for resource, amount := range requests {
		if resources.IsGPU(resource) || resources.IsSlice(resource) {
			gpus += min(amount, maxGPUs)
			// Of several GPU resources take the last by name, so that the map's order does not matter.
			r.GPUResource = max(r.GPUResource, resource)
		} else if corehelper.IsExtendedResourceName(resource) {
			hasOtherResource = true
		}
	}
	r.Pods = int(workload.PodsAtOnce(&job.Spec))
	r.GPUType = pod.Spec.NodeSelector[gpuLabel]
	r.Priority = min(ptr.Deref(pod.Spec.Priority, 0), maxPriority)
	r.setSize(float64(requests[corev1.ResourceCPU])/1000, float64(requests[corev1.ResourceMemory]), gpus, false)
	return r, hasOtherResource
}
