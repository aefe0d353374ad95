// Package jobs ends the pods of Jobs, which on a simulated node never end by themselves.
package jobs

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

// RunTimeAnnotation sets how long one pod runs, over the scenario's runTime.
const RunTimeAnnotation = "quotamark/run-time"

type controller struct {
	env     control.Env
	runTime *metav1.Duration
	// running holds when each pod was first seen to run. The controller has one worker.
	running map[client.ObjectKey]start
}

type start struct {
	uid types.UID
	at  time.Time
}

// Setup adds the controller. With a nil runTime, only annotated pods end.
func Setup(env control.Env, runTime *metav1.Duration) error {
	return env.Controller("jobs").For(&corev1.Pod{}).Complete(&controller{env, runTime, map[client.ObjectKey]start{}})
}

func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, pod := request.NamespacedName, &corev1.Pod{}
	err := c.env.Client.Get(ctx, key, pod)
	if err != nil || pod.Status.Phase != corev1.PodRunning || !c.env.Manages(pod) {
		delete(c.running, key)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	runTime, ends := c.runTimeOf(pod)
	if !ends {
		return reconcile.Result{}, nil
	}
	now := c.env.Clock.Now()
	if c.running[key].uid != pod.UID {
		c.running[key] = start{pod.UID, now}
	}
	if left := runTime - now.Sub(c.running[key].at); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	markSucceeded(pod, metav1.NewTime(now))
	return reconcile.Result{}, c.env.Client.Status().Update(ctx, pod)
}

func (c *controller) runTimeOf(pod *corev1.Pod) (runTime time.Duration, ends bool) {
	if text, annotated := pod.Annotations[RunTimeAnnotation]; annotated {
		runTime, err := time.ParseDuration(text)
		switch {
		case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
			c.env.Warn(fmt.Sprintf("a pod in %s has the annotation %s, but restartPolicy Always, so it does not end",
				pod.Namespace, RunTimeAnnotation))
			return 0, false
		case err == nil && runTime >= 0:
			return runTime, true
		}
		c.env.Warn(fmt.Sprintf("a pod in %s has %s: %q, which is ignored; write a duration such as 90s",
			pod.Namespace, RunTimeAnnotation, text))
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	if c.runTime == nil || owner == nil || !strings.HasSuffix(owner.Kind, "Job") {
		return 0, false
	}
	return c.runTime.Duration, true
}

// markSucceeded sets a pod's last status. A kubelet that sees it stops the containers, so
// this works on any backend.
func markSucceeded(pod *corev1.Pod, now metav1.Time) {
	pod.Status.Phase = corev1.PodSucceeded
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
		status.Ready, status.State = false, corev1.ContainerState{Terminated: terminated}
	}
}
