// Package objects holds the code that the kubemark and kwok backends share: informer caches, API requests, the objects
// that accompany a Node, and the repair of Nodes that are stuck while starting.
package objects

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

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

// InGroup reports whether an object with the given group label belongs to the instance's group. An instance without a
// Group matches every group, and an object without the label matches none.
func InGroup(label string, instance nodegroup.Instance) bool {
	return label != "" && (instance.Group == "" || instance.Group == label)
}

// DeleteOptionsFor returns options with a UID precondition, so that a newer object with the same name is not deleted.
func DeleteOptionsFor(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(object.GetUID()))}
}

// Selector returns the label selector for the objects of the given groups.
func Selector(groups []string) string {
	return fmt.Sprintf("%s in (%s)", nodegroup.GroupLabel, strings.Join(groups, ","))
}

// IgnoreNotFound returns nil for a NotFound error, and any other error unchanged.
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IgnoreAlreadyExists returns nil for an AlreadyExists error, and any other error unchanged.
func IgnoreAlreadyExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
