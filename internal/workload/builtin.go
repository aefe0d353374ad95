package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

type (
	deploymentSpec  appsv1.DeploymentSpec
	replicaSetSpec  appsv1.ReplicaSetSpec
	statefulSetSpec appsv1.StatefulSetSpec
	controllerSpec  corev1.ReplicationControllerSpec
	jobSpec         batchv1.JobSpec
	cronJobSpec     batchv1.CronJobSpec
)

func (w *Workload) replicas(count *int32, template corev1.PodTemplateSpec) PodSet {
	return PodSet{Name: w.Name, Count: int(ptr.Deref(count, 1)), Template: template}
}

func (s deploymentSpec) fill(w *Workload) error {
	return w.add("spec", w.replicas(s.Replicas, s.Template))
}

func (s replicaSetSpec) fill(w *Workload) error {
	return w.add("spec", w.replicas(s.Replicas, s.Template))
}

func (s controllerSpec) fill(w *Workload) error {
	return w.add("spec", w.replicas(s.Replicas, ptr.Deref(s.Template, corev1.PodTemplateSpec{})))
}

func (s statefulSetSpec) fill(w *Workload) error {
	set := w.replicas(s.Replicas, s.Template)
	set.Claims = s.VolumeClaimTemplates
	return w.add("spec", set)
}

func (s jobSpec) fill(w *Workload) error {
	w.Suspended = ptr.Deref(s.Suspend, false)
	return w.add("spec", jobPods(w.Name, batchv1.JobSpec(s)))
}

// fill gives a CronJob the pods, and the labels, of one of its Jobs.
func (s cronJobSpec) fill(w *Workload) error {
	if ptr.Deref(s.Suspend, false) {
		return nil
	}
	w.Labels, w.Suspended = s.JobTemplate.Labels, ptr.Deref(s.JobTemplate.Spec.Suspend, false)
	return w.add("spec.jobTemplate.spec", jobPods(w.Name, s.JobTemplate.Spec))
}

func jobPods(name string, job batchv1.JobSpec) PodSet {
	return PodSet{Name: name, Count: int(PodsAtOnce(&job)), Template: job.Template, job: &job}
}

// PodsAtOnce is how many pods a new Job starts, once it is not suspended.
func PodsAtOnce(job *batchv1.JobSpec) int32 {
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}
