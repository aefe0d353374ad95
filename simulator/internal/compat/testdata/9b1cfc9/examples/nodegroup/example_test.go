package nodegroup_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/nodegroup"
)

func Example() {
	group := nodegroup.Spec{Name: "gpu", Resources: corev1.ResourceList{"cpu": resource.MustParse("8")}}
	node := group.Template("gpu-1")
	fmt.Println(node.Spec.ProviderID, node.Status.Allocatable.Cpu(), node.Status.Allocatable.Pods())
	// Output: kubemark://gpu-1 8 110
}
