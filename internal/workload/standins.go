package workload

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StandIns returns the Jobs that the simulator runs in place of a custom workload's operator, one for each pod set.
// They are those of Workload.Jobs, with what a simulation needs added to their pods: the gang's label and size, the run
// time, and an ephemeral volume for each claim template.
//
// Cluster-autoscaler would move any Job's pods. If it leaves the pods of custom controllers alone, pass keepsNodes, and
// those that stand in for such pods are marked as not safe to evict.
func StandIns(w *Workload, keepsNodes bool) []*batchv1.Job {
	// Pods with no run time of their own inherit it from the first pod set that has one.
	runTime := ""
	for _, set := range w.PodSets {
		runTime = cmp.Or(runTime, set.Template.Annotations[RunTimeAnnotation])
	}
	jobs := w.Jobs()
	size := strconv.Itoa(w.PodCount())
	for i, job := range jobs {
		template := &job.Spec.Template
		if w.Kind.IsGang {
			metav1.SetMetaDataLabel(&template.ObjectMeta, GangLabel, string(w.UID))
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, GangSizeAnnotation, size)
		}
		if set := w.PodSets[i]; keepsNodes && set.hasCustomController && !mayBeEvicted(template) {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, SafeToEvictAnnotation, "false")
		}
		if !w.PodSets[i].IsJob() {
			// An operator replaces a pod that has been deleted, however often that happens.
			job.Spec.BackoffLimit = new(int32(math.MaxInt32))
		}
		if !w.Kind.RunsToCompletion {
			// The workload is a service, so its Jobs must never complete.
			runTime = Forever
			job.Spec.Completions = nil
			delete(template.Annotations, RunTimeAnnotation)
		}
		if runTime != "" && template.Annotations[RunTimeAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, RunTimeAnnotation, runTime)
		}
		for _, claim := range w.PodSets[i].Claims {
			volume := corev1.Volume{Name: claim.Name}
			volume.Ephemeral = &corev1.EphemeralVolumeSource{
				VolumeClaimTemplate: &corev1.PersistentVolumeClaimTemplate{Spec: claim.Spec},
			}
			template.Spec.Volumes = WithVolume(template.Spec.Volumes, volume)
		}
	}
	return jobs
}

// mayBeEvicted reports whether a pod's annotation overrides cluster-autoscaler's rule for its controller.
func mayBeEvicted(template *corev1.PodTemplateSpec) bool {
	value := template.Annotations[SafeToEvictAnnotation]
	return value == "true" || value == OnCompletion
}

// WithVolume returns a copy of volumes with the volume of a claim template added. It replaces a volume of the same
// name, as the StatefulSet controller does.
func WithVolume(volumes []corev1.Volume, volume corev1.Volume) []corev1.Volume {
	hasSameName := func(other corev1.Volume) bool { return other.Name == volume.Name }
	return append(slices.DeleteFunc(slices.Clone(volumes), hasSameName), volume)
}
