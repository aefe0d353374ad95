// Package replay turns the jobs of a trace into workloads and pod templates, in the same way for both engines.
package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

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

// Replay is a trace combined with one step's queue and pod template.
type Replay struct {
	// Jobs is in order of submission. Their names are unique within a namespace.
	Jobs       []trace.Job
	Namespaces []string
	// Gang is set if each job takes its quota and its nodes all at once.
	Gang bool
	// Checkpoint is the interval at which a job saves its work, or 0.
	Checkpoint time.Duration

	queue    string
	template *corev1.PodTemplateSpec
	gpus     *gpuTypes
	// priorities holds the jobs' distinct priorities. It is empty if all are 0, and pods then get no PriorityClass.
	priorities sets.Set[int32]
}

// New prepares a trace for replay, with a pod template and a LocalQueue's name, either of which may be empty. It gives
// each job a name that is not in taken, and adds that name to taken.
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

// Shape holds everything in which the pod specs of a replay differ. The amounts are for one pod.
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

// PodSets splits a job into sets of identical pods, no two of which have the same shape. Each part of the job gives one
// shape, or two if its GPUs do not divide evenly: then the pods of the first have one more GPU than those of the
// second. The sets with the most GPUs come first, since they are the hardest to place.
func PodSets(job *trace.Job) (podSets []PodSet) {
	add := func(shape Shape, count int) {
		if i := slices.IndexFunc(podSets, func(set PodSet) bool { return set.Shape == shape }); i >= 0 {
			podSets[i].Count += count
		} else {
			podSets = append(podSets, PodSet{shape, count})
		}
	}
	for _, part := range job.AllParts() {
		each, rest := part.GPUs/int64(part.Pods), int(part.GPUs%int64(part.Pods))
		shape := Shape{job.Namespace, part.MilliCPU, part.Memory, each, part.GPUType, job.Priority, job.GPUResource}
		if rest > 0 {
			larger := shape
			larger.GPUs++
			add(larger, rest)
		}
		add(shape, part.Pods-rest)
	}
	slices.SortStableFunc(podSets, func(a, b PodSet) int { return cmp.Compare(b.GPUs, a.GPUs) })
	return podSets
}

// Kind returns the kind of workload that a job with some pod sets is submitted as: a Job, or a JobSet for several.
func Kind(podSets []PodSet) *workload.Kind {
	if len(podSets) > 1 {
		return workload.KindNamed("JobSet")
	}
	return workload.KindNamed("Job")
}

// Labels returns the labels of every replayed workload: the template's, the replay marker and the queue.
func (r *Replay) Labels() labels.Set {
	own := labels.Merge(r.template.Labels, labels.Set{workload.ReplayedLabel: "true"})
	if r.queue != "" {
		own[queues.QueueLabel] = r.queue
	}
	return own
}

// Annotations returns a copy of the annotations that Template has set, with those added that say how the job runs.
func (r *Replay) Annotations(job *trace.Job, ofTemplate map[string]string) map[string]string {
	all := maps.Clone(ofTemplate)
	all[workload.RunTimeAnnotation] = job.Duration.String()
	all[workload.GangSizeAnnotation] = strconv.Itoa(job.Pods)
	if r.Gang {
		all[workload.GangScheduledAnnotation] = job.Submit.String()
	}
	if r.Checkpoint > 0 {
		all[workload.CheckpointAnnotation] = r.Checkpoint.String()
	}
	return all
}

// Template returns the pod template for a shape: the step's template with the shape's resources, GPU type and priority.
// The pods never restart, and block scale-down. The caller adds their job's Annotations.
func (r *Replay) Template(shape Shape) *corev1.PodTemplateSpec {
	t := r.template.DeepCopy()
	t.Name = ""
	t.Namespace = ""
	t.Spec.RestartPolicy = corev1.RestartPolicyNever
	delete(t.Labels, queues.QueueLabel)
	metav1.SetMetaDataAnnotation(&t.ObjectMeta, workload.SafeToEvictAnnotation, "false")
	if len(t.Spec.Containers) == 0 {
		t.Spec.Containers = []corev1.Container{{}}
	}
	main := &t.Spec.Containers[0]
	main.Name = cmp.Or(main.Name, "job")
	main.Image = cmp.Or(main.Image, "job")

	size := corev1.ResourceList{}
	for name, amount := range map[corev1.ResourceName]int64{
		corev1.ResourceCPU: shape.MilliCPU, corev1.ResourceMemory: shape.Memory,
		cmp.Or(shape.GPUResource, r.gpus.resourceOf(shape.GPUType)): shape.GPUs,
	} {
		if amount > 0 {
			size[name] = resources.Quantity(name, amount)
		}
	}
	// Set limits too, so that a quota on limits admits the pod, and no LimitRange defaults one below its request.
	main.Resources.Requests = withOverrides(main.Resources.Requests, size)
	main.Resources.Limits = withOverrides(main.Resources.Limits, size)
	if shape.GPUs > 0 && shape.GPUType != "" {
		r.gpus.requireType(&t.Spec, shape.GPUType)
	}
	if shape.GPUs > 0 && !r.gpus.isExact(shape.GPUResource, shape.GPUType) {
		r.gpus.separateSlices(&t.Spec, shape.GPUType)
	}
	if len(r.priorities) > 0 {
		class := priorityClass(shape.Priority)
		t.Spec.PriorityClassName = class.Name
		t.Spec.Priority = &class.Value
		t.Spec.PreemptionPolicy = class.PreemptionPolicy
	}
	return t
}

// withOverrides returns a copy of base in which the entries of more replace its own.
func withOverrides(base, more corev1.ResourceList) corev1.ResourceList {
	all := corev1.ResourceList{}
	maps.Copy(all, base)
	maps.Copy(all, more)
	return all
}

// priorityClass returns the class for a priority. It orders pending jobs but never preempts, because the jobs of a
// trace ran to their end.
func priorityClass(priority int32) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		TypeMeta:   metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("replayed-", priority)},
		Value:      priority, PreemptionPolicy: new(corev1.PreemptNever),
	}
}
