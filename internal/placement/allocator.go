package placement

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/feature"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/dra"
)

// allocationTimeout bounds one call of the allocator, which backtracks and can take very long to fail.
const allocationTimeout = time.Second

// allocator wraps kube-scheduler's structured device allocator, and caches its answers.
type allocator struct {
	*dra.Index
	features structured.Features
	// allocated holds the devices that are already allocated to claims, by pool. A key has no device name.
	allocated map[structured.DeviceID][]structured.DeviceID
	// byNode caches the result of unclaimed.
	byNode map[*Node]*freeDevices
}

// freeDevices records which of a node's devices are taken. An allocation does not change that, but returns a successor,
// which is cached. Copies of a template therefore share these values until they are given different pods.
type freeDevices struct {
	node   *corev1.Node
	slices []*resourceapi.ResourceSlice
	taken  sets.Set[structured.DeviceID]
	// after and afterShared cache the state after allocating one more pod's own claims, or one more shared claim. A nil
	// value means that the allocation failed.
	after       map[*deviceNeeds]*freeDevices
	afterShared map[*resourceapi.ResourceClaim]*freeDevices
}

func newFreeDevices(node *corev1.Node, published []*resourceapi.ResourceSlice) *freeDevices {
	return &freeDevices{
		node:        node,
		slices:      published,
		taken:       sets.New[structured.DeviceID](),
		after:       map[*deviceNeeds]*freeDevices{},
		afterShared: map[*resourceapi.ResourceClaim]*freeDevices{},
	}
}

// newAllocator returns an allocator that treats the devices of all allocated claims in the index as taken.
func newAllocator(index *dra.Index) *allocator {
	gates := feature.NewSchedulerFeaturesFromGates(utilfeature.DefaultFeatureGate)
	a := &allocator{
		Index:     index,
		features:  dynamicresources.AllocatorFeatures(gates),
		allocated: map[structured.DeviceID][]structured.DeviceID{},
		byNode:    map[*Node]*freeDevices{},
	}
	// Only whole devices are counted.
	a.features.ConsumableCapacity = false
	for _, claim := range index.Claims {
		for _, device := range devicesOf(claim.Status.Allocation) {
			pool := structured.DeviceID{Driver: device.Driver, Pool: device.Pool}
			a.allocated[pool] = append(a.allocated[pool], device)
		}
	}
	return a
}

// devicesOf lists the devices that an allocation takes. Admin access takes none, and neither does a nil allocation.
func devicesOf(allocation *resourceapi.AllocationResult) (devices []structured.DeviceID) {
	for _, result := range ptr.Deref(allocation, resourceapi.AllocationResult{}).Devices.Results {
		if !ptr.Deref(result.AdminAccess, false) {
			devices = append(devices, structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return devices
}

// unclaimed returns the devices that a node can reach, with those of allocated claims marked as taken.
func (a *allocator) unclaimed(node *Node) *freeDevices {
	if known := a.byNode[node]; known != nil {
		return known
	}
	free := newFreeDevices(node.Object, slices.Concat(node.Slices, a.Shared))
	for i, slice := range free.slices {
		// A template may carry its node sample's slices. A new node would publish its own, with all devices free.
		if owner := slice.Spec.NodeName; owner != nil && *owner != node.Object.Name {
			free.slices[i] = new(*slice)
			free.slices[i].Spec.NodeName = &node.Object.Name
			continue
		}
		pool := structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, "")
		free.taken.Insert(a.allocated[structured.DeviceID{Driver: pool.Driver, Pool: pool.Pool}]...)
	}
	a.byNode[node] = free
	return free
}

// allocateShared allocates a claim that several pods share, and caches the result. It returns nil if the claim does not
// fit, or if free is nil because an earlier allocation failed.
func (a *allocator) allocateShared(free *freeDevices, claim *resourceapi.ResourceClaim) *freeDevices {
	if free == nil {
		return nil
	}
	if _, known := free.afterShared[claim]; !known {
		free.afterShared[claim] = a.allocate(free, &claim.Spec)
	}
	return free.afterShared[claim]
}

// allocate returns the state after allocating devices to all the claims. It returns nil if they do not all fit, or if
// the search fails or times out.
func (a *allocator) allocate(free *freeDevices, specs ...*resourceapi.ResourceClaimSpec) *freeDevices {
	if len(specs) == 0 {
		return free
	}
	if !hasEnoughDevices(free, specs) {
		return nil
	}
	claims := make([]*resourceapi.ResourceClaim, len(specs))
	for i, spec := range specs {
		claims[i] = &resourceapi.ResourceClaim{Spec: *spec}
	}
	ctx, cancel := context.WithTimeout(background, allocationTimeout)
	defer cancel()
	state := structured.AllocatedState{AllocatedDevices: free.taken}
	scheduler, err := structured.NewAllocator(ctx, a.features, state, a.Classes, free.slices, dra.CEL())
	if err != nil {
		return nil
	}
	// An error counts as not fitting, since the scheduler would not place the pod either.
	results, err := scheduler.Allocate(ctx, free.node, claims)
	if err != nil || len(results) < len(claims) {
		return nil
	}
	left := newFreeDevices(free.node, free.slices)
	left.taken = free.taken.Clone()
	for i := range results {
		left.taken.Insert(devicesOf(&results[i])...)
	}
	return left
}

// hasEnoughDevices reports whether at least as many devices are free as the claims request, whatever their class. This
// avoids a search that would try every order of the devices before finding that there are too few.
func hasEnoughDevices(free *freeDevices, specs []*resourceapi.ResourceClaimSpec) bool {
	left := -int64(len(free.taken))
	for _, slice := range free.slices {
		left += int64(len(slice.Spec.Devices))
	}
	for _, spec := range specs {
		for _, request := range spec.Devices.Requests {
			if exactly := request.Exactly; exactly != nil && !ptr.Deref(exactly.AdminAccess, false) {
				left -= min(max(exactly.Count, 1), resourceapi.AllocationResultsMaxSize+1)
			}
		}
	}
	return left >= 0
}
