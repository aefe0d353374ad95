package kueue

import (
	"cmp"
	"context"
	"errors"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quotamark/quotamark/internal/platforms/kueue"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/workloads"
)

// submittedAnnotation holds the time of submission in nanoseconds. It orders objects that were created within one
// second, which their creationTimestamp cannot.
const submittedAnnotation = "quotamark/submitted"

// member is an object that Kueue may manage: an unfinished Job, or an unfinished pod with a queue label.
type member struct {
	client.Object
	// Member is what it asks of its queue. Its Count is how many pods it needs quota for.
	kueue.Member
	// isHeld is set while the Job is suspended, or the pod has Kueue's scheduling gate.
	isHeld bool
}

// compareSubmission orders members by their time of submission, and then by name and namespace.
func compareSubmission(a, b member) int {
	return cmp.Or(
		strings.Compare(a.Meta.Annotations[submittedAnnotation], b.Meta.Annotations[submittedAnnotation]),
		strings.Compare(a.GetName(), b.GetName()),
		strings.Compare(a.GetNamespace(), b.GetNamespace()),
	)
}

// listMembers returns the run's members, whether they wait or have been admitted.
func (c *Controller) listMembers(ctx context.Context) (members []member, _ error) {
	jobs, jobsErr := framework.List[*batchv1.Job](ctx, c.env.Client, &batchv1.JobList{})
	for _, job := range jobs {
		if c.env.Manages(job) && workloads.OutcomeOf(job) == framework.Running {
			requested := kueue.Member{Meta: &job.ObjectMeta, Spec: &job.Spec.Template.Spec, Count: podsLeft(job)}
			isHeld := ptr.Deref(job.Spec.Suspend, false)
			members = append(members, member{Object: job, Member: requested, isHeld: isHeld})
		}
	}
	all, err := framework.List[*corev1.Pod](ctx, c.env.Client, &corev1.PodList{})
	for _, pod := range all {
		isQueued := pod.Labels[queues.QueueLabel] != ""
		if isQueued && c.env.BelongsToRun(pod.Namespace, pod.Labels) && !podutil.IsPodTerminal(pod) {
			requested := kueue.Member{Meta: &pod.ObjectMeta, Spec: &pod.Spec, Count: 1}
			isHeld := queues.AwaitsKueue(&pod.Spec) && pod.DeletionTimestamp == nil
			members = append(members, member{Object: pod, Member: requested, isHeld: isHeld})
		}
	}
	return members, errors.Join(jobsErr, err)
}

// podsLeft returns how many pods a Job still needs quota for. That drops below its parallelism near its end, when Kueue
// reclaims the quota of the pods that are no longer needed.
func podsLeft(job *batchv1.Job) int {
	parallelism := ptr.Deref(job.Spec.Parallelism, 1)
	if job.Spec.Completions == nil {
		return int(parallelism)
	}
	return int(max(min(parallelism, *job.Spec.Completions-job.Status.Succeeded), 0))
}
