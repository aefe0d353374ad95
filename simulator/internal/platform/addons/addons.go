// Package addons plays the cluster-proportional-vertical-autoscaler, whose own pod
// runs nothing on a simulated node.
package addons

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/internal/proportional"
	"github.com/quotamark/quotamark/simulator/internal/platform/control"
)

// Controller resizes the add-ons' targets.
type Controller struct {
	env                control.Env
	deployments, nodes cache.Store
}

// New returns a Controller.
func New(env control.Env) *Controller {
	return &Controller{env, env.Informers.Apps().V1().Deployments().Informer().GetStore(), env.Informers.Core().V1().Nodes().Informer().GetStore()}
}

// Sync resizes every target for the cluster as it is.
func (c *Controller) Sync(ctx context.Context) error {
	var size proportional.Size
	for _, node := range c.nodes.List() {
		size.Add(node.(*corev1.Node))
	}
	for _, object := range c.deployments.List() {
		deployment := object.(*appsv1.Deployment)
		if !c.env.Mine(deployment.Namespace, deployment.Labels) {
			continue
		}
		addon, err := proportional.Recognize(deployment, func(name, key string) (string, error) {
			configMap, err := c.env.Client.CoreV1().ConfigMaps(deployment.Namespace).Get(ctx, name, metav1.GetOptions{})
			if err != nil {
				return "", err
			}
			if text, ok := configMap.Data[key]; ok {
				return text, nil
			}
			return "", fmt.Errorf("ConfigMap %s has no key %s", name, key)
		})
		if err == nil && addon != nil && !addon.DryRun {
			err = control.Benign(c.resize(ctx, addon, size))
		}
		if err != nil && ctx.Err() == nil {
			c.env.Warn(fmt.Sprintf("the proportional autoscaler %s/%s does nothing: %v", deployment.Namespace, deployment.Name, err))
		}
	}
	return nil
}

func (c *Controller) resize(ctx context.Context, addon *proportional.Addon, size proportional.Size) error {
	switch apps := c.env.Client.AppsV1(); addon.Kind {
	case "DaemonSet":
		return resize(ctx, c.env, apps.DaemonSets(addon.Namespace), addon, size, func(d *appsv1.DaemonSet) *corev1.PodSpec { return &d.Spec.Template.Spec })
	case "ReplicaSet":
		return resize(ctx, c.env, apps.ReplicaSets(addon.Namespace), addon, size, func(r *appsv1.ReplicaSet) *corev1.PodSpec { return &r.Spec.Template.Spec })
	default:
		return resize(ctx, c.env, apps.Deployments(addon.Namespace), addon, size, func(d *appsv1.Deployment) *corev1.PodSpec { return &d.Spec.Template.Spec })
	}
}

type client[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

func resize[T metav1.Object](ctx context.Context, env control.Env, targets client[T], addon *proportional.Addon, size proportional.Size, podOf func(T) *corev1.PodSpec) error {
	target, err := targets.Get(ctx, addon.Name, metav1.GetOptions{})
	if err == nil && env.Mine(addon.Namespace, target.GetLabels()) && addon.Resize(podOf(target), size) {
		_, err = targets.Update(ctx, target, metav1.UpdateOptions{})
	}
	return err
}
