// Package proportional simulates the cluster-proportional-vertical-autoscaler, because its real pod runs no code on a
// simulated node.
package proportional

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quotamark/quotamark/internal/platforms/proportional"
	"github.com/quotamark/quotamark/simulator/internal/live/controllers/framework"
)

// pollPeriod is how often the cluster's size is read. The real add-on polls too.
const pollPeriod = 400 * time.Millisecond

type controller struct{ framework.Env }

// Setup adds the controller, which is keyed by the add-on's own Deployment.
func Setup(env framework.Env) error {
	return env.Controller("proportional").For(&appsv1.Deployment{}).
		Complete(reconcile.AsReconciler(env.Client, controller{env}))
}

// Reconcile resizes the target of a Deployment that runs the add-on, and requeues it to poll the cluster's size. It
// ignores other Deployments.
func (c controller) Reconcile(ctx context.Context, deployment *appsv1.Deployment) (reconcile.Result, error) {
	if !c.Manages(deployment) {
		return reconcile.Result{}, nil
	}
	addon, err := proportional.Recognize(deployment, func(name, key string) (string, error) {
		return c.readConfig(ctx, client.ObjectKey{Namespace: deployment.Namespace, Name: name}, key)
	})
	if err == nil && (addon == nil || addon.DryRun) {
		return reconcile.Result{}, nil
	}
	if err == nil {
		err = c.resize(ctx, addon)
		if framework.IsRace(err) {
			err = nil
		}
	}
	if err != nil && ctx.Err() == nil {
		c.BadInput(fmt.Sprintf("the proportional autoscaler %s does nothing: %v", klog.KObj(deployment), err))
	}
	return reconcile.Result{RequeueAfter: pollPeriod}, nil
}

// readConfig returns one key of a ConfigMap, read from the API server.
func (c controller) readConfig(ctx context.Context, name client.ObjectKey, key string) (string, error) {
	var configMap corev1.ConfigMap
	if err := c.Manager.GetAPIReader().Get(ctx, name, &configMap); err != nil {
		return "", err
	}
	if text, ok := configMap.Data[key]; ok {
		return text, nil
	}
	return "", fmt.Errorf("ConfigMap %s has no key %s", name.Name, key)
}

// resize sets the resources of the add-on's target for the cluster's current size.
func (c controller) resize(ctx context.Context, addon *proportional.Addon) error {
	var nodes corev1.NodeList
	if err := c.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var size proportional.Size
	for i := range nodes.Items {
		size.Add(&nodes.Items[i])
	}
	target, pod := newTarget(addon.Kind)
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: addon.Namespace, Name: addon.Name}, target); err != nil {
		return err
	}
	if !c.Manages(target) || !addon.Resize(pod, size) {
		return nil
	}
	return c.Client.Update(ctx, target)
}

// newTarget returns an empty workload, and its pod template's spec.
func newTarget(kind string) (client.Object, *corev1.PodSpec) {
	switch kind {
	case "DaemonSet":
		target := &appsv1.DaemonSet{}
		return target, &target.Spec.Template.Spec
	case "ReplicaSet":
		target := &appsv1.ReplicaSet{}
		return target, &target.Spec.Template.Spec
	}
	target := &appsv1.Deployment{}
	return target, &target.Spec.Template.Spec
}
