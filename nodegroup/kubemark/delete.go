package kubemark

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// Delete removes the controller, its pods and the Node, in that order, so that nothing can recreate what was just
// deleted. It leaves objects of other groups alone.
func (b *Backend) Delete(ctx context.Context, instance nodegroup.Instance) error {
	foreign, err := b.deleteController(ctx, instance)
	if err != nil || foreign {
		return err
	}
	ownsPods := objects.InGroup(b.deletedKubelets.groupOf(instance.Name), instance)
	for _, pod := range b.pods.Indexed(byController, instance.Name) {
		ownsPods = ownsPods || objects.InGroup(pod.Labels[nodegroup.GroupLabel], instance)
	}
	if ownsPods {
		if err := b.deletePods(ctx, instance.Name); err != nil {
			return err
		}
	}
	node, err := b.cluster.CoreV1().Nodes().Get(ctx, instance.NodeName, metav1.GetOptions{})
	if err != nil || !b.ownsNode(node, instance) {
		return objects.IgnoreNotFound(err)
	}
	return b.deleteNode(ctx, node)
}

// deleteController deletes an instance's controller, if it exists. If the controller belongs to another group, it
// deletes nothing and returns foreign as true.
func (b *Backend) deleteController(ctx context.Context, instance nodegroup.Instance) (foreign bool, err error) {
	controllers := b.host.CoreV1().ReplicationControllers(b.namespace)
	rc, err := controllers.Get(ctx, instance.Name, metav1.GetOptions{})
	if err != nil {
		return false, objects.IgnoreNotFound(err)
	}
	group := rc.Labels[nodegroup.GroupLabel]
	if !objects.InGroup(group, instance) {
		return true, nil
	}
	options := objects.DeleteOptionsFor(rc)
	// A controller's default is to orphan its pods.
	options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	if err := controllers.Delete(ctx, rc.Name, options); objects.IgnoreNotFound(err) != nil {
		return false, err
	}
	// Record the deletion now, since the watch event may come late.
	b.recordDeletedKubelet(rc.Name, group)
	if pod := b.pods.Get(instance.NodeName); pod != nil && pod.controller == rc.Name {
		b.recordDeletedKubelet(pod.Name, group)
	}
	return false, nil
}

// deletePods deletes the named controller's pods, as the cache knows them, except those already being deleted.
func (b *Backend) deletePods(ctx context.Context, controller string) error {
	for _, pod := range b.pods.Indexed(byController, controller) {
		if pod.DeletionTimestamp != nil {
			continue
		}
		err := b.host.CoreV1().Pods(b.namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
		if objects.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// deleteNode deletes the given Node, but not a newer one with the same name. A missing Node is not an error.
func (b *Backend) deleteNode(ctx context.Context, node *corev1.Node) error {
	return objects.IgnoreNotFound(b.cluster.CoreV1().Nodes().Delete(ctx, node.Name, objects.DeleteOptionsFor(node)))
}
