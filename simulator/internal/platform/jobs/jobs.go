// Package jobs ends the pods of Jobs, which on a simulated node never end by themselves.
package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

// runTimeAnnotation sets how long one pod runs, over the scenario's runTime.
const runTimeAnnotation = "quotamark/run-time"

// Controller ends pods.
type Controller struct {
	env     control.Env
	runTime *metav1.Duration
	pods    cache.Store
	started map[types.UID]time.Time
}

// New returns a Controller. With a nil runTime, only annotated pods end.
func New(env control.Env, runTime *metav1.Duration) *Controller {
	return &Controller{env: env, runTime: runTime, pods: env.Informers.Core().V1().Pods().Informer().GetStore()}
}

// Sync ends the pods whose time is up.
func (c *Controller) Sync(ctx context.Context) (errs error) {
	started := map[types.UID]time.Time{}
	for _, object := range c.pods.List() {
		pod := object.(*corev1.Pod)
		if pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil || !c.env.Mine(pod.Namespace, pod.Labels) {
			continue
		}
		runTime, ends := c.runTimeOf(pod)
		if !ends {
			continue
		}
		if started[pod.UID] = cmp.Or(c.started[pod.UID], time.Now()); time.Since(started[pod.UID]) >= runTime {
			_, err := c.env.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, succeeded(pod), metav1.UpdateOptions{})
			errs = errors.Join(errs, control.Benign(err))
		}
	}
	c.started = started
	return errs
}

func (c *Controller) runTimeOf(pod *corev1.Pod) (runTime time.Duration, ends bool) {
	if text, annotated := pod.Annotations[runTimeAnnotation]; annotated {
		runTime, err := time.ParseDuration(text)
		switch {
		case pod.Spec.RestartPolicy == corev1.RestartPolicyAlways:
			c.env.Warn(fmt.Sprintf("a pod in %s has the annotation %s, but restartPolicy Always, so it does not end", pod.Namespace, runTimeAnnotation))
			return 0, false
		case err == nil && runTime >= 0:
			return runTime, true
		}
		c.env.Warn(fmt.Sprintf("a pod in %s has %s: %q, which is ignored; write a duration such as 90s", pod.Namespace, runTimeAnnotation, text))
	}
	if owner := metav1.GetControllerOfNoCopy(pod); c.runTime == nil || owner == nil || !strings.HasSuffix(owner.Kind, "Job") {
		return 0, false
	}
	return c.runTime.Duration, true
}

// succeeded is a pod's last status. A kubelet that sees it stops the containers, so
// this works on any backend.
func succeeded(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase = corev1.PodSucceeded
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady || condition.Type == corev1.ContainersReady {
			pod.Status.Conditions[i] = corev1.PodCondition{Type: condition.Type, Status: corev1.ConditionFalse, Reason: "PodCompleted", LastTransitionTime: metav1.Now()}
		}
	}
	for i := range pod.Status.ContainerStatuses {
		status := &pod.Status.ContainerStatuses[i]
		status.Ready, status.State = false, corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}}
	}
	return pod
}
