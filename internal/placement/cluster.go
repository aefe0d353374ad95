package placement

import (
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
)

// Objects is a cluster at one moment. Placement never changes them.
type Objects struct {
	// Nodes holds every node that exists or is starting, since each is a topology domain.
	Nodes []*Node
	// Templates holds every template that will be asked about.
	Templates  []*Node
	Namespaces []*corev1.Namespace

	Claims         []*corev1.PersistentVolumeClaim
	Volumes        []*corev1.PersistentVolume
	StorageClasses []*storagev1.StorageClass
	// MissingClaimsAreBound is for files, which may leave claims out.
	MissingClaimsAreBound bool
	// Devices may be nil. A resource claim then constrains nothing.
	Devices *dra.Index
}

// Cluster is Objects, prepared for placing one list of pods.
type Cluster struct {
	objects Objects
	// Pending is in the order in which the pods were given.
	Pending []*PendingPod

	// resourceNames says what each place of a vector counts.
	resourceNames []corev1.ResourceName
	// shapeCount counts the pending pods' shapes, and plainShapes those that a plain pod has.
	shapeCount, plainShapes int
	// rules holds the different node rules of the pending pods.
	rules []*nodeRules
	// kinds and kindsByKey are filled by KindOf.
	kinds      map[*Node]Kind
	kindsByKey map[string]Kind
	removals   []removal
	kept       int

	// constraints is nil if every pending pod is plain.
	constraints *constraints
	// devices is nil if none of them needs one.
	devices *devices
}

// PendingPod is a pod that is to be placed.
type PendingPod struct {
	*Pod
	// Index is its place in Cluster.Pending.
	Index int

	shape       *shape
	constrained bool
	// class is nil for a plain pod that no other pod's rules concern.
	class *class
	// volumeState is filled when it is first needed.
	volumeState *volumeState
}

// IsPlain reports whether resources, selectors and taints are all that decide where it can run.
func (p *PendingPod) IsPlain() bool { return !p.constrained }

// Tolerates reports whether a taint lets it on.
func (p *PendingPod) Tolerates(taint corev1.Taint) bool {
	return p.shape.rules.untolerated(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}) == nil
}

// shape is a pending pod's Spec within one Cluster.
type shape struct {
	id       int
	requests vector
	rules    *nodeRules
}

// vector holds an amount of each resource that a pending pod asks for. Maps are
// too slow for 10,000 pods in 200 groups.
type vector []int64

// lacks returns the place of the first resource that is short, or -1.
func (v vector) lacks(requests vector) int {
	for i, amount := range requests {
		if amount > 0 && amount > v[i] {
			return i
		}
	}
	return -1
}

func (v vector) subtract(requests vector) {
	for i, amount := range requests {
		v[i] = max(v[i]-amount, -resources.Max)
	}
}

// NewCluster prepares for placing the pending pods.
func NewCluster(objects Objects, pending []*Pod) *Cluster {
	c := &Cluster{objects: objects, kinds: map[*Node]Kind{}, kindsByKey: map[string]Kind{}}
	c.Pending = make([]*PendingPod, len(pending))
	shapes := map[*Spec]*shape{}
	rules := map[string]*nodeRules{}
	var names []corev1.ResourceName
	pods := make([]PendingPod, len(pending))
	for i, pod := range pending {
		s := shapes[pod.Spec]
		if s == nil {
			if rules[pod.Spec.nodeRulesKey] == nil {
				rules[pod.Spec.nodeRulesKey] = newNodeRules(pod.Spec.Pod)
				c.rules = append(c.rules, rules[pod.Spec.nodeRulesKey])
			}
			s = &shape{id: len(shapes), rules: rules[pod.Spec.nodeRulesKey]}
			shapes[pod.Spec] = s
			for name := range pod.Spec.Requests {
				names = append(names, name)
			}
		}
		pods[i] = PendingPod{Pod: pod, Index: i, shape: s}
		c.Pending[i] = &pods[i]
	}
	slices.Sort(names)
	c.resourceNames = append([]corev1.ResourceName{corev1.ResourcePods}, slices.Compact(names)...)
	c.shapeCount = len(shapes)
	for spec, s := range shapes {
		s.requests = c.vectorOf(1, spec.Requests)
	}
	c.devices = newDevices(c)
	c.constraints = newConstraints(c)
	hasPlainPod := make([]bool, c.shapeCount)
	for _, pod := range c.Pending {
		if pod.IsPlain() && !hasPlainPod[pod.shape.id] {
			hasPlainPod[pod.shape.id] = true
			c.plainShapes++
		}
	}
	return c
}

// constrains reports whether a pod's own needs keep it from being plain.
func (c *Cluster) constrains(pod *Pod) bool {
	return pod.HasConstraints() || c.devices.needsOf(pod) != nil
}

func (c *Cluster) vectorOf(pods int, requests resources.Amounts) vector {
	v := make(vector, len(c.resourceNames))
	for i, name := range c.resourceNames {
		v[i] = requests[name]
	}
	v[0] = int64(pods)
	return v
}

// freeOn is what a node's own pods leave of it.
func (c *Cluster) freeOn(node *Node) vector {
	free := make(vector, len(c.resourceNames))
	requests := node.Pods.Requests()
	for i, name := range c.resourceNames {
		free[i] = node.allocatable.Get(name) - requests.Get(name)
		if c.devices != nil {
			free[i] += c.devices.offered(node, name, c.devices.behind[name])
		}
	}
	free[0] -= int64(len(node.Pods.All()))
	return free
}

// Kind is equal for templates whose new nodes take the same pending pods in the same way.
type Kind int

// KindOf lets groups with the same node share their work.
func (c *Cluster) KindOf(template *Node) Kind {
	if kind, known := c.kinds[template]; known {
		return kind
	}
	key := fmt.Append(nil, c.freeOn(template))
	for _, rules := range c.rules {
		key = strconv.AppendBool(key, rules.admit(template.Object))
	}
	if c.constraints != nil {
		key = append(key, c.constraints.signatures[template]...)
	}
	kind, known := c.kindsByKey[string(key)]
	if !known {
		kind = Kind(len(c.kindsByKey))
		c.kindsByKey[string(key)] = kind
	}
	c.kinds[template] = kind
	return kind
}

// removal is a list of pods, less some of them.
type removal struct{ from, removed, left []*PendingPod }

// without returns pods less some. The nodes of one group after another tend
// to take the same first few, so it keeps its answers.
func (c *Cluster) without(pods, removed []*PendingPod) []*PendingPod {
	if len(removed) == 0 {
		return pods
	}
	for _, last := range c.removals {
		if slices.Equal(last.removed, removed) && slices.Equal(last.from, pods) {
			return last.left
		}
	}
	isRemoved := make([]bool, len(c.Pending))
	for _, pod := range removed {
		isRemoved[pod.Index] = true
	}
	left := slices.DeleteFunc(slices.Clone(pods), func(pod *PendingPod) bool { return isRemoved[pod.Index] })
	if c.mayKeep(pods) {
		c.removals = append(c.removals, removal{pods, removed, slices.Clip(left)})
	}
	return slices.Clip(left)
}

// maxKept bounds the pods in all the lists that are kept to share work. Past it, only the sharing is lost.
const maxKept = 2_000_000

func (c *Cluster) mayKeep(pods []*PendingPod) bool {
	c.kept += len(pods)
	return c.kept <= maxKept
}
