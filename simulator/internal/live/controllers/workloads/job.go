package workloads

import (
	"context"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// The annotations by which the simulated Kueue marks a Job.
const (
	// AdmittedAnnotation is on a Job while it holds quota.
	AdmittedAnnotation = "quotamark/admitted"
	// DeactivatedAnnotation is on a Job that stays suspended for good, which counts as its end.
	DeactivatedAnnotation = "quotamark/deactivated"
)

// IsReplayed reports whether a workload, or a Job that stands in for a part of one, comes from a trace.
func IsReplayed(object metav1.Object) bool { return object.GetLabels()[workload.ReplayedLabel] != "" }

// IsGangScheduled reports whether only the gang scheduler may resume a Job.
func IsGangScheduled(job *batchv1.Job) bool {
	return job.Spec.Template.Annotations[workload.GangScheduledAnnotation] != ""
}

// RunJob creates a Job unless it exists, and returns its outcome: Running, Succeeded or Failed. The wanted Job must
// have its owner set.
func RunJob(ctx context.Context, env framework.Env, wanted *batchv1.Job) (string, error) {
	var present batchv1.Job
	err := env.Client.Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	if apierrors.IsNotFound(err) {
		// The cache may lack a Job that was just created, and quota admission would charge a second creation.
		err = env.Manager.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(wanted), &present)
	}
	switch {
	case err == nil && framework.SameOwner(&present, wanted):
		return OutcomeOf(&present), nil
	case err == nil:
		return framework.Running, framework.ErrNameTaken
	case !apierrors.IsNotFound(err):
		return framework.Running, err
	}
	env.AddRunLabels(wanted)
	// Create decodes the response into its argument.
	err = env.Client.Create(ctx, wanted.DeepCopy())
	if apierrors.IsInvalid(err) {
		return framework.Failed, err
	}
	return framework.Running, err
}

// OutcomeOf returns Succeeded or Failed for a Job that has ended, and otherwise Running.
func OutcomeOf(job *batchv1.Job) string {
	if job.Annotations[DeactivatedAnnotation] != "" {
		return framework.Failed
	}
	for _, condition := range job.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			return framework.Succeeded
		case condition.Type == batchv1.JobFailed:
			return framework.Failed
		}
	}
	return framework.Running
}

// Describe returns the name and the UID under which the report lists a Job. For a Job that stands in for a part of a
// custom workload, they are the workload's.
func Describe(job metav1.Object) (name string, uid types.UID) {
	if owner := metav1.GetControllerOfNoCopy(job); workload.IsPartOfCustomWorkload(job) {
		return owner.Kind + " " + owner.Name, owner.UID
	}
	return "Job " + job.GetName(), job.GetUID()
}

// RecordEviction tells the recorder that a Job, a StatefulSet or a pod has been evicted, with the pods that it has now.
func RecordEviction(
	ctx context.Context, env framework.Env, kind string, object metav1.Object, event recorder.JobEvicted,
) {
	name, uid := kind+" "+object.GetName(), object.GetUID()
	if kind == "Job" {
		name, uid = Describe(object)
	}
	event.UID, event.Name = uid, strings.Replace(name, " ", " "+object.GetNamespace()+"/", 1)
	inNamespace := client.InNamespace(object.GetNamespace())
	all, _ := framework.List[*corev1.Pod](ctx, env.Client, &corev1.PodList{}, inNamespace) // the cache has synced
	for _, pod := range all {
		if pod.UID == object.GetUID() || metav1.IsControlledBy(pod, object) {
			event.Pods = append(event.Pods, pod.UID)
		}
	}
	env.Record(event)
}
