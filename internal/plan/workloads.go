package plan

import (
	"fmt"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/manifest"
)

const maxPods = 2_000_000

// workload is a pod, or a template that stands for several.
type workload struct {
	kind, place string
	pod         *corev1.Pod
	count       int
}

func (w *world) workloadHandler(kind schema.GroupVersionKind) handler {
	switch kind.GroupVersion().String() + " " + kind.Kind {
	case "apps/v1 Deployment":
		return checked(func(o *manifest.Object, d *appsv1.Deployment) error {
			if isZero(d.Status) {
				w.deployments = append(w.deployments, d)
			}
			return w.addWorkload(o, d.Spec.Template, d.Spec.Replicas, isZero(d.Status))
		})
	case "apps/v1 ReplicaSet":
		return checked(func(o *manifest.Object, r *appsv1.ReplicaSet) error {
			return w.addWorkload(o, r.Spec.Template, r.Spec.Replicas, isZero(r.Status))
		})
	case "apps/v1 StatefulSet":
		return checked(func(o *manifest.Object, s *appsv1.StatefulSet) error {
			return w.addWorkload(o, s.Spec.Template, s.Spec.Replicas, isZero(s.Status))
		})
	case "batch/v1 Job":
		return checked(func(o *manifest.Object, j *batchv1.Job) error {
			return w.addWorkload(o, jobTemplate(j), ptr.To(manifest.PodsAtOnce(&j.Spec)), isZero(j.Status))
		})
	}
	return nil
}

func isZero[T any](status T) bool { return reflect.ValueOf(status).IsZero() }

// addWorkload skips a workload that has a status: its pods are in the dump too.
func (w *world) addWorkload(o *manifest.Object, template corev1.PodTemplateSpec, replicas *int32, isNew bool) error {
	count := int(ptr.Deref(replicas, 1))
	if count < 0 {
		return o.Errorf("spec", "asks for %d pods; the number must be 0 or more", count)
	}
	if isNew {
		w.propose(o, o.Name, template, count)
	}
	return nil
}

func (w *world) propose(o *manifest.Object, name string, template corev1.PodTemplateSpec, count int) {
	meta := metav1.ObjectMeta{Namespace: o.Namespace, Name: name, Labels: template.Labels}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}
	w.workloads = append(w.workloads, workload{o.Kind, o.Place(), pod, count})
}

func (w *world) addPod(o *manifest.Object, pod *corev1.Pod) error {
	admitted := pod.UID != "" || (pod.Spec.NodeName != "" && !isZero(pod.Status))
	if !admitted {
		w.workloads = append(w.workloads, workload{o.Kind, o.Place(), pod, 1})
		return nil
	}
	coredefaults.SetDefaults_Pod(pod)
	if pod.Spec.NodeName == "" && isZero(pod.Status) {
		markUnschedulable(pod)
	}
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
	s := &w.snapshot
	for _, load := range w.workloads {
		if len(s.Pods)+load.count > maxPods {
			return fmt.Errorf("%s: %s %s takes the files past %d pods, which is the limit",
				load.place, load.kind, load.pod.Name, maxPods)
		}
		pod, proposed := load.pod, isZero(load.pod.Status)
		if err := w.admission.applyLimitRanges(pod); err != nil && proposed {
			w.warnf("%s: %s %s would be rejected at admission, and is not counted: %v",
				load.place, load.kind, pod.Name, err)
			continue
		}
		if err := w.admission.applyPriority(pod); err != nil && proposed {
			w.warnf("%s: %s %s: %v", load.place, load.kind, pod.Name, err)
		}
		if pod.CreationTimestamp.IsZero() {
			pod.CreationTimestamp.Time = s.Now
		}
		if proposed {
			mergeLabelKeys(pod)
			markUnschedulable(pod)
		}
		first, live := w.pods.Read(pod)
		for i := 0; live && i < load.count; i++ {
			replica := *first
			replica.Proposed = proposed
			if load.kind != "Pod" {
				replica.Name = fmt.Sprintf("%s-%d", pod.Name, i)
			}
			s.Pods = append(s.Pods, &replica)
		}
	}
	return nil
}
