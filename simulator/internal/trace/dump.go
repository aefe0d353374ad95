package trace

import (
	"fmt"
	"math"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/workload"
)

// readDump reads the output of kubectl get jobs.
func readDump(into *rows, options Options) error {
	jobKind := batchv1.SchemeGroupVersion.WithKind("Job")
	reader := manifest.Reader{Wants: func(kind schema.GroupVersionKind) bool { return kind == jobKind }}
	unplayed := sets.New[corev1.ResourceName]()
	err := reader.Read(into.path, func(o *manifest.Object) error {
		if o.GroupVersionKind != jobKind {
			into.leaveOut(areNoJobs, o.String())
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
			into.leaveOut(neverRan, o.String())
			return nil
		}
		r := rowOf(job, options.GPULabel, unplayed)
		if r.line = o.Line(); r.Pods > maxPods {
			return o.Errorf("spec.parallelism", "is above %d, which is the limit", maxPods)
		}
		return into.add(r, job.Namespace, job.Name)
	})
	if len(unplayed) > 0 {
		into.warn(fmt.Sprint("only CPU, memory and GPUs are replayed, and not requests for ", sets.List(unplayed)))
	}
	return err
}

// rowOf adds to unplayed the resources that a row cannot hold.
func rowOf(job *batchv1.Job, gpuLabel string, unplayed sets.Set[corev1.ResourceName]) row {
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
	requests, gpus := resources.From(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})), int64(0)
	for resource, amount := range requests {
		if resources.IsGPU(resource) {
			gpus, r.GPUResource = gpus+min(amount, maxGPUs), max(r.GPUResource, resource)
		} else if corehelper.IsExtendedResourceName(resource) {
			unplayed.Insert(resource)
		}
	}
	r.Pods, r.GPUType = int(workload.PodsAtOnce(&job.Spec)), pod.Spec.NodeSelector[gpuLabel]
	r.Priority = min(ptr.Deref(pod.Spec.Priority, 0), maxPriority)
	r.setSize(float64(requests[corev1.ResourceCPU])/1000, float64(requests[corev1.ResourceMemory]), gpus, false)
	return r
}
