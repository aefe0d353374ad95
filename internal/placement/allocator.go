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

// searchLimit bounds one allocation, which backtracks and can take very long to fail.
const searchLimit = time.Second

// allocator is kube-scheduler's own, with its answers remembered.
type allocator struct {
	*dra.Index
	features structured.Features
	// allocated holds the devices that claims have been given, by pool.
	allocated map[structured.DeviceID][]structured.DeviceID
	byNode    map[*Node]*freeDevices
}

// freeDevices is a node's devices, less those that are taken. Copies of a template
// share one, and so its successors, until they are given different pods.
type freeDevices struct {
	node   *corev1.Node
	slices []*resourceapi.ResourceSlice
	taken  sets.Set[structured.DeviceID]
	// after and afterShared hold what is left after one more pod or shared claim. That is nil if it does not fit.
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

func devicesOf(allocation *resourceapi.AllocationResult) (devices []structured.DeviceID) {
	for _, result := range ptr.Deref(allocation, resourceapi.AllocationResult{}).Devices.Results {
		if !ptr.Deref(result.AdminAccess, false) {
			devices = append(devices, structured.MakeDeviceID(result.Driver, result.Pool, result.Device))
		}
	}
	return devices
}

// unclaimed is the devices that a node can reach, and that no claim has been given.
func (a *allocator) unclaimed(node *Node) *freeDevices {
	if known := a.byNode[node]; known != nil {
		return known
	}
	free := newFreeDevices(node.Object, slices.Concat(node.Slices, a.Shared))
	for i, slice := range free.slices {
		// A template may have the slices of its example. Its own would be new, and named after it.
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

// take is allocate for a shared claim. free may be nil.
func (a *allocator) take(free *freeDevices, claim *resourceapi.ResourceClaim) *freeDevices {
	if free == nil {
		return nil
	}
	if _, known := free.afterShared[claim]; !known {
		free.afterShared[claim] = a.allocate(free, &claim.Spec)
	}
	return free.afterShared[claim]
}

// allocate returns nil if the claims cannot all have their devices.
func (a *allocator) allocate(free *freeDevices, specs ...*resourceapi.ResourceClaimSpec) *freeDevices {
	if len(specs) == 0 {
		return free
	}
	if !hasEnough(free, specs) {
		return nil
	}
	claims := make([]*resourceapi.ResourceClaim, len(specs))
	for i, spec := range specs {
		claims[i] = &resourceapi.ResourceClaim{Spec: *spec}
	}
	ctx, cancel := context.WithTimeout(background, searchLimit)
	defer cancel()
	state := structured.AllocatedState{AllocatedDevices: free.taken}
	scheduler, err := structured.NewAllocator(ctx, a.features, state, a.Classes, free.slices, dra.CEL())
	if err != nil {
		return nil
	}
	// The scheduler places no pod whose claims give an error either.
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

// hasEnough spares the search, which tries every order of the devices before it finds them too few.
func hasEnough(free *freeDevices, specs []*resourceapi.ResourceClaimSpec) bool {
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
