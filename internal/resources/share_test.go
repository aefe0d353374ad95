package resources

import (
	"math"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestAPodsShareOfANode(t *testing.T) {
	const gpu, small, large = "nvidia.com/gpu", "nvidia.com/mig-1g.10gb", "nvidia.com/mig-3g.40gb"
	type labels = map[string]string
	for name, c := range map[string]struct {
		labels              labels
		node, pod           Amounts
		wantShare, wantGPUs float64
	}{
		"whole GPUs":       {nil, Amounts{gpu: 8, "cpu": 8000}, Amounts{gpu: 2, "cpu": 1000}, 0.25, 2},
		"mostly CPU":       {nil, Amounts{gpu: 8, "cpu": 8000}, Amounts{gpu: 2, "cpu": 6000}, 0.75, 2},
		"another device":   {nil, Amounts{"example.com/tpu": 4}, Amounts{"example.com/tpu": 3}, 0.75, 0},
		"huge pages":       {nil, Amounts{"hugepages-1Gi": 4 << 30}, Amounts{"hugepages-1Gi": 1 << 30}, 0.25, 0},
		"a MIG instance":   {nil, Amounts{small: 14}, Amounts{small: 1}, 1. / 14, 1. / 7},
		"mixed profiles":   {nil, Amounts{small: 4, large: 1}, Amounts{large: 1}, 3. / 7, 3. / 7},
		"MIG beside whole": {nil, Amounts{small: 7, gpu: 1}, Amounts{gpu: 1}, 0.5, 1},
		"an A30":           {labels{"type": "nvidia-a30"}, Amounts{small: 4}, Amounts{small: 1}, 0.25, 0.25},
		"GKE's MIG":        {labels{gkePartitionLabel: "3g.20gb"}, Amounts{gpu: 2}, Amounts{gpu: 1}, 0.5, 3. / 7},
		"one profile":      {labels{productLabel: "A100-MIG-1g.5gb"}, Amounts{gpu: 7}, Amounts{gpu: 7}, 1, 1},
		"time slices":      {labels{gpu + ".replicas": "4"}, Amounts{gpu: 8}, Amounts{gpu: 1}, 0.125, 0.25},
		"GKE's sharing":    {labels{gkeSharedByLabel: "2"}, Amounts{gpu: 2}, Amounts{gpu: 1}, 0.5, 0.5},
		"renamed slices": {
			labels{gpu + ".replicas": "4"}, Amounts{gpu + ".shared": 4}, Amounts{gpu + ".shared": 1}, 0.25, 0.25,
		},
		"slices of no known size": {nil, Amounts{gpu + ".shared": 4}, Amounts{gpu + ".shared": 1}, 0.25, 0},
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{}}}
		node.Labels = c.labels
		for resource, amount := range c.node {
			node.Status.Allocatable[resource] = Quantity(resource, amount)
		}
		size := SizeOf(node, "type")
		share, gpus := size.LargestShare(c.pod), size.GPUsIn(c.pod)
		if math.Abs(share-c.wantShare) > 1e-9 || math.Abs(gpus-c.wantGPUs) > 1e-9 {
			t.Errorf("%s: got a share of %v and %v GPUs, want %v and %v", name, share, gpus, c.wantShare, c.wantGPUs)
		}
	}
}
