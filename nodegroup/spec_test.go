package nodegroup

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestTemplate(t *testing.T) {
	spec := &Spec{
		Name:   "g",
		Tenant: Tenant{ClusterQuota: "w"},
		Labels: map[string]string{corev1.LabelArchStable: "arm64"},
		Resources: corev1.ResourceList{
			corev1.ResourceMemory: resource.MustParse("8Gi"), "hugepages-1Gi": resource.MustParse("2Gi"),
		},
	}
	node := spec.Template("g-1")
	testcheck.Equal(t, "labels", map[string]string{
		GroupLabel: "g", TenantLabel: "w", TenantKindLabel: "clusterQuota", corev1.LabelHostname: "g-1",
		corev1.LabelOSStable: "linux", "beta.kubernetes.io/os": "linux",
		corev1.LabelArchStable: "arm64", "beta.kubernetes.io/arch": "arm64",
	}, node.Labels)
	testcheck.Equal(t, "memory less huge pages", "6Gi", node.Status.Allocatable.Memory().String())
	testcheck.Equal(t, "provider ID", Instance{NodeName: "g-1"}.ProviderID(), node.Spec.ProviderID)
}

func TestSizeLeavesOutWhatIsBeingDeleted(t *testing.T) {
	testcheck.Equal(t, "size", 2, Size([]Instance{{State: Running}, {State: Creating}, {State: Deleting}}))
}
