package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/quotamark/quotamark/internal/dra"
)

// Objects is a snapshot of the cluster objects that affect placement. This package never changes them.
type Objects struct {
	// Nodes holds every node that exists or is starting, since each is a topology domain.
	Nodes []*Node
	// Templates holds the template of every node group that the caller will ask about.
	Templates  []*Node
	Namespaces []*corev1.Namespace

	Claims         []*corev1.PersistentVolumeClaim
	Volumes        []*corev1.PersistentVolume
	StorageClasses []*storagev1.StorageClass
	// MissingClaimsAreBound makes a PersistentVolumeClaim that is not in Claims count as bound to a volume that any
	// node can use. It suits manifests, which often leave claims out. Otherwise such a claim blocks its pod.
	MissingClaimsAreBound bool
	// Devices indexes the objects of dynamic resource allocation. If it is nil, resource claims are ignored.
	Devices *dra.Index
}

// Cluster combines Objects with one list of pending pods, and caches what all Simulations of them share.
type Cluster struct {
	objects Objects
	// Pending holds the pods to place, in the order in which NewCluster was given them.
	Pending []*PendingPod

	// resourceNames names the resource at each index of a vector. The first is always the pod count.
	resourceNames []corev1.ResourceName
	// shapeCount counts the pending pods' shapes, and plainShapes those that a plain pod has.
	shapeCount, plainShapes int
	// rules holds the distinct node rules of the pending pods.
	rules []*nodeRules
	// templateClasses caches the equivalence class of each template, and templateClassesByKey numbers the classes.
	templateClasses      map[*Node]TemplateClass
	templateClassesByKey map[string]TemplateClass
	// removals caches the results of without.
	removals []removal
	// cachedPods counts the pods in all the lists that were offered to a cache, for reserveCache.
	cachedPods int

	// constraints holds the state for running the filter plugins. It is nil if every pending pod is plain.
	constraints *constraints
	// devices holds the state for allocating devices. It is nil if no pending pod needs one.
	devices *devices
}

// PendingPod is a pod to place, with what one Cluster has worked out about it.
type PendingPod struct {
	*Pod
	// Index is the pod's position in Cluster.Pending.
	Index int

	shape *shape
	// constrained is set if the pod is not plain.
	constrained bool
	// class is the pod's equivalence class. It is nil if the pod is plain and no other pod's rules select it.
	class *class
	// volumeState caches the result of volumesOf.
	volumeState *volumeState
}

// IsPlain reports whether requests, node selector, node affinity and tolerations alone decide where the pod can run.
func (p *PendingPod) IsPlain() bool { return !p.constrained }

// Tolerates reports whether the pod may run on a node with the taint. PreferNoSchedule never prevents that.
func (p *PendingPod) Tolerates(taint corev1.Taint) bool {
	return p.shape.rules.untolerated(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{taint}}}) == nil
}

// shape is a Spec's requests and node rules, in the form in which one Cluster checks them fastest.
type shape struct {
	// id numbers the Cluster's shapes from 0.
	id       int
	requests vector
	rules    *nodeRules
}

// NewCluster prepares the pending pods for placement: it groups those that are alike, and finds out which are plain.
func NewCluster(objects Objects, pending []*Pod) *Cluster {
	c := &Cluster{
		objects:              objects,
		templateClasses:      map[*Node]TemplateClass{},
		templateClassesByKey: map[string]TemplateClass{},
	}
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

// hasOwnConstraints reports whether a pod's own spec or devices keep it from being plain. A pod without either is still
// not plain if another pod's anti-affinity selects it.
func (c *Cluster) hasOwnConstraints(pod *Pod) bool {
	return pod.HasConstraints() || c.devices.needsOf(pod) != nil
}
