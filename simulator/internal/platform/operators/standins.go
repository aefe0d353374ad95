package operators

import (
	"cmp"
	"math"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// StandIns returns the Jobs that play a workload.
func StandIns(w *workload.Workload) []*batchv1.Job {
	// A gang has one run time, whichever of its pods gives it.
	runTime := ""
	for _, set := range w.PodSets {
		runTime = cmp.Or(runTime, set.Template.Annotations[pods.RunTimeAnnotation])
	}
	jobs, size := w.Jobs(), strconv.Itoa(w.Pods())
	for i, job := range jobs {
		template := &job.Spec.Template
		if w.Kind.IsGang {
			metav1.SetMetaDataLabel(&template.ObjectMeta, pods.GangLabel, string(w.UID))
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, pods.GangSizeAnnotation, size)
		}
		if !w.Kind.Ends {
			runTime, job.Spec.Completions, job.Spec.BackoffLimit = pods.Forever, nil, new(int32(math.MaxInt32))
			delete(template.Annotations, pods.RunTimeAnnotation)
		}
		if runTime != "" && template.Annotations[pods.RunTimeAnnotation] == "" {
			metav1.SetMetaDataAnnotation(&template.ObjectMeta, pods.RunTimeAnnotation, runTime)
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

// Describe says how a waiting row names a Job, and which job it is a part of.
func Describe(job metav1.Object) (name string, uid types.UID) {
	if owner := metav1.GetControllerOfNoCopy(job); workload.IsStandIn(job) {
		return owner.Kind + " " + owner.Name, owner.UID
	}
	return "Job " + job.GetName(), job.GetUID()
}
