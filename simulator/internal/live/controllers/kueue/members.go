package kueue

import (
	"cmp"
	"context"
	"errors"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
	"github.com/quotamark/quotamark/simulator/internal/pods"
)

// submittedAnnotation orders what was created within one second.
const submittedAnnotation = "quotamark/submitted"

// member is a Job that has not ended, or a pod that is not a Job's.
type member struct {
	client.Object
	// Count is how many pods it holds quota for.
	kueue.Member
	isHeld bool
}

func inOrderOfSubmission(a, b member) int {
	return cmp.Or(
		strings.Compare(a.Meta.Annotations[submittedAnnotation], b.Meta.Annotations[submittedAnnotation]),
		strings.Compare(a.GetName(), b.GetName()),
		strings.Compare(a.GetNamespace(), b.GetNamespace()),
	)
}

func (c *Controller) listMembers(ctx context.Context) (members []member, _ error) {
	jobs, jobsErr := framework.List[*batchv1.Job](ctx, c.env.Client, &batchv1.JobList{})
	for _, job := range jobs {
		if c.env.Manages(job) && workloads.OutcomeOf(job) == framework.Running {
			asked := kueue.Member{Meta: &job.ObjectMeta, Spec: &job.Spec.Template.Spec, Count: podsLeft(job)}
			members = append(members, member{job, asked, ptr.Deref(job.Spec.Suspend, false)})
		}
	}
	all, err := framework.List[*corev1.Pod](ctx, c.env.Client, &corev1.PodList{})
	for _, pod := range all {
		if pod.Labels[queues.QueueLabel] != "" && c.env.Mine(pod.Namespace, pod.Labels) && !pods.IsFinished(pod) {
			asked := kueue.Member{Meta: &pod.ObjectMeta, Spec: &pod.Spec, Count: 1}
			members = append(members, member{pod, asked, queues.AwaitsKueue(&pod.Spec) && pod.DeletionTimestamp == nil})
		}
	}
	return members, errors.Join(jobsErr, err)
}

// podsLeft falls towards a Job's end, when Kueue takes back the quota that it no longer needs.
func podsLeft(job *batchv1.Job) int {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions == nil {
		return int(parallelism)
	}
	return int(max(min(parallelism, *job.Spec.Completions-job.Status.Succeeded), 0))
}
