package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// These types give the specs of Kubernetes' own workloads a fill method.
type (
	deploymentSpec  appsv1.DeploymentSpec
	replicaSetSpec  appsv1.ReplicaSetSpec
	statefulSetSpec appsv1.StatefulSetSpec
	controllerSpec  corev1.ReplicationControllerSpec
	jobSpec         batchv1.JobSpec
	cronJobSpec     batchv1.CronJobSpec
)

// replicaPodSet returns the one pod set of a Deployment or a similar kind. A nil count means 1.
func (w *Workload) replicaPodSet(count *int32, template corev1.PodTemplateSpec) PodSet {
	return PodSet{Name: w.Name, Count: int(ptr.Deref(count, 1)), Template: template}
}

func (s deploymentSpec) fill(w *Workload) error {
	return w.addPodSet("spec", w.replicaPodSet(s.Replicas, s.Template))
}

func (s replicaSetSpec) fill(w *Workload) error {
	return w.addPodSet("spec", w.replicaPodSet(s.Replicas, s.Template))
}

func (s controllerSpec) fill(w *Workload) error {
	return w.addPodSet("spec", w.replicaPodSet(s.Replicas, ptr.Deref(s.Template, corev1.PodTemplateSpec{})))
}

func (s statefulSetSpec) fill(w *Workload) error {
	set := w.replicaPodSet(s.Replicas, s.Template)
	set.Claims = s.VolumeClaimTemplates
	set.IsOrdered = s.PodManagementPolicy != appsv1.ParallelPodManagement
	return w.addPodSet("spec", set)
}

func (s jobSpec) fill(w *Workload) error {
	w.Suspended = ptr.Deref(s.Suspend, false)
	return w.addPodSet("spec", jobPodSet(w.Name, batchv1.JobSpec(s)))
}

// fill gives the workload the pods and the labels of one of the CronJob's Jobs. A suspended CronJob has no pod set.
func (s cronJobSpec) fill(w *Workload) error {
	if ptr.Deref(s.Suspend, false) {
		return nil
	}
	w.Labels = s.JobTemplate.Labels
	w.Annotations = labels.Merge(w.Annotations, s.JobTemplate.Annotations)
	w.Suspended = ptr.Deref(s.JobTemplate.Spec.Suspend, false)
	return w.addPodSet("spec.jobTemplate.spec", jobPodSet(w.Name, s.JobTemplate.Spec))
}

// jobPodSet returns the pod set of a Job.
func jobPodSet(name string, job batchv1.JobSpec) PodSet {
	return PodSet{Name: name, Count: int(PodsAtOnce(&job)), Template: job.Template, job: &job}
}

// PodsAtOnce returns how many pods a new Job runs in parallel: its parallelism, but at most its completions.
func PodsAtOnce(job *batchv1.JobSpec) int32 {
	parallelism := ptr.Deref(job.Parallelism, 1)
	return min(parallelism, ptr.Deref(job.Completions, parallelism))
}
