package scheduler

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestReplicasAvoidTheirSiblingsEvenIfAnotherNodeIsFuller(t *testing.T) {
	for kind, want := range map[string]int{"ReplicaSet": 2, "Job": 0} {
		c, s, nodes := newCluster(t, 2)
		c.AddPodOf(c.Class("a", 0, "initContainers: [{name: i, resources: {requests: {cpu: 10}}}]"))
		s.Schedule()
		fuller := nodes[0]
		if len(fuller.BoundPods) == 0 {
			fuller = nodes[1]
		}
		class := c.Class("a", 0, "")
		for i := range 4 {
			p := c.NewPod(class, fmt.Sprint("replica-", i))
			p.OwnerReferences = []metav1.OwnerReference{{Kind: kind, UID: "owner", Controller: new(true)}}
			c.AddPod(p)
			s.Schedule()
		}
		testcheck.Equal(t, "pods of a "+kind+" on the fuller node", want, len(fuller.BoundPods)-1)
	}
}
