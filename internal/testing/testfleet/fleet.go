// Package testfleet generates a large, busy cluster for benchmarks.
package testfleet

import (
	"fmt"
	"iter"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/nodegroup"
)

const (
	// PodsPerNode is the ratio of pods, including the pending ones, to nodes.
	PodsPerNode = 30
	// NodesPerGroup is the size of every group.
	NodesPerGroup = 25

	podsPerNamespace       = 150
	namespacesPerWorkspace = 10
	pendingEvery           = 15
)

// Fleet describes a synthetic cluster of a given size. It has a namespace for every 5 nodes and a workspace for every
// 10 namespaces. Every other group is dedicated to a workspace. There are 20 pod shapes, 5 node shapes and 3 zones. One
// pod in 15 is pending, and the namespace's quota has room for half of those.
type Fleet struct {
	Nodes int
	// Constrained gives one pending pod in five a constraint.
	Constrained bool
	// Started is the creation time of the nodes and of the oldest pod.
	Started time.Time
}

// Pods returns the number of pods in the fleet.
func (f Fleet) Pods() int { return PodsPerNode * f.Nodes }

func workspaceName(i int) string { return fmt.Sprint("ws-", i) }

func namespaceOf(pod int) string { return fmt.Sprint("ns-", pod/podsPerNamespace) }

func zone(i int) string { return fmt.Sprint("zone-", i%3) }

func coresOf(group int) int64 { return int64(32 + 8*(group%5)) }

func quantity(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// Groups returns the groups' specs.
func (f Fleet) Groups() (groups []*nodegroup.Spec) {
	for i := range f.Nodes / NodesPerGroup {
		group := &nodegroup.Spec{
			Name:    fmt.Sprint("g", i),
			MaxSize: 5000,
			Resources: corev1.ResourceList{
				"cpu": quantity(coresOf(i)), "memory": resource.MustParse("256Gi"), "pods": quantity(PodsPerNode),
			},
			Labels: map[string]string{corev1.LabelTopologyZone: zone(i)},
		}
		if i%2 == 0 {
			group.Tenant.ClusterQuota = workspaceName(i / 2)
		}
		groups = append(groups, group)
	}
	return groups
}

// NodeName returns the name of the node with index i.
func NodeName(i int) string { return fmt.Sprintf("g%d-%d", i/NodesPerGroup, i) }

// Namespaces returns each namespace with its quota.
func (f Fleet) Namespaces(yield func(*corev1.Namespace, *corev1.ResourceQuota) bool) {
	for i := range f.Pods() / podsPerNamespace {
		namespace := &corev1.Namespace{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"},
			ObjectMeta: metav1.ObjectMeta{
				Name:   namespaceOf(i * podsPerNamespace),
				Labels: map[string]string{"workspace": workspaceName(i / namespacesPerWorkspace)},
			},
		}
		quota := &corev1.ResourceQuota{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"},
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace.Name, Name: "quota"},
			Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{
				"requests.cpu":    quantity(200),
				"requests.memory": resource.MustParse("1Ti"),
				"pods":            quantity(podsPerNamespace - podsPerNamespace/pendingEvery/2),
			}},
		}
		if !yield(namespace, quota) {
			return
		}
	}
}

// Workspaces yields each workspace's name and its quota in cores. The quotas vary, and leave a workspace's dedicated
// group room for between zero and a few more nodes.
func (f Fleet) Workspaces(yield func(name string, cores int64) bool) {
	for i := range f.Pods() / podsPerNamespace / namespacesPerWorkspace {
		// Its pods fill two groups, the first of which is its own.
		elsewhere := int64(NodesPerGroup * PodsPerNode)
		if !yield(workspaceName(i), elsewhere+(NodesPerGroup+int64(i%4))*coresOf(2*i)) {
			return
		}
	}
}

// Pod returns the pod with index i. Each generation is a different pod that replaces the previous one at that index.
func (f Fleet) Pod(i, generation int) *corev1.Pod {
	shape := int64((i/7 + generation) % 20)
	requests := corev1.ResourceList{
		"cpu":    *resource.NewMilliQuantity(100+100*shape, resource.DecimalSI),
		"memory": *resource.NewQuantity((1+shape%4)<<30, resource.BinarySI),
	}
	pod := &corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace:         namespaceOf(i),
			Name:              fmt.Sprintf("pod-%d-%d", i, generation),
			UID:               types.UID(fmt.Sprintf("%018d%018d", i, generation)),
			ResourceVersion:   "1",
			Labels:            map[string]string{"app": fmt.Sprint("app-", shape)},
			CreationTimestamp: metav1.NewTime(f.Started.Add(time.Duration(i%977+1000*generation) * time.Second)),
		},
		Spec: corev1.PodSpec{
			NodeName: NodeName(i / PodsPerNode),
			Containers: []corev1.Container{
				{Name: "main", Image: "example", Resources: corev1.ResourceRequirements{Requests: requests}},
			},
		},
		Status: corev1.PodStatus{Phase: corev1.PodRunning},
	}
	if i%pendingEvery == 0 {
		pod.Spec.NodeName = ""
		pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}}
	}
	if f.Constrained && i%constrainedEvery == 0 {
		constrain(pod, i)
	}
	return pod
}

// Churn yields pairs of an old pod and its replacement, for 1% of the pods, spread over the fleet. Each of 100
// consecutive rounds replaces different pods.
func (f Fleet) Churn(round int) iter.Seq2[*corev1.Pod, *corev1.Pod] {
	const every = 100
	return func(yield func(gone, added *corev1.Pod) bool) {
		for i := round * 37 % every; i < f.Pods(); i += every {
			generation := round / every
			if !yield(f.Pod(i, generation), f.Pod(i, generation+1)) {
				return
			}
		}
	}
}
