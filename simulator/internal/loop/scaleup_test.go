package loop

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	pb "github.com/quotamark/quotamark/cloudprovider/externalgrpc/protos"
	"github.com/quotamark/quotamark/internal/placement"
	"github.com/quotamark/quotamark/nodegroup"
)

func sizeOf(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
}

func TestTheLeastWasteWinsAndThenTheFirstGroup(t *testing.T) {
	var groups []*group
	for _, spec := range []nodegroup.Spec{
		{Name: "wasteful", Resources: sizeOf("64", "70Gi")}, {Name: "first", Resources: sizeOf("3", "7Gi")},
		{Name: "second", Resources: sizeOf("3", "7Gi")}, {Name: "third", Resources: sizeOf("3", "7Gi")},
	} {
		template := &placement.Node{Object: spec.Template(spec.Name)}
		groups = append(groups, &group{NodeGroup: &pb.NodeGroup{Id: spec.Name, MaxSize: 9}, template: template})
	}
	var reader placement.Reader
	container := corev1.Container{Resources: corev1.ResourceRequirements{Requests: sizeOf("700m", "1100Mi")}}
	v := &view{}
	for range 5 {
		v.pending = append(v.pending, new(reader.Read(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{container}}})))
	}
	// Any use of a map's order would show in so many tries.
	for range 200 {
		if got := new(Loop).chooseOption(v, groups); got.group.GetId() != "first" || got.nodes != 2 {
			t.Fatalf("got %d nodes of %s, want 2 of first", got.nodes, got.group.GetId())
		}
	}
}
