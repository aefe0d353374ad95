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

// maxReplicas limits both the pod sets of a custom workload and the pods in each of them.
const maxReplicas = 10_000

// SidecarAnnotation holds a container, as JSON, that is added to a workload's primary pod.
const SidecarAnnotation = "quotamark/primary-sidecar"

// Workload is a parsed object of a supported kind, with the pods that its controller would create.
type Workload struct {
	Kind *Kind
	metav1.ObjectMeta
	// PodSets holds the workload's pods. The first set has the primary pod, such as a training job's master.
	PodSets []PodSet
	// Suspended is true if none of the pods is created until a queue or a user resumes the workload.
	Suspended bool

	spec spec
	// deadline is the activeDeadlineSeconds of a custom workload, or nil.
	deadline *int64
}

// PodSet is a number of pods that are created from one template.
type PodSet struct {
	Name string
	// Count is how many of the pods exist at a time.
	Count    int
	Template corev1.PodTemplateSpec
	// Claims holds the templates of the volume claims that each pod gets.
	Claims []corev1.PersistentVolumeClaim
	// IsOrdered is set if each pod is created only once those before it are ready.
	IsOrdered bool

	// role is equal for the sets that Kueue takes as one, and gives one flavor. If it is empty, that is the set's Name.
	role string
	// hasCustomController is set if the pods are controlled by an object of a custom kind.
	hasCustomController bool
	// job is the Job's spec if the set comes from a Job, a CronJob or a JobSet, and nil otherwise.
	job *batchv1.JobSpec
	// podGroup names the group of sets that a queue admits together. If it is empty, that is the whole workload.
	podGroup string
}

// IsJob reports whether Kubernetes' Job controller runs the set's pods.
func (s *PodSet) IsJob() bool { return s.job != nil }

// FieldError says which field of a workload is invalid, and why.
type FieldError struct{ Field, Cause string }

func (e *FieldError) Error() string { return e.Field + ": " + e.Cause }

// Parse decodes an object of this kind from its JSON, gives it a namespace and a name, and computes its pod sets. A
// custom workload's empty sets are dropped. An invalid spec gives a *FieldError.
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
	// A job needs a pod, except for a RayJob, which may run on an existing cluster.
	if len(w.PodSets) == 0 && k.RunsToCompletion && k.Name != "RayJob" {
		return nil, &FieldError{"spec", "it has no pod"}
	}
	w.inheritQueue()
	return w, w.addSidecar()
}

// inheritQueue copies the workload's KAI or Volcano queue to its pod templates, as those schedulers do through the
// PodGroup. If both name a queue, the workload's wins with KAI, and the pod's wins with Volcano.
func (w *Workload) inheritQueue() {
	for i := range w.PodSets {
		template := &w.PodSets[i].Template
		if queue := w.Labels[queues.KAIQueueLabel]; queue != "" {
			*template = withLabels(*template, labels.Set{queues.KAIQueueLabel: queue})
		}
		if queue := w.Annotations[queues.VolcanoQueueAnnotation]; queue != "" {
			template.Annotations = labels.Merge(labels.Set{queues.VolcanoQueueAnnotation: queue}, template.Annotations)
		}
	}
}

// addPodSet validates a pod set and appends it. field is the path that the set comes from, for errors.
func (w *Workload) addPodSet(field string, set PodSet) error {
	switch {
	case set.Count < 0:
		return &FieldError{field, fmt.Sprintf("asks for %d pods; the number must be 0 or more", set.Count)}
	case w.Kind.IsBuiltIn():
		// The checks below apply only to custom kinds.
	case set.Count > maxReplicas || len(w.PodSets) >= maxReplicas:
		return &FieldError{field, fmt.Sprintf("has more than %d replicas, which is the limit", maxReplicas)}
	case len(set.Template.Spec.Containers) == 0:
		return &FieldError{field, "its pod has no container"}
	}
	w.PodSets = append(w.PodSets, set)
	return nil
}

// addSidecar adds the container in the workload's SidecarAnnotation, if any, to the primary pod. If the first pod set
// has several pods, the primary one is split off into a set of its own. A Job's set is never split, so all its pods get
// the sidecar.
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
		rest.role = cmp.Or(rest.role, rest.Name)
		rest.Name += "-rest"
		rest.Count--
		w.PodSets = slices.Insert(w.PodSets, 1, rest)
		w.PodSets[0].Count = 1
	}
	primary := &w.PodSets[0].Template.Spec
	primary.Containers = append(slices.Clip(primary.Containers), sidecar)
	return nil
}

// PodCount returns how many pods the workload has at a time, in all its pod sets.
func (w *Workload) PodCount() (count int) {
	for _, set := range w.PodSets {
		count += set.Count
	}
	return count
}

// Jobs returns one Job for each pod set, in order. The Job of a built-in kind has the workload's own metadata. Those of
// a custom kind are named after their sets and joined in Kueue pod groups, so that a queue admits them together as it
// would admit the workload.
func (w *Workload) Jobs() []*batchv1.Job {
	groupSizes := map[string]int{}
	for _, set := range w.PodSets {
		groupSizes[set.podGroup]++
	}
	jobs := make([]*batchv1.Job, len(w.PodSets))
	for i, set := range w.PodSets {
		count := int32(set.Count)
		job := &batchv1.Job{Spec: ptr.Deref(set.job, batchv1.JobSpec{Parallelism: &count, Completions: &count})}
		job.Spec.Template = *set.Template.DeepCopy()
		if w.Suspended {
			job.Spec.Suspend = new(true)
		}
		jobs[i] = job
		if w.Kind.IsBuiltIn() {
			w.DeepCopyInto(&job.ObjectMeta)
			continue
		}
		job.Namespace, job.Name = w.Namespace, jobName(set.Name)
		job.CreationTimestamp = w.CreationTimestamp
		job.Spec.ActiveDeadlineSeconds = cmp.Or(w.deadline, job.Spec.ActiveDeadlineSeconds)
		// A Job allows only Never and OnFailure.
		if pod := &job.Spec.Template.Spec; pod.RestartPolicy != corev1.RestartPolicyNever {
			pod.RestartPolicy = corev1.RestartPolicyOnFailure
		}
		groupName := jobName(cmp.Or(set.podGroup, w.Name))
		kueue.JoinPodGroup(&job.ObjectMeta, w.Labels, groupName, jobName(cmp.Or(set.role, set.Name)),
			groupSizes[set.podGroup])
	}
	return jobs
}

// jobName returns a name that fits in a label value, as a Job's name must. A longer one is truncated, and ends in a
// hash that keeps it unique.
func jobName(name string) string {
	if len(name) <= content.LabelValueMaxLength {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", strings.TrimRight(name[:content.LabelValueMaxLength-9], "-."), digest[:4])
}

// withLabels returns a shallow copy of a template with more labels. Pods get the labels that their operator would add,
// because affinity rules select on them.
func withLabels(template corev1.PodTemplateSpec, more labels.Set) corev1.PodTemplateSpec {
	template.Labels = labels.Merge(template.Labels, more)
	return template
}
