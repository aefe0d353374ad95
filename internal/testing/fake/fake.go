// Package fake is a cluster in memory, for tests of the gate and of the code that uses it.
// Its caches can be made to lag, and any of its operations to fail.
package fake

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/internal/ledger"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// Operation is something that Fail can break.
type Operation string

// The operations.
const (
	ReadLedger  Operation = "read the ledger"
	WriteLedger Operation = "write the ledger"
	ReadQuotas  Operation = "read the quotas"
	WatchPods   Operation = "watch the pods"
	ListNodes   Operation = "list the nodes"
	CreateNode  Operation = "create a node"
	DeleteNode  Operation = "delete a node"
	PatchPod    Operation = "patch a pod"
)

// Cluster is safe for concurrent use.
type Cluster struct {
	Clock *clocktesting.FakeClock

	reader quotaguard.PodReader
	state  quotaguard.State

	mu   sync.Mutex
	live objects
	// cached is nil unless the caches lag.
	cached   *objects
	pods     map[string]*corev1.Pod
	ledger   *corev1.ConfigMap
	failures map[Operation]error
}

// objects is the part of a Cluster whose caches can lag.
type objects struct {
	// cores is each namespace's quota.
	cores map[string]int64
	nodes map[string]*corev1.Node
}

// New returns an empty Cluster.
func New() *Cluster {
	return &Cluster{
		Clock:    clocktesting.NewFakeClock(time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)),
		live:     objects{map[string]int64{}, map[string]*corev1.Node{}},
		pods:     map[string]*corev1.Pod{},
		failures: map[Operation]error{},
	}
}

// Access is the Cluster as a gate takes it.
func (c *Cluster) Access() *access.Cluster {
	return &access.Cluster{
		Clock:   c.Clock,
		Ledger:  ledger.Store{ConfigMaps: configMaps{c}},
		Quotas:  quotaReader{c},
		Cache:   cache{c},
		Nodes:   nodeReader{c},
		Patcher: patcher{c},
	}
}

// lock is for defer c.lock()().
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

// Fail makes an operation fail from now on. A nil error makes it work again.
func (c *Cluster) Fail(operation Operation, err error) {
	defer c.lock()()
	c.failures[operation] = err
}

// Lag stops the caches of quotas and Nodes where they are, or lets them catch up.
func (c *Cluster) Lag(lag bool) {
	defer c.lock()()
	c.cached = nil
	if lag {
		c.cached = &objects{maps.Clone(c.live.cores), maps.Clone(c.live.nodes)}
	}
}

func (c *Cluster) cache() *objects { return cmp.Or(c.cached, &c.live) }

// SetQuota makes a namespace, with a quota on its CPU requests.
func (c *Cluster) SetQuota(namespace string, cores int64) {
	defer c.lock()()
	c.live.cores[namespace] = cores
}

// Group returns the spec of a group whose nodes have 4 cores. With no namespace it is shared.
func Group(name, namespace string) *nodegroup.Spec {
	return &nodegroup.Spec{
		Name:      name,
		MaxSize:   100,
		Backend:   BackendName,
		Tenant:    nodegroup.Tenant{Namespace: namespace},
		Resources: Cores(4),
	}
}

// Cores is a list of that one resource.
func Cores(count int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(count, resource.DecimalSI)}
}

// PendingPod returns a pod that the scheduler has found no node for.
func PendingPod(namespace, name string, cores int64) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(namespace + "/" + name)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: Cores(cores)}},
		}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable},
		}},
	}
}

// SetPod adds or replaces a pod that has not finished.
func (c *Cluster) SetPod(pod *corev1.Pod) {
	defer c.lock()()
	c.setPod(pod)
}

func (c *Cluster) setPod(pod *corev1.Pod) {
	read, _ := c.reader.Read(pod)
	c.pods[read.String()] = pod
	c.state.UpdatePod(read)
}

// Pod returns a copy of the pod named NAMESPACE/NAME.
func (c *Cluster) Pod(name string) *corev1.Pod {
	defer c.lock()()
	return c.pods[name].DeepCopy()
}

// SetNode adds or replaces a Node.
func (c *Cluster) SetNode(node *corev1.Node) {
	defer c.lock()()
	c.live.nodes[node.Name] = node
}

// Nodes lists the Nodes by name, whatever the caches show.
func (c *Cluster) Nodes() []*corev1.Node {
	defer c.lock()()
	return c.live.sortedNodes()
}

func (o *objects) sortedNodes() []*corev1.Node {
	byName := func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(o.nodes), byName)
}
