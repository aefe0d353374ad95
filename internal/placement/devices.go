package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/quotamark/quotamark/internal/dra"
)

// devices holds what the pending pods need from dynamic resource allocation, and the allocator that serves them.
type devices struct {
	*dra.Index
	// classByResource maps each requested extended resource that some node provides as devices to its DeviceClass.
	classByResource map[corev1.ResourceName]*resourceapi.DeviceClass
	// users counts the pods that refer to each unallocated claim.
	users map[*resourceapi.ResourceClaim]int
	// holders maps each unallocated claim to the node of the first bound pod that refers to it, if there is one.
	holders map[*resourceapi.ResourceClaim]*Node

	// needsByPod caches the result of needsOf, and needsByKey interns it, so that equal needs are one pointer.
	needsByPod map[*Pod]*deviceNeeds
	needsByKey map[string]*deviceNeeds
	allocator  *allocator
}

// deviceNeeds is what a pod's resource claims and extended resources require of a node. Equal needs share one value.
type deviceNeeds struct {
	// own holds the unallocated claims that only this pod uses, and shared those that other pods use too.
	own    []*resourceapi.ResourceClaimSpec
	shared []*resourceapi.ResourceClaim
	// allocated holds the node selectors of the pod's claims that are already allocated.
	allocated []*corev1.NodeSelector
	// extended holds the extended resources that take devices on a node which does not have them as allocatable.
	extended map[corev1.ResourceName]int64
	// failure says why the pod can run on no node, such as that a claim does not exist. It is usually empty.
	failure string
}

// newDevices prepares device allocation for a cluster's pending pods. It returns nil if none of them needs a device, or
// if the claims and classes are not known.
func newDevices(c *Cluster) *devices {
	index := c.objects.Devices
	if index == nil || index.Unreadable != nil {
		return nil
	}
	d := &devices{
		Index:           index,
		classByResource: map[corev1.ResourceName]*resourceapi.DeviceClass{},
		users:           map[*resourceapi.ResourceClaim]int{},
		holders:         map[*resourceapi.ResourceClaim]*Node{},
		needsByPod:      map[*Pod]*deviceNeeds{},
		needsByKey:      map[string]*deviceNeeds{},
	}
	for _, name := range c.resourceNames {
		class := d.Classes.ForExtendedResource(name)
		offers := func(n *Node) bool { return d.deviceCount(n, name, class) > 0 }
		if class != nil && slices.ContainsFunc(slices.Concat(c.objects.Templates, c.objects.Nodes), offers) {
			d.classByResource[name] = class
		}
	}
	hasClaims := func(pod *PendingPod) bool { return len(pod.Claims) > 0 }
	if len(d.classByResource) == 0 && !slices.ContainsFunc(c.Pending, hasClaims) {
		return nil
	}
	for _, pod := range c.Pending {
		d.countUser(pod.Pod, nil)
	}
	for _, node := range c.objects.Nodes {
		for _, pod := range node.Pods.All() {
			d.countUser(pod, node)
		}
	}
	d.allocator = newAllocator(index)
	return d
}

// countUser records a pod as a user of its unallocated claims. node is nil for a pending pod.
func (d *devices) countUser(pod *Pod, node *Node) {
	claims, _ := d.Resolve(pod.Namespace, pod.Claims) // needsOf reports the error
	for _, claim := range claims {
		if claim.Object != nil && claim.Allocation() == nil {
			d.users[claim.Object]++
			d.holders[claim.Object] = cmp.Or(d.holders[claim.Object], node)
		}
	}
}

// deviceCount returns how many devices of a class a node provides for an extended resource. That is 0 if class is nil,
// or if the node has the resource as allocatable, as it does with a device plugin.
func (d *devices) deviceCount(node *Node, name corev1.ResourceName, class *resourceapi.DeviceClass) int64 {
	if class == nil || len(node.Slices) == 0 || node.allocatable.Get(name) > 0 {
		return 0
	}
	return d.Classes.Capacity(node.Slices...)[dra.Resource(class.Name)]
}

// needsOf returns a pod's interned device needs. It returns nil if the pod needs no device, or if d is nil.
func (d *devices) needsOf(pod *Pod) *deviceNeeds {
	if d == nil || len(pod.Claims)+len(d.classByResource) == 0 {
		return nil
	}
	needs, known := d.needsByPod[pod]
	if known {
		return needs
	}
	needs = d.readNeeds(pod)
	if needs != nil {
		key := needs.key()
		needs = cmp.Or(d.needsByKey[key], needs)
		d.needsByKey[key] = needs
	}
	d.needsByPod[pod] = needs
	return needs
}

// readNeeds resolves a pod's claims, and sorts them into allocated, shared and own. It returns nil if the pod needs no
// device.
func (d *devices) readNeeds(pod *Pod) *deviceNeeds {
	claims, err := d.Resolve(pod.Namespace, pod.Claims)
	if err != nil {
		return &deviceNeeds{failure: err.Error()}
	}
	needs := &deviceNeeds{extended: map[corev1.ResourceName]int64{}}
	for _, claim := range claims {
		switch allocation := claim.Allocation(); {
		case allocation != nil && allocation.NodeSelector != nil:
			needs.allocated = append(needs.allocated, allocation.NodeSelector)
		case allocation != nil:
			// Every node can reach the allocated devices.
		case d.users[claim.Object] > 1:
			needs.shared = append(needs.shared, claim.Object)
		default:
			needs.own = append(needs.own, claim.Spec)
		}
	}
	// Once the scheduler has created a claim for the extended resources, that claim stands for them.
	hasItsClaim := slices.ContainsFunc(claims, func(claim dra.Claim) bool { return claim.ForExtendedResource })
	for name := range d.classByResource {
		if count := pod.Spec.Requests[name]; count > 0 && !hasItsClaim {
			needs.extended[name] = count
		}
	}
	if len(claims)+len(needs.extended) == 0 {
		return nil
	}
	return needs
}

// key returns a string that is equal for equal needs.
func (n *deviceNeeds) key() string {
	parts := []string{n.failure, fmt.Sprint(n.extended)}
	for _, spec := range n.own {
		parts = append(parts, marshalKey(spec))
	}
	for _, claim := range n.shared {
		parts = append(parts, claim.Namespace+"/"+claim.Name)
	}
	for _, selector := range n.allocated {
		parts = append(parts, marshalKey(selector))
	}
	return strings.Join(parts, "\x00")
}

// signature returns a string that is equal for templates whose devices can serve the same claims. If shared slices or
// allocated claims select nodes, any label may matter, so each template gets a signature of its own.
func (d *devices) signature(template *Node) (signature string) {
	if d == nil {
		return ""
	}
	readsLabels := func(needs *deviceNeeds) bool { return len(needs.allocated) > 0 }
	if len(d.Shared) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(d.needsByKey)), readsLabels) {
		return template.Object.Name
	}
	for _, slice := range template.Slices {
		signature += marshalKey(&resourceapi.ResourceSliceSpec{Driver: slice.Spec.Driver, Devices: slice.Spec.Devices})
	}
	for _, name := range slices.Sorted(maps.Keys(d.classByResource)) {
		signature += fmt.Sprint(template.allocatable.Get(name) > 0)
	}
	return signature
}

// These are the rejections of filterDevices. Users see their messages.
var (
	statusNoDevices        = fwk.NewStatus(fwk.Unschedulable, "has no devices for all of its resource claims")
	statusClaimUnreachable = fwk.NewStatus(fwk.Unschedulable, "cannot reach the devices of its resource claim")
)

// filterDevices rejects a node on which the pod's resource claims cannot be allocated.
func (s *Simulation) filterDevices(pod *PendingPod, node *nodeState) *fwk.Status {
	if pod.class.devices == nil {
		return nil
	}
	_, status := s.allocate(pod.class.devices, node)
	return status
}

// allocate returns the state of a node's devices after serving the needs, or why they cannot be served. It does not
// commit the allocation; assumeDevices does.
func (s *Simulation) allocate(needs *deviceNeeds, node *nodeState) (*freeDevices, *fwk.Status) {
	if needs.failure != "" {
		return nil, fwk.NewStatus(fwk.Unschedulable, needs.failure)
	}
	for _, selector := range needs.allocated {
		if matches, _ := schedulinghelper.MatchNodeSelectorTerms(node.namedObject(), selector); !matches {
			return nil, statusClaimUnreachable
		}
	}
	d := s.cluster.devices
	if node.devices == nil {
		node.devices = d.freeOn(node.Node)
	}
	free := d.allocateOwn(node.devices, needs, node.Node)
	for _, claim := range needs.shared {
		switch s.holderOf(claim) {
		case node.Node:
			// The claim already has its devices on this node.
		case nil:
			free = d.allocator.allocateShared(free, claim)
		default:
			return nil, statusClaimUnreachable
		}
	}
	if free == nil {
		return nil, statusNoDevices
	}
	return free, nil
}

// allocateOwn allocates the claims and extended resources that a pod does not share, and caches the result. It returns
// nil if they do not fit.
func (d *devices) allocateOwn(free *freeDevices, needs *deviceNeeds, node *Node) *freeDevices {
	if next, known := free.after[needs]; known {
		return next
	}
	specs := slices.Clip(needs.own)
	for _, name := range slices.Sorted(maps.Keys(needs.extended)) {
		if node.allocatable.Get(name) == 0 {
			specs = append(specs, dra.SpecFor(d.classByResource[name].Name, needs.extended[name]))
		}
	}
	free.after[needs] = d.allocator.allocate(free, specs...)
	return free.after[needs]
}

// freeOn returns the state of a node's devices before any pending pod is placed. It also allocates the claims of the
// node's own pods that have no allocation yet, and skips those that do not fit.
func (d *devices) freeOn(node *Node) *freeDevices {
	free := d.allocator.unclaimed(cmp.Or(node.template, node))
	seen := map[*resourceapi.ResourceClaim]bool{}
	for _, pod := range node.Pods.All() {
		needs := d.needsOf(pod)
		if needs == nil {
			continue
		}
		free = cmp.Or(d.allocateOwn(free, needs, node), free)
		for _, claim := range needs.shared {
			if !seen[claim] {
				free = cmp.Or(d.allocator.allocateShared(free, claim), free)
				seen[claim] = true
			}
		}
	}
	return free
}

// holderOf returns the node on which a shared claim is allocated in this simulation, or nil if there is none yet.
func (s *Simulation) holderOf(claim *resourceapi.ResourceClaim) *Node {
	for at := s; at != nil; at = at.parent {
		if node := at.holders[claim]; node != nil {
			return node
		}
	}
	return s.cluster.devices.holders[claim]
}

// assumeDevices commits a placed pod's allocation, and ties its shared claims to the node.
func (s *Simulation) assumeDevices(needs *deviceNeeds, node *nodeState) {
	if free, _ := s.allocate(needs, node); free != nil {
		node.devices = free
	}
	for _, claim := range needs.shared {
		if s.holders == nil {
			s.holders = map[*resourceapi.ResourceClaim]*Node{}
		}
		s.holders[claim] = node.Node
	}
}
