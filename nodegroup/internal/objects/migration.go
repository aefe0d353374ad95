package objects

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// MigrateTenantKindLabel is the migration for dedicated Nodes that an earlier release created without the tenant-kind
// label. It adds the label if the Node's tenant is still the group's. Otherwise cluster-autoscaler would not balance
// the group with one whose nodes have the label.
func MigrateTenantKindLabel(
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
