package kubemark

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// Reconcile gives new Nodes their labels and devices, restarts a hollow kubelet whose Node was deleted, and
// deletes the Nodes that no kubelet serves any more.
func (b *Backend) Reconcile(ctx context.Context) error {
	b.reconcileMu.Lock()
	defer b.reconcileMu.Unlock()
	var errs []error
	if len(b.controllers.GetIndexer().ListIndexFuncValues(objects.ByGroup)) > 0 {
		// Clone the pod template while there is still a hollow node to clone it from.
		if _, err := b.podTemplate(ctx); !errors.Is(err, errNothingToClone) {
			errs = append(errs, err)
		}
	}
	b.mu.Lock()
	previouslyRegistered := b.registered
	deletedNodes := b.deletedNodes
	b.deletedNodes = sets.New[string]()
	b.mu.Unlock()

	registered := make(sets.Set[string], len(previouslyRegistered))
	running := make([]*corev1.Node, 0, len(previouslyRegistered))
	for _, group := range b.groups {
		instances, _ := b.Instances(group.Name) // what could be listed is still worth reconciling
		for _, instance := range instances {
			var err error
			wasRegistered := previouslyRegistered.Has(instance.NodeName) || deletedNodes.Has(instance.NodeName)
			switch node := instance.Node; {
			case instance.State == nodegroup.Running:
				registered.Insert(node.Name)
				running = append(running, node)
				err = b.labelNode(ctx, group, instance)
			case instance.State == nodegroup.Creating && wasRegistered:
				err = b.restartKubelet(ctx, instance)
			// A Ready node that never had a controller here may belong to another host cluster.
			case instance.State == nodegroup.Deleting && node != nil &&
				(wasRegistered || b.deletedKubelets.groupOf(node.Name) != "" || !objects.IsReady(node)):
				var deleted bool
				deleted, err = b.deleteOrphanNode(ctx, node)
				if !deleted && wasRegistered {
					registered.Insert(node.Name)
				}
			case instance.State == nodegroup.Deleting && node == nil && instance.Name != "":
				err = b.deleteOrphanPods(ctx, instance.Name)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("node %s: %w", instance.NodeName, err))
				if wasRegistered {
					registered.Insert(instance.NodeName)
				}
			}
		}
	}
	b.mu.Lock()
	b.registered = registered
	b.mu.Unlock()
	return errors.Join(
		errors.Join(errs...),
		b.resourceSlices.EnsureAll(ctx, running, b.clock.Now()),
		b.resyncer.Resync(ctx, b.cluster.CoreV1().Nodes(), running, b.clock.Now()),
	)
}

// onNodeDeleted records that a Node was deleted while its controller exists, so that Reconcile restarts its kubelet.
// Reconcile may never have seen the Node itself, for example on a new leader.
func (b *Backend) onNodeDeleted(object any) {
	node, err := cache.DeletionHandlingObjectToName(object)
	if _, served := b.GroupOf(node.Name); err == nil && served {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.deletedNodes.Insert(node.Name)
	}
}

// labelNode adds the labels that NodeRestriction keeps a kubelet from setting. A Node that is named after its pod gets
// only the group label. A Node that already has the group label needs only the tenant-kind migration.
func (b *Backend) labelNode(ctx context.Context, group *nodegroup.Spec, instance nodegroup.Instance) error {
	if instance.Node.Labels[nodegroup.GroupLabel] == group.Name {
		return objects.MigrateTenantKindLabel(ctx, b.cluster.CoreV1().Nodes(), group, instance.Node)
	}
	labels := map[string]string{nodegroup.GroupLabel: group.Name}
	if instance.Name == instance.NodeName {
		labels = group.Template(instance.NodeName).Labels
		maps.DeleteFunc(labels, func(key, _ string) bool { return kubeletMaySet(key) })
	}
	patch, err := json.Marshal(map[string]map[string]map[string]string{"metadata": {"labels": labels}})
	if err != nil {
		return err
	}
	nodes := b.cluster.CoreV1().Nodes()
	_, err = nodes.Patch(ctx, instance.NodeName, types.MergePatchType, patch, metav1.PatchOptions{})
	return objects.IgnoreNotFound(err)
}

// restartKubelet deletes a hollow node's pod once the API server confirms that its Node is missing. A kubelet registers
// only once, so only the replacement pod brings the Node back.
func (b *Backend) restartKubelet(ctx context.Context, instance nodegroup.Instance) error {
	_, err := b.cluster.CoreV1().Nodes().Get(ctx, instance.NodeName, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	klog.FromContext(ctx).Info("Restarting a hollow node whose Node was deleted", "node", instance.NodeName)
	return b.deletePods(ctx, instance.Name)
}

// deleteOrphanNode deletes a Node once the host cluster's API server, not a cache, confirms that it has neither a live
// controller nor a live pod. It reports whether it tried to delete the Node.
func (b *Backend) deleteOrphanNode(ctx context.Context, node *corev1.Node) (bool, error) {
	name := node.Name
	rc, err := b.host.CoreV1().ReplicationControllers(b.namespace).Get(ctx, name, metav1.GetOptions{})
	controllerAlive := err == nil && rc.DeletionTimestamp == nil && ptr.Deref(rc.Spec.Replicas, 1) > 0
	if controllerAlive || objects.IgnoreNotFound(err) != nil {
		return false, err
	}
	pod, err := b.host.CoreV1().Pods(b.namespace).Get(ctx, name, metav1.GetOptions{})
	podAlive := err == nil && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed
	if podAlive || objects.IgnoreNotFound(err) != nil {
		return false, err
	}
	klog.FromContext(ctx).Info("Deleting a Node that no hollow kubelet serves", "node", name)
	return true, b.deleteNode(ctx, node)
}

// deleteOrphanPods deletes a controller's pods once the API server confirms that the controller no longer exists.
func (b *Backend) deleteOrphanPods(ctx context.Context, controller string) error {
	_, err := b.host.CoreV1().ReplicationControllers(b.namespace).Get(ctx, controller, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return err
	}
	return b.deletePods(ctx, controller)
}
