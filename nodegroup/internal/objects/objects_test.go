package objects

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fakeclient "k8s.io/client-go/kubernetes/fake"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

func TestInGroup(t *testing.T) {
	for name, c := range map[string]struct {
		label, group string
		want         bool
	}{
		"the same group":              {"g", "g", true},
		"another group":               {"other", "g", false},
		"an instance without a group": {"g", "", true},
		"an object without the label": {"", "g", false},
		"neither has a group":         {"", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			testcheck.Equal(t, "InGroup", c.want, InGroup(c.label, nodegroup.Instance{Group: c.group}))
		})
	}
}

func TestMigrateTenantKindLabel(t *testing.T) {
	const tenantLabel, kindLabel = nodegroup.TenantLabel, nodegroup.TenantKindLabel
	dedicated := nodegroup.Tenant{ClusterQuota: "w"}
	for name, c := range map[string]struct {
		tenant nodegroup.Tenant
		labels map[string]string
		want   string
	}{
		"a Node from an earlier release": {dedicated, map[string]string{tenantLabel: "w"}, "clusterQuota"},
		"a Node of a former tenant":      {dedicated, map[string]string{tenantLabel: "former"}, ""},
		"a Node of a shared group":       {nodegroup.Tenant{}, nil, ""},
		"a Node that has the label": {
			dedicated, map[string]string{tenantLabel: "w", kindLabel: "namespace"}, "namespace",
		},
	} {
		t.Run(name, func(t *testing.T) {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "g-1", Labels: c.labels}}
			nodes := fakeclient.NewSimpleClientset(node).CoreV1().Nodes()
			group := &nodegroup.Spec{Name: "g", Tenant: c.tenant}
			testcheck.NoError(t, MigrateTenantKindLabel(t.Context(), nodes, group, node))
			migrated, err := nodes.Get(t.Context(), node.Name, metav1.GetOptions{})
			testcheck.NoError(t, err)
			testcheck.Equal(t, "the tenant-kind label", c.want, migrated.Labels[kindLabel])
		})
	}
}
