// Package kwokretry makes KWOK look again at a pod that it has missed, by writing an annotation on the pod.
//
// KWOK acts on a pod only when the pod changes, and ignores the change unless its caches already show the pod's Node
// and that Node's Lease. In a large scale-up they can lag behind the scheduler, and the pod then waits for minutes.
package kwokretry

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/nodegroup/kwok"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// patience is how long KWOK gets to start a pod. Each annotation is a change of the pod, so it starts another wait.
const patience = 5 * time.Second

type controller struct{ env framework.Env }

// Setup adds the controller.
func Setup(env framework.Env) error {
	unstarted := framework.Batched(patience, func(object client.Object) []reconcile.Request {
		if !awaitsKubelet(object.(*corev1.Pod)) {
			return nil
		}
		return []reconcile.Request{{NamespacedName: client.ObjectKeyFromObject(object)}}
	})
	return env.Controller("kwokretry").Watches(&corev1.Pod{}, unstarted).Complete(controller{env})
}

// awaitsKubelet reports whether a pod is bound to a node, and nothing on that node has reported on it yet.
func awaitsKubelet(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && pod.Status.StartTime == nil
}

// Reconcile annotates a pod of the run that KWOK should have started by now.
func (c controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pod, node := &corev1.Pod{}, &corev1.Node{}
	err := c.env.Client.Get(ctx, request.NamespacedName, pod)
	if err != nil || !awaitsKubelet(pod) || !c.env.Manages(pod) {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	err = c.env.Client.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node)
	if err == nil && node.Annotations[kwok.Annotation] == kwok.AnnotationValue {
		err = c.env.Touch(ctx, pod)
	}
	return reconcile.Result{}, client.IgnoreNotFound(err)
}
