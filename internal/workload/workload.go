package workload

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
)

// maxParts bounds the pod sets of one workload, and the replicas of one of its roles.
const maxParts = 10_000

// SidecarAnnotation holds a container, as JSON, that is added to a workload's primary pod.
const SidecarAnnotation = "quotamark/primary-sidecar"

// Workload is an object of a kind in the table.
type Workload struct {
	Kind *Kind
	metav1.ObjectMeta
	// PodSets has the primary pod first.
	PodSets []PodSet
	// Suspended is set if it has no pods until something resumes it.
	Suspended bool

	spec spec
	// deadline is in seconds, for a custom kind that has one.
	deadline *int64
}

// PodSet is pods that are alike.
type PodSet struct {
	Name string
	// Count is how many exist at a time.
	Count    int
	Template corev1.PodTemplateSpec
	// Claims holds the templates of the volume claims that each pod gets.
	Claims []corev1.PersistentVolumeClaim

	// job has the rest of the spec, for a set that is a Job.
	job *batchv1.JobSpec
	// unit names the sets that a queue admits together, if that is not all of them.
	unit string
}

// FieldError is a fault in a workload's spec.
type FieldError struct{ Field, Cause string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Cause }

// Parse reads an object of this kind from its JSON, under the given namespace and name.
func (k *Kind) Parse(data []byte, namespace, name string) (*Workload, error) {
	w, err := k.decode(data)
	if err != nil {
		return nil, err
	}
	w.Namespace, w.Name = namespace, name
	if err := w.spec.fill(w); err != nil {
		return nil, err
	}
	w.PodSets = slices.DeleteFunc(w.PodSets, func(set PodSet) bool { return set.Count == 0 && !k.IsBuiltIn() })
	// A RayJob may use a cluster that is there already.
	if len(w.PodSets) == 0 && k.Ends && k.Name != "RayJob" {
		return nil, &FieldError{"spec", "it has no pod"}
	}
	w.inheritQueue()
	return w, w.addSidecar()
}

// inheritQueue gives the pods the queue that the workload names to a gang scheduler, as that scheduler's controller
// does through the PodGroup. With KAI the workload's choice counts before the pod's, and with Volcano after it.
func (w *Workload) inheritQueue() {
	for i := range w.PodSets {
		template := &w.PodSets[i].Template
		if queue := w.Labels[queues.KAIQueueLabel]; queue != "" {
			*template = labelled(*template, labels.Set{queues.KAIQueueLabel: queue})
		}
		if queue := w.Annotations[queues.VolcanoQueueAnnotation]; queue != "" {
			template.Annotations = labels.Merge(labels.Set{queues.VolcanoQueueAnnotation: queue}, template.Annotations)
		}
	}
}

// add takes the field that gives the set, for an error.
func (w *Workload) add(field string, set PodSet) error {
	switch {
	case set.Count < 0:
		return &FieldError{field, fmt.Sprintf("asks for %d pods; the number must be 0 or more", set.Count)}
	case w.Kind.IsBuiltIn():
	case set.Count > maxParts || len(w.PodSets) >= maxParts:
		return &FieldError{field, fmt.Sprintf("has more than %d replicas, which is the limit", maxParts)}
	case len(set.Template.Spec.Containers) == 0:
		return &FieldError{field, "its pod has no container"}
	}
	w.PodSets = append(w.PodSets, set)
	return nil
}

func (w *Workload) addSidecar() error {
	text := w.Annotations[SidecarAnnotation]
	if text == "" || len(w.PodSets) == 0 {
		return nil
	}
	var sidecar corev1.Container
	if err := json.Unmarshal([]byte(text), &sidecar); err != nil {
		return &FieldError{"metadata.annotations[" + SidecarAnnotation + "]", err.Error()}
	}
	if rest := w.PodSets[0]; rest.Count > 1 && rest.job == nil {
		rest.Name, rest.Count = rest.Name+"-rest", rest.Count-1
		w.PodSets = slices.Insert(w.PodSets, 1, rest)
		w.PodSets[0].Count = 1
	}
	primary := &w.PodSets[0].Template.Spec
	primary.Containers = append(slices.Clip(primary.Containers), sidecar)
	return nil
}

// Pods is how many it has at a time.
func (w *Workload) Pods() (count int) {
	for _, set := range w.PodSets {
		count += set.Count
	}
	return count
}

// Jobs returns a Job for each pod set, which a queue admits as it would the workload.
func (w *Workload) Jobs() []*batchv1.Job {
	sizes := map[string]int{}
	for _, set := range w.PodSets {
		sizes[set.unit]++
	}
	jobs := make([]*batchv1.Job, len(w.PodSets))
	for i, set := range w.PodSets {
		count := int32(set.Count)
		job := &batchv1.Job{Spec: ptr.Deref(set.job, batchv1.JobSpec{Parallelism: &count, Completions: &count})}
		job.Spec.Template = *set.Template.DeepCopy()
		if w.Suspended {
			job.Spec.Suspend = new(true)
		}
		if jobs[i] = job; w.Kind.IsBuiltIn() {
			w.DeepCopyInto(&job.ObjectMeta)
			continue
		}
		job.Namespace, job.Name, job.CreationTimestamp = w.Namespace, jobName(set.Name), w.CreationTimestamp
		job.Spec.ActiveDeadlineSeconds = cmp.Or(w.deadline, job.Spec.ActiveDeadlineSeconds)
		if pod := &job.Spec.Template.Spec; pod.RestartPolicy != corev1.RestartPolicyNever {
			pod.RestartPolicy = corev1.RestartPolicyOnFailure
		}
		kueue.JoinPodGroup(&job.ObjectMeta, w.Labels, jobName(cmp.Or(set.unit, w.Name)), sizes[set.unit])
	}
	return jobs
}

// jobName shortens a name that would not fit a label, as a Job's must.
func jobName(name string) string {
	if len(name) <= content.LabelValueMaxLength {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:content.LabelValueMaxLength-9], "-."), digest[:4])
}

// labelled returns a copy of a template, with the labels that an operator adds. Affinity rules select on them.
func labelled(template corev1.PodTemplateSpec, more labels.Set) corev1.PodTemplateSpec {
	template.Labels = labels.Merge(template.Labels, more)
	return template
}
