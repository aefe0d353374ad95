package objects

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// Prefix precedes a name in the cache's keys: the namespace and a slash, or "" for cluster-scoped objects.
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

// TrimNode is an informer transform that saves memory. It drops a Node's managed fields, and all of its status except
// the capacity, the allocatable resources and the Ready condition.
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
