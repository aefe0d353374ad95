package workload

import (
	"cmp"
	"math"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StandIns returns the Jobs that play a
func StandIns(w *Workload) []*batchv1.Job {
	// A gang has one run time, whichever of its pods gives it.
	runTime := ""
	for _, set := range w.PodSets {
		runTime = cmp.Or(runTime, set.Template.Annotations[RunTimeAnnotation])
	}
	jobs, size := w.Jobs(), strconv.Itoa(w.Pods())
	for i, job := range jobs {
		template := &job.Spec.Template
		if w.Kind.IsGang {
			metav1.SetMetaDataLabel(&template.ObjectMeta, GangLabel, string(w.UID))
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, GangSizeAnnotation, size)
		}
		if !w.Kind.Ends {
			runTime, job.Spec.Completions, job.Spec.BackoffLimit = Forever, nil, new(int32(math.MaxInt32))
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
			template.Spec.Volumes = append(template.Spec.Volumes, volume)
		}
	}
	return jobs
}
