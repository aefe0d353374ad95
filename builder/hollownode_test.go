package builder

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/quotamark/quotamark/nodegroup"
)

func TestAHollowNodesPodKeepsOffSimulatedNodes(t *testing.T) {
	affinity := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: HollowNode{Image: "kubemark"}.template().Spec})
	for node, want := range map[*corev1.Node]bool{{}: true, (&nodegroup.Spec{Name: "pool"}).Template("simulated"): false} {
		if got, err := affinity.Match(node); err != nil || got != want {
			t.Errorf("node %q: got %v and error %v, want %v", node.Name, got, err, want)
		}
	}
}
