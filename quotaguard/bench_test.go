//go:build bench

package quotaguard

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/testing/testfleet"
	"github.com/quotamark/quotamark/nodegroup"
)

// fleetSnapshot has everything but the pods.
func fleetSnapshot(f testfleet.Fleet) Snapshot {
	s := Snapshot{Now: now}
	for i, spec := range f.Groups() {
		group := Group{Spec: spec}
		for j := range testfleet.NodesPerGroup {
			node := spec.Template(testfleet.NodeName(i*testfleet.NodesPerGroup + j))
			instance := nodegroup.Instance{Name: node.Name, NodeName: node.Name, State: nodegroup.Running, Node: node}
			group.Instances = append(group.Instances, instance)
			s.Nodes = append(s.Nodes, node)
		}
		s.Groups = append(s.Groups, group)
	}
	for namespace, quota := range f.Namespaces {
		object := corev1.ObjectReference{Namespace: quota.Namespace, Name: quota.Name}
		s.Namespaces = append(s.Namespaces, namespace)
		s.Quotas = append(s.Quotas, Quota{Object: object, Spec: quota.Spec})
	}
	for name, cores := range f.Workspaces {
		s.Quotas = append(s.Quotas, Quota{
			Object:  corev1.ObjectReference{Name: name},
			Spec:    corev1.ResourceQuotaSpec{Hard: list(fmt.Sprint("requests.cpu=", cores))},
			Selects: func(ns *corev1.Namespace) bool { return ns.Labels["workspace"] == name },
		})
	}
	for volume, claim := range f.Disks {
		s.Volumes, s.Claims = append(s.Volumes, volume), append(s.Claims, claim)
	}
	return s
}

// BenchmarkState times the rules alone, with 1% of the pods changing between evaluations. It is made for profiling.
func BenchmarkState(b *testing.B) {
	var plain time.Duration
	for _, constrained := range []bool{false, true} {
		b.Run(fmt.Sprint("constrained=", constrained), func(b *testing.B) {
			f := testfleet.Fleet{Nodes: 5000, Constrained: constrained}
			var state State
			var reader PodReader
			add := func(pod *corev1.Pod) {
				read, _ := reader.Read(pod)
				state.UpdatePod(read)
			}
			for i := range f.Pods() {
				add(f.Pod(i, 0))
			}
			s := fleetSnapshot(f)
			state.Fill(&s)
			Evaluate(&s)
			for round := 0; b.Loop(); round++ {
				b.StopTimer()
				for gone, added := range f.Churn(round) {
					state.DeletePod(gone.Namespace, gone.Name)
					add(added)
				}
				b.StartTimer()
				state.Fill(&s)
				Evaluate(&s)
			}
			if each := b.Elapsed() / time.Duration(b.N); !constrained {
				plain = each
			} else if plain > 0 {
				b.ReportMetric(float64(each)/float64(plain), "x-plain")
			}
		})
	}
}
