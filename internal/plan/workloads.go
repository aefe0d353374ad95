package plan

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/kueue"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/queues"
)

const maxPods = 2_000_000

// workload is a pod, or a template that stands for several.
type workload struct {
	kind, place string
	pod         *corev1.Pod
	// first numbers the first of its pods.
	first, count int
	// submission is nil if Kueue would leave it alone in any case.
	submission *submission
	// exists is set for a pod that has been through admission.
	exists bool
}

func (w *world) workloadHandler(kind schema.GroupVersionKind) handler {
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "apps/v1 Deployment":
		return checked(func(o *manifest.Object, d *appsv1.Deployment) error {
			if isZero(d.Status) {
				w.deployments = append(w.deployments, d)
			}
			return w.addWorkload(o, &d.ObjectMeta, d.Spec.Template, d.Spec.Replicas, isZero(d.Status))
		})
	case "apps/v1 ReplicaSet":
		return checked(func(o *manifest.Object, r *appsv1.ReplicaSet) error {
			return w.addWorkload(o, &r.ObjectMeta, r.Spec.Template, r.Spec.Replicas, isZero(r.Status))
		})
	case "apps/v1 StatefulSet":
		return checked(func(o *manifest.Object, s *appsv1.StatefulSet) error {
			return w.addWorkload(o, &s.ObjectMeta, s.Spec.Template, s.Spec.Replicas, isZero(s.Status))
		})
	case "batch/v1 Job":
		return checked(func(o *manifest.Object, j *batchv1.Job) error {
			// A dumped Job that waits in a queue has no pods in the dump.
			waits := ptr.Deref(j.Spec.Suspend, false) && j.Status.Active+j.Status.Succeeded == 0
			if !waits && !isZero(j.Status) {
				return nil
			}
			return w.proposeJob(o, j)
		})
	}
	return nil
}

func isZero[T any](status T) bool { return reflect.ValueOf(status).IsZero() }

// addWorkload skips a workload that has a status: its pods are in the dump too.
func (w *world) addWorkload(
	o *manifest.Object, meta *metav1.ObjectMeta, template corev1.PodTemplateSpec, replicas *int32, isNew bool,
) error {
	count := int(ptr.Deref(replicas, 1))
	if err := checkCount(o, count); err != nil || !isNew {
		return err
	}
	own := metav1.ObjectMeta{Namespace: o.Namespace, Labels: labels.Merge(template.Labels, meta.Labels)}
	delete(own.Labels, kueue.PodGroupLabel)
	w.propose(o, o.Name, template, count).submission = &submission{meta: own, oneByOne: true}
	return nil
}

func checkCount(o *manifest.Object, count int) error {
	if count < 0 {
		return o.Errorf("spec", "asks for %d pods; the number must be 0 or more", count)
	}
	return nil
}

func (w *world) proposeJob(o *manifest.Object, job *batchv1.Job) error {
	running := job.Spec
	running.Suspend = nil
	count := int(manifest.PodsAtOnce(&running))
	if err := checkCount(o, count); err != nil {
		return err
	}
	load := w.propose(o, job.Name, jobTemplate(job), count)
	load.pod.CreationTimestamp = job.CreationTimestamp
	load.submission = &submission{meta: job.ObjectMeta, suspended: ptr.Deref(job.Spec.Suspend, false)}
	load.submission.meta.Namespace = o.Namespace
	return nil
}

// propose returns the new workload, which may be changed until the next is added.
func (w *world) propose(o *manifest.Object, name string, template corev1.PodTemplateSpec, count int) *workload {
	meta := metav1.ObjectMeta{
		Namespace: o.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations,
	}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}
	w.workloads = append(w.workloads, workload{kind: o.Kind, place: o.Place(), pod: pod, count: count})
	return &w.workloads[len(w.workloads)-1]
}

func (w *world) addPod(o *manifest.Object, pod *corev1.Pod) error {
	admitted := pod.UID != "" || (pod.Spec.NodeName != "" && !isZero(pod.Status))
	if isGated := queues.AwaitsKueue(&pod.Spec); isGated || !admitted {
		load := workload{kind: o.Kind, place: o.Place(), pod: pod, count: 1, exists: admitted || !isZero(pod.Status)}
		if isGated || (!load.exists && pod.Spec.NodeName+pod.Labels[queues.ClusterQueueLabel] == "") {
			load.submission = &submission{meta: pod.ObjectMeta}
		}
		w.workloads = append(w.workloads, load)
		return nil
	}
	coredefaults.SetDefaults_Pod(pod)
	if pod.Spec.NodeName == "" && isZero(pod.Status) {
		markUnschedulable(pod)
	}
	w.noteAdmitted(pod)
	if read, live := w.pods.Read(pod); live {
		w.snapshot.Pods = append(w.snapshot.Pods, read)
	}
	return nil
}

func markUnschedulable(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
	}
}

func (w *world) admitWorkloads() error {
	var admitted []workload
	pods := len(w.snapshot.Pods)
	for _, load := range w.workloads {
		isIdle := load.submission != nil && load.submission.suspended && len(w.snapshot.Queues.All()) == 0
		if isIdle && load.submission.meta.Labels[queues.QueueLabel] == "" {
			continue
		}
		if pods += load.count; pods > maxPods {
			return fmt.Errorf("%s: %s %s takes the files past %d pods, which is the limit",
				load.place, load.kind, load.pod.Name, maxPods)
		}
		if w.applyDefaults(load) {
			admitted = append(admitted, load)
		}
	}
	for _, load := range w.playKueue(admitted) {
		w.addReplicas(load)
	}
	return nil
}

// applyDefaults reports whether the API server would take a workload's pods.
func (w *world) applyDefaults(load workload) bool {
	pod := load.pod
	if err := w.admission.ApplyLimitRanges(pod); err != nil && !load.exists {
		w.warnf("%s: %s %s would be rejected at admission, and is not counted: %v",
			load.place, load.kind, pod.Name, err)
		return false
	}
	if err := w.admission.ApplyPriority(pod); err != nil && !load.exists {
		w.warnf("%s: %s %s: %v", load.place, load.kind, pod.Name, err)
	}
	if pod.CreationTimestamp.IsZero() {
		pod.CreationTimestamp.Time = w.snapshot.Now
	}
	if !load.exists {
		mergeLabelKeys(pod)
		markUnschedulable(pod)
	}
	if load.kind == "Pod" && load.submission == nil {
		w.noteAdmitted(pod)
	}
	return true
}

func (w *world) addReplicas(load workload) {
	first, live := w.pods.Read(load.pod)
	for i := 0; live && i < load.count; i++ {
		replica := *first
		replica.Proposed = !load.exists
		if load.kind != "Pod" {
			replica.Name = fmt.Sprintf("%s-%d", load.pod.Name, load.first+i)
		}
		w.snapshot.Pods = append(w.snapshot.Pods, &replica)
	}
}
