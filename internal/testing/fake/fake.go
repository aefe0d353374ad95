// Package fake is an in-memory cluster, for tests of the gate and of the code that uses it. A test can make its caches
// lag with Lag, and its operations fail with Fail.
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

// Operation names a kind of request that Fail can make fail.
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

// Cluster holds quotas, pods, Nodes and the ledger in memory. It is safe for concurrent use.
type Cluster struct {
	// Clock is the cluster's clock. It moves only when a test steps it.
	Clock *clocktesting.FakeClock

	reader quotaguard.PodReader
	state  quotaguard.State

	// mu guards the fields below.
	mu sync.Mutex
	// live is the state that the API server would return.
	live objects
	// cached is the state at which Lag froze the caches, or nil if they are up to date.
	cached   *objects
	pods     map[string]*corev1.Pod
	ledger   *corev1.ConfigMap
	failures map[Operation]error
}

// objects is the part of a Cluster whose caches can lag.
type objects struct {
	// cores maps each namespace to its quota on CPU requests.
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

// Access returns the interfaces through which a gate uses the cluster.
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

// lock locks c.mu, and returns the function that unlocks it. Use it as defer c.lock()().
func (c *Cluster) lock() (unlock func()) {
	c.mu.Lock()
	return c.mu.Unlock
}

// Fail makes an operation fail from now on. A nil error makes it work again.
func (c *Cluster) Fail(operation Operation, err error) {
	defer c.lock()()
	c.failures[operation] = err
}

// Lag freezes the cached quotas and Nodes in their current state if lag is true, and lets them catch up if it is false.
// Uncached reads always see the live state.
func (c *Cluster) Lag(lag bool) {
	defer c.lock()()
	c.cached = nil
	if lag {
		c.cached = &objects{maps.Clone(c.live.cores), maps.Clone(c.live.nodes)}
	}
}

// cache returns the state that the caches show. The caller must hold the lock.
func (c *Cluster) cache() *objects { return cmp.Or(c.cached, &c.live) }

// SetQuota sets a namespace's quota on CPU requests, and creates the namespace if needed.
func (c *Cluster) SetQuota(namespace string, cores int64) {
	defer c.lock()()
	c.live.cores[namespace] = cores
}

// Group returns the spec of a group whose nodes have 4 cores. It is dedicated to the namespace, or is shared if that is
// empty.
func Group(name, namespace string) *nodegroup.Spec {
	return &nodegroup.Spec{
		Name:      name,
		MaxSize:   100,
		Backend:   BackendName,
		Tenant:    nodegroup.Tenant{Namespace: namespace},
		Resources: Cores(4),
	}
}

// Cores returns a resource list with only the given number of CPU cores.
func Cores(count int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(count, resource.DecimalSI)}
}

// PendingPod returns a pod that requests some cores, and that the scheduler has marked Unschedulable.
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

// setPod stores a pod and updates the guard's state. The caller must hold the lock.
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

// DeleteNode removes a Node.
func (c *Cluster) DeleteNode(name string) {
	defer c.lock()()
	delete(c.live.nodes, name)
}

// Nodes returns the live Nodes sorted by name, even while the caches lag.
func (c *Cluster) Nodes() []*corev1.Node {
	defer c.lock()()
	return c.live.sortedNodes()
}

func (o *objects) sortedNodes() []*corev1.Node {
	byName := func(a, b *corev1.Node) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(o.nodes), byName)
}
