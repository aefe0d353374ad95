package quotaguard_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

func Example() {
	verdict := quotaguard.Evaluate(&quotaguard.Snapshot{
		Namespaces: []*corev1.Namespace{{ObjectMeta: metav1.ObjectMeta{Name: "vision"}}},
		Quotas: []quotaguard.Quota{{
			Object: corev1.ObjectReference{Namespace: "vision", Name: "gpus"},
			Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{"requests.nvidia.com/gpu": resource.MustParse("5")},
			},
		}},
		Groups: []quotaguard.Group{{Spec: &nodegroup.Spec{
			Name: "v100", MaxSize: 20, Tenant: nodegroup.Tenant{Namespace: "vision"},
			Resources: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("2")},
		}}},
	})
	fmt.Println(verdict.Groups[0].Headroom, "nodes fit:", verdict.Groups[0].Limit)
	// Output: 2 nodes fit: quota vision/gpus, requests.nvidia.com/gpu: 0 of 5 taken
}
