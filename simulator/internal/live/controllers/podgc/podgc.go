// Package podgc deletes the pods of a deleted node at once. Kubernetes' own pod garbage collector takes a minute to do
// so.
package podgc

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// Setup adds the controller, which is keyed by a Node's name.
func Setup(ctx context.Context, env framework.Env) error {
	const field = "spec.nodeName"
	err := env.Manager.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, field, func(pod client.Object) []string {
		return []string{pod.(*corev1.Pod).Spec.NodeName}
	})
	if err != nil {
		return err
	}
	onDelete := handler.Funcs{DeleteFunc: func(_ context.Context, e event.DeleteEvent, queue framework.Queue) {
		queue.Add(framework.RequestFor(e.Object.GetName()))
	}}
	sync := func(ctx context.Context, node reconcile.Request) (reconcile.Result, error) {
		onNode := client.MatchingFields{field: node.Name}
		orphans, err := framework.List[*corev1.Pod](ctx, env.Client, &corev1.PodList{}, onNode)
		for _, pod := range orphans {
			if env.BelongsToRun(pod.Namespace, pod.Labels) && !podutil.IsPodTerminal(pod) {
				err = errors.Join(err, client.IgnoreNotFound(remove(ctx, env, pod.DeepCopy())))
			}
		}
		return reconcile.Result{}, err
	}
	return env.Controller("podgc").Watches(&corev1.Node{}, onDelete).Complete(reconcile.Func(sync))
}

// remove marks a pod as failed by a disruption and force-deletes it, as Kubernetes does. Its Job counts the failure.
func remove(ctx context.Context, env framework.Env, pod *corev1.Pod) error {
	before := pod.DeepCopy()
	pod.Status.Phase = corev1.PodFailed
	podutil.UpdatePodCondition(&pod.Status, &corev1.PodCondition{
		Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "DeletionByPodGC",
	})
	if err := env.Client.Status().Patch(ctx, pod, client.StrategicMergeFrom(before)); err != nil {
		return err
	}
	return env.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
}
