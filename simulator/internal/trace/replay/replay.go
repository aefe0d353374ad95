// Package replay turns the jobs of a trace into pods, in the same way for both engines.
package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/trace"
)

// Replay is a trace as one step plays it.
type Replay struct {
	// Jobs is in order of submission. Each has a name of its own.
	Jobs       []trace.Job
	Namespaces []string

	queue    string
	template *corev1.PodTemplateSpec
	gpus     *gpuTypes
	// priorities is empty if all are 0.
	priorities sets.Set[int32]
}

// New takes a template, which may be empty, and the LocalQueue's name, if any.
// taken holds the names that Jobs have already. It adds those of this trace.
func New(
	t *trace.Trace, config *builder.Config, template *corev1.PodTemplateSpec, queue string,
	taken sets.Set[types.NamespacedName],
) *Replay {
	r := &Replay{
		Jobs: slices.Clone(t.Jobs), Namespaces: t.Namespaces,
		queue: queue, template: template, gpus: newGPUTypes(config), priorities: sets.New[int32](),
	}
	for i := range r.Jobs {
		job := &r.Jobs[i]
		name := types.NamespacedName{Namespace: job.Namespace, Name: cmp.Or(job.Name, "job-"+strconv.Itoa(i+1))}
		for stem, n := name.Name, i+1; taken.Has(name); n += len(taken) {
			name.Name = fmt.Sprintf("%.50s-%d", stem, n)
		}
		taken.Insert(name)
		job.Name = name.Name
		r.priorities.Insert(job.Priority)
	}
	if r.priorities.Equal(sets.New[int32](0)) {
		r.priorities.Clear()
	}
	return r
}

// Shape is all that tells one pod of a replay from another, besides its job.
type Shape struct {
	Namespace              string
	MilliCPU, Memory, GPUs int64
	GPUType                string
	Priority               int32
	GPUResource            corev1.ResourceName
}

// PodSet is a job's pods of one shape.
type PodSet struct {
	Shape
	Count int
}

// PodSets has two sets if the job's GPUs do not divide evenly among its pods.
func PodSets(job *trace.Job) []PodSet {
	each, rest := job.GPUs/int64(job.Pods), int(job.GPUs%int64(job.Pods))
	shape := Shape{job.Namespace, job.MilliCPU, job.Memory, each, job.GPUType, job.Priority, job.GPUResource}
	if rest == 0 {
		return []PodSet{{shape, job.Pods}}
	}
	larger := shape
	larger.GPUs++
	return []PodSet{{larger, rest}, {shape, job.Pods - rest}}
}

// Kind is the kind of workload that a job is played as.
func Kind(job *trace.Job) *workload.Kind {
	if job.GPUs%int64(job.Pods) != 0 {
		return workload.Named("JobSet")
	}
	return workload.Named("Job")
}

// Labels are those of each job.
func (r *Replay) Labels() labels.Set {
	own := labels.Merge(r.template.Labels, labels.Set{workload.ReplayedLabel: "true"})
	if r.queue != "" {
		own[queues.QueueLabel] = r.queue
	}
	return own
}

// Annotations adds a job's size and run time to those of its pods' Template.
func Annotations(job *trace.Job, ofTemplate map[string]string) map[string]string {
	all := maps.Clone(ofTemplate)
	all[workload.RunTimeAnnotation], all[workload.GangSizeAnnotation] = job.Duration.String(), strconv.Itoa(job.Pods)
	return all
}

// Template returns the pods of one shape, without their job's Annotations.
func (r *Replay) Template(shape Shape) *corev1.PodTemplateSpec {
	t := r.template.DeepCopy()
	t.Name, t.Namespace, t.Spec.RestartPolicy = "", "", corev1.RestartPolicyNever
	delete(t.Labels, queues.QueueLabel)
	metav1.SetMetaDataAnnotation(&t.ObjectMeta, workload.SafeToEvictAnnotation, "false")
	if len(t.Spec.Containers) == 0 {
		t.Spec.Containers = []corev1.Container{{}}
	}
	main := &t.Spec.Containers[0]
	main.Name, main.Image = cmp.Or(main.Name, "job"), cmp.Or(main.Image, "job")

	size := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]int64{
		corev1.ResourceCPU: shape.MilliCPU, corev1.ResourceMemory: shape.Memory,
		cmp.Or(shape.GPUResource, r.gpus.resourceOf(shape.GPUType)): shape.GPUs,
	} {
		if amount > 0 {
			size[name] = resources.Quantity(name, amount)
		}
	}
	// With limits too, a quota on limits takes the pod, and no LimitRange gives it one below its request.
	main.Resources.Requests = over(main.Resources.Requests, size)
	main.Resources.Limits = over(main.Resources.Limits, size)
	if shape.GPUs > 0 && shape.GPUType != "" {
		r.gpus.require(&t.Spec, shape.GPUType)
	}
	if shape.GPUs > 0 && !r.gpus.isExact(shape.GPUResource, shape.GPUType) {
		r.gpus.separateSlices(&t.Spec, shape.GPUType)
	}
	if len(r.priorities) > 0 {
		class := priorityClass(shape.Priority)
		t.Spec.PriorityClassName, t.Spec.Priority = class.Name, &class.Value
		t.Spec.PreemptionPolicy = class.PreemptionPolicy
	}
	return t
}

func over(base, more corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// priorityClass only orders the waiting jobs. A trace's jobs have run to their end, so none preempts another.
func priorityClass(priority int32) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("replayed-", priority)},
		Value:      priority, PreemptionPolicy: new(corev1.PreemptNever),
	}
}
