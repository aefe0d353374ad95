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

// devices knows what the pending pods need of dynamic resource allocation.
type devices struct {
	*dra.Index
	// behind holds the class of each extended resource that some node offers as devices.
	behind map[corev1.ResourceName]*resourceapi.DeviceClass
	// users counts the pods that name each claim, and holders has the node of one of them.
	users   map[*resourceapi.ResourceClaim]int
	holders map[*resourceapi.ResourceClaim]*Node

	needsByPod map[*Pod]*deviceNeeds
	needsByKey map[string]*deviceNeeds
	allocator  *allocator
}

// deviceNeeds is the same for all pods whose claims ask for the same.
type deviceNeeds struct {
	// own holds the claims that a pod needs for itself, and shared those that it has in common with other pods.
	own    []*resourceapi.ResourceClaimSpec
	shared []*resourceapi.ResourceClaim
	// allocated holds the selectors of the nodes that can reach the devices which it has been given.
	allocated []*corev1.NodeSelector
	// extended is what it needs devices for, on a node that does not have the resource itself.
	extended map[corev1.ResourceName]int64
	// failure keeps it off every node.
	failure string
}

// newDevices returns nil if no pending pod needs a device, or if it is not known which.
func newDevices(c *Cluster) *devices {
	index := c.objects.Devices
	if index == nil || index.Unreadable != nil {
		return nil
	}
	d := &devices{
		Index:      index,
		behind:     map[corev1.ResourceName]*resourceapi.DeviceClass{},
		users:      map[*resourceapi.ResourceClaim]int{},
		holders:    map[*resourceapi.ResourceClaim]*Node{},
		needsByPod: map[*Pod]*deviceNeeds{},
		needsByKey: map[string]*deviceNeeds{},
	}
	for _, name := range c.resourceNames {
		class := d.Classes.Behind(name)
		offers := func(n *Node) bool { return d.offered(n, name, class) > 0 }
		if class != nil && slices.ContainsFunc(slices.Concat(c.objects.Templates, c.objects.Nodes), offers) {
			d.behind[name] = class
		}
	}
	hasClaims := func(pod *PendingPod) bool { return len(pod.Claims) > 0 }
	if len(d.behind) == 0 && !slices.ContainsFunc(c.Pending, hasClaims) {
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

func (d *devices) countUser(pod *Pod, node *Node) {
	claims, _ := d.Resolve(pod.Namespace, pod.Claims) // needsOf reports the error
	for _, claim := range claims {
		if claim.Object != nil && claim.Allocation() == nil {
			d.users[claim.Object]++
			d.holders[claim.Object] = cmp.Or(d.holders[claim.Object], node)
		}
	}
}

// offered is how many devices a node has in place of an extended resource.
func (d *devices) offered(node *Node, name corev1.ResourceName, class *resourceapi.DeviceClass) int64 {
	if class == nil || len(node.Slices) == 0 || node.allocatable.Get(name) > 0 {
		return 0
	}
	return d.Classes.Capacity(node.Slices...)[dra.Resource(class.Name)]
}

// needsOf returns nil for a pod that needs no device.
func (d *devices) needsOf(pod *Pod) *deviceNeeds {
	if d == nil || len(pod.Claims)+len(d.behind) == 0 {
		return nil
	}
	needs, known := d.needsByPod[pod]
	if known {
		return needs
	}
	if needs = d.readNeeds(pod); needs != nil {
		key := needs.key()
		needs = cmp.Or(d.needsByKey[key], needs)
		d.needsByKey[key] = needs
	}
	d.needsByPod[pod] = needs
	return needs
}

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
		case d.users[claim.Object] > 1:
			needs.shared = append(needs.shared, claim.Object)
		default:
			needs.own = append(needs.own, claim.Spec)
		}
	}
	hasItsClaim := slices.ContainsFunc(claims, func(claim dra.Claim) bool { return claim.ForExtendedResource })
	for name := range d.behind {
		if count := pod.Spec.Requests[name]; count > 0 && !hasItsClaim {
			needs.extended[name] = count
		}
	}
	if len(claims)+len(needs.extended) == 0 {
		return nil
	}
	return needs
}

func (n *deviceNeeds) key() string {
	parts := []string{n.failure, fmt.Sprint(n.extended)}
	for _, spec := range n.own {
		parts = append(parts, keyOf(spec))
	}
	for _, claim := range n.shared {
		parts = append(parts, claim.Namespace+"/"+claim.Name)
	}
	for _, selector := range n.allocated {
		parts = append(parts, keyOf(selector))
	}
	return strings.Join(parts, "\x00")
}

// signature is equal for templates whose devices serve the same claims.
func (d *devices) signature(template *Node) (signature string) {
	if d == nil {
		return ""
	}
	readsLabels := func(needs *deviceNeeds) bool { return len(needs.allocated) > 0 }
	if len(d.Shared) > 0 || slices.ContainsFunc(slices.Collect(maps.Values(d.needsByKey)), readsLabels) {
		return template.Object.Name
	}
	for _, slice := range template.Slices {
		signature += keyOf(&resourceapi.ResourceSliceSpec{Driver: slice.Spec.Driver, Devices: slice.Spec.Devices})
	}
	for _, name := range slices.Sorted(maps.Keys(d.behind)) {
		signature += fmt.Sprint(template.allocatable.Get(name) > 0)
	}
	return signature
}

var (
	noDevices    = fwk.NewStatus(fwk.Unschedulable, "has no devices for all of its resource claims")
	claimIsTaken = fwk.NewStatus(fwk.Unschedulable, "cannot reach the devices of its resource claim")
)

func (s *Simulation) filterDevices(pod *PendingPod, node *nodeState) *fwk.Status {
	if pod.class.devices == nil {
		return nil
	}
	_, status := s.allocate(pod.class.devices, node)
	return status
}

// allocate returns the devices that a node would have left.
func (s *Simulation) allocate(needs *deviceNeeds, node *nodeState) (*freeDevices, *fwk.Status) {
	if needs.failure != "" {
		return nil, fwk.NewStatus(fwk.Unschedulable, needs.failure)
	}
	for _, selector := range needs.allocated {
		if matches, _ := schedulinghelper.MatchNodeSelectorTerms(node.named(), selector); !matches {
			return nil, claimIsTaken
		}
	}
	d := s.cluster.devices
	if node.devices == nil {
		node.devices = d.freeOn(node.Node)
	}
	free := d.withOwn(node.devices, needs, node.Node)
	for _, claim := range needs.shared {
		switch s.holderOf(claim) {
		case node.Node:
		case nil:
			free = d.allocator.take(free, claim)
		default:
			return nil, claimIsTaken
		}
	}
	if free == nil {
		return nil, noDevices
	}
	return free, nil
}

// withOwn returns nil if there are too few devices for the claims that a pod does not share.
func (d *devices) withOwn(free *freeDevices, needs *deviceNeeds, node *Node) *freeDevices {
	if next, known := free.after[needs]; known {
		return next
	}
	specs := slices.Clip(needs.own)
	for _, name := range slices.Sorted(maps.Keys(needs.extended)) {
		if node.allocatable.Get(name) == 0 {
			specs = append(specs, dra.SpecFor(d.behind[name].Name, needs.extended[name]))
		}
	}
	free.after[needs] = d.allocator.allocate(free, specs...)
	return free.after[needs]
}

// freeOn also takes the devices of the node's own pods, if their claims do not say which they have.
func (d *devices) freeOn(node *Node) *freeDevices {
	free := d.allocator.unclaimed(cmp.Or(node.template, node))
	seen := map[*resourceapi.ResourceClaim]bool{}
	for _, pod := range node.Pods.All() {
		needs := d.needsOf(pod)
		if needs == nil {
			continue
		}
		free = cmp.Or(d.withOwn(free, needs, node), free)
		for _, claim := range needs.shared {
			if !seen[claim] {
				free, seen[claim] = cmp.Or(d.allocator.take(free, claim), free), true
			}
		}
	}
	return free
}

// holderOf is the node whose devices a shared claim has, or nil.
func (s *Simulation) holderOf(claim *resourceapi.ResourceClaim) *Node {
	for at := s; at != nil; at = at.parent {
		if node := at.holders[claim]; node != nil {
			return node
		}
	}
	return s.cluster.devices.holders[claim]
}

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
