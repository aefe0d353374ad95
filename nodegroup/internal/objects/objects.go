// Package objects holds what both backends do with Kubernetes objects.
package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/quotamark/quotamark/nodegroup"
)

// ByGroup is the name of the index that GroupIndex fills.
const ByGroup = "group"

// GroupIndex indexes objects by their group label.
func GroupIndex(object any) ([]string, error) {
	if group := object.(metav1.Object).GetLabels()[nodegroup.GroupLabel]; group != "" {
		return []string{group}, nil
	}
	return nil, nil
}

// Store is a typed view of an informer's cache.
type Store[T any] struct {
	cache.SharedIndexInformer
	// Prefix is the namespace and a slash, for objects that have one.
	Prefix string
}

// Get returns the object with the given name, or nil.
func (s Store[T]) Get(name string) *T {
	object, _, _ := s.GetIndexer().GetByKey(s.Prefix + name) // a local store never fails
	typed, _ := object.(*T)
	return typed
}

// Indexed returns the objects that an index lists under value.
func (s Store[T]) Indexed(index, value string) []*T {
	found, _ := s.GetIndexer().ByIndex(index, value) // fails only for an unknown index
	typed := make([]*T, len(found))
	for i, object := range found {
		typed[i] = object.(*T)
	}
	return typed
}

// Run starts the informers and waits until they have synced.
func Run(ctx context.Context, informers ...cache.SharedIndexInformer) error {
	synced := make([]cache.InformerSynced, len(informers))
	for i, informer := range informers {
		go informer.RunWithContext(ctx)
		synced[i] = informer.HasSynced
	}
	if !cache.WaitForCacheSync(ctx.Done(), synced...) {
		return context.Cause(ctx)
	}
	return nil
}

// TrimNode is an informer transform that keeps what placement needs.
func TrimNode(object any) (any, error) {
	if node, ok := object.(*corev1.Node); ok {
		node.ManagedFields = nil
		node.Status = corev1.NodeStatus{
			Capacity:    node.Status.Capacity,
			Allocatable: node.Status.Allocatable,
			Conditions: slices.Clone(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type != corev1.NodeReady
			})),
		}
	}
	return object, nil
}

// Lister lists one resource's metadata, straight from the API server.
type Lister interface {
	List(context.Context, metav1.ListOptions) (*metav1.PartialObjectMetadataList, error)
}

// List asks the API server for the groups' objects that are not being deleted
// and that keep accepts, and maps their names to their groups.
func List(
	ctx context.Context, client Lister, groups []string, keep func(*metav1.ObjectMeta) bool,
) (map[string]string, error) {
	list, err := client.List(ctx, metav1.ListOptions{LabelSelector: Selector(groups)})
	if err != nil {
		return nil, err
	}
	names := make(map[string]string, len(list.Items))
	for i := range list.Items {
		if item := &list.Items[i].ObjectMeta; item.DeletionTimestamp == nil && keep(item) {
			names[item.Name] = item.Labels[nodegroup.GroupLabel]
		}
	}
	return names, nil
}

// InGroup reports whether an object with this group label may be removed as the given instance.
func InGroup(label string, instance nodegroup.Instance) bool {
	return label != "" && (instance.Group == "" || instance.Group == label)
}

// Only returns options with a UID precondition, so that a newer object with the same name is not deleted.
func Only(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
}

// Selector selects the objects of some groups.
func Selector(groups []string) string {
	return fmt.Sprintf("%s in (%s)", nodegroup.GroupLabel, strings.Join(groups, ","))
}

// AddTenantKind labels a Node that an older release has made. Without the label,
// cluster-autoscaler would not balance its group with one whose nodes have it.
func AddTenantKind(
	ctx context.Context, client coreclient.NodeInterface, group *nodegroup.Spec, node *corev1.Node,
) error {
	labels := node.Labels
	if !group.Dedicated() || labels[nodegroup.TenantLabel] != group.Tenant.Name() ||
		labels[nodegroup.TenantKindLabel] != "" {
		return nil
	}
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q}}}`, nodegroup.TenantKindLabel, group.Tenant.Kind())
	_, err := client.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return IgnoreNotFound(err)
}

// IgnoreNotFound makes a deletion safe to repeat.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IgnoreExists makes a creation safe to repeat.
func IgnoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
