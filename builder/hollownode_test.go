package builder

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/quotamark/quotamark/nodegroup"
)

func TestAHollowNodesPodKeepsOffSimulatedNodes(t *testing.T) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: HollowNode{Image: "kubemark"}.template().Spec})
	realNode, simulatedNode := &corev1.Node{}, (&nodegroup.Spec{Name: "pool"}).Template("simulated")
	for node, want := range map[*corev1.Node]bool{realNode: true, simulatedNode: false} {
		if got, err := affinity.Match(node); err != nil || got != want {
			t.Errorf("node %q matches the pod's affinity: got %v and error %v, want %v", node.Name, got, err, want)
		}
	}
}
