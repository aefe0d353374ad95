// Package podruntime completes the pods of Jobs once their run time is over, and fails a pod at its
// activeDeadlineSeconds. On a simulated node they never end by themselves.
package podruntime

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/workload"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// byJob indexes pods by the UID of their job.
const byJob = "job"

type controller struct {
	env framework.Env
	// runTime is the scenario's default for pods without a run-time annotation. It may be nil.
	runTime *metav1.Duration
	// timers holds the timer of each job that has running pods, by its UID. It needs no lock, because the controller
	// has one worker.
	timers map[string]*timer
}

// Setup adds the controller, which is keyed by the UID of a job. With a nil runTime, only annotated pods end.
func Setup(ctx context.Context, env framework.Env, runTime *metav1.Duration) error {
	jobOf := func(pod client.Object) string { return string(workload.JobOf(pod.(*corev1.Pod))) }
	err := env.Manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, byJob, func(pod client.Object) []string {
		return []string{jobOf(pod)}
	})
	if err != nil {
		return err
	}
	ofPod := framework.Batched(0, func(object client.Object) []reconcile.Request {
		pod := object.(*corev1.Pod)
		_, ends, err := workload.RunTime(pod, runTime)
		if err != nil && env.Manages(pod) {
			env.BadInput(err.Error())
		}
		if !ends && workload.GangSize(pod) == 1 && pod.Spec.ActiveDeadlineSeconds == nil {
			return nil
		}
		return []reconcile.Request{framework.RequestFor(jobOf(pod))}
	})
	c := &controller{env: env, runTime: runTime, timers: map[string]*timer{}}
	return env.Controller("podruntime").Watches(&corev1.Pod{}, ofPod).Complete(c)
}

// Reconcile completes those pods of one job whose run time is over, and requeues the job for when the next one's is.
func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (result reconcile.Result, _ error) {
	job := request.Name
	now := c.env.Clock.Now()
	members, err := framework.List[*corev1.Pod](ctx, c.env.Client, &corev1.PodList{}, client.MatchingFields{byJob: job})
	if err != nil {
		return result, err
	}
	members = slices.DeleteFunc(members, func(pod *corev1.Pod) bool { return !c.env.Manages(pod) })
	t := cmp.Or(c.timers[job], &timer{})
	t.observe(members, now)
	if len(t.started) > 0 || t.savedWork > 0 {
		c.timers[job] = t
	} else {
		delete(c.timers, job)
	}
	for _, pod := range members {
		end, phase := t.endOf(pod, c.runTime)
		if end.IsZero() {
			continue
		}
		if left := end.Sub(now); left > 0 {
			result.RequeueAfter = min(cmp.Or(result.RequeueAfter, left), left)
			continue
		}
		ended := pod.DeepCopy()
		markEnded(ended, phase, metav1.NewTime(now))
		// A conflict is harmless: either the pod has already ended, or it has changed and an event follows.
		if err := c.env.Client.Status().Update(ctx, ended); err != nil && !framework.IsRace(err) {
			return reconcile.Result{}, err
		}
	}
	return result, nil
}

// markEnded gives a pod the status of one that has completed, or has failed at its deadline. A kubelet that sees it
// stops the containers, so this works on any backend.
func markEnded(pod *corev1.Pod, phase corev1.PodPhase, now metav1.Time) {
	pod.Status.Phase = phase
	if phase == corev1.PodFailed {
		pod.Status.Reason = "DeadlineExceeded"
	}
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
			pod.Status.Conditions[i] = corev1.PodCondition{
				Type: condition.Type, Status: corev1.ConditionFalse, Reason: "PodCompleted", LastTransitionTime: now,
			}
		}
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		terminated := &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: now}
		status.Ready = false
		status.State = corev1.ContainerState{Terminated: terminated}
	}
}
