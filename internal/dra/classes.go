package dra

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/resources"
)

// ClaimCount is the quota key that counts ResourceClaims.
const ClaimCount corev1.ResourceName = "count/resourceclaims.resource.k8s.io"

// Resource returns the name under which the devices of a class are counted. It is their ResourceQuota key too.
func Resource(class string) corev1.ResourceName {
	return corev1.ResourceName(class + corev1.ResourceClaimsPerClass)
}

// IsResource reports whether a name counts the devices of a class, as the result of Resource does.
func IsResource(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
}

// QuotaKey returns the ResourceQuota key for a resource that a claim is charged. An extended resource gets the prefix
// "requests.", and the other names are keys already.
func QuotaKey(name corev1.ResourceName) corev1.ResourceName {
	if name == ClaimCount || IsResource(name) {
		return name
	}
	return corev1.DefaultResourceRequestsPrefix + name
}

// Classes turns devices into amounts of resources. It is safe for concurrent use.
type Classes struct {
	all    []*resourceapi.DeviceClass
	byName map[string]*resourceapi.DeviceClass

	mu sync.Mutex
	// resourcesByModel caches the results of resourcesOfDevice. It is guarded by mu.
	resourcesByModel map[model][]corev1.ResourceName
}

// model identifies devices that are assumed to be alike, so that the selectors are evaluated on only one of them.
type model struct{ driver, kind, product string }

// NewClasses indexes a cluster's classes.
func NewClasses(classes []*resourceapi.DeviceClass) *Classes {
	c := &Classes{
		all:              classes,
		byName:           map[string]*resourceapi.DeviceClass{},
		resourcesByModel: map[model][]corev1.ResourceName{},
	}
	for _, class := range classes {
		c.byName[class.Name] = class
	}
	return c
}

// List implements the allocator's DeviceClassLister.
func (c *Classes) List() ([]*resourceapi.DeviceClass, error) { return c.all, nil }

// Get implements the allocator's DeviceClassLister.
func (c *Classes) Get(name string) (*resourceapi.DeviceClass, error) {
	if class := c.byName[name]; class != nil {
		return class, nil
	}
	return nil, fmt.Errorf("DeviceClass %s does not exist", name)
}

// ForExtendedResource returns the class that provides an extended resource, or nil if none does. Of several, the newest
// wins.
func (c *Classes) ForExtendedResource(name corev1.ResourceName) (found *resourceapi.DeviceClass) {
	if class, implicit := strings.CutPrefix(string(name), resourceapi.ResourceDeviceClassPrefix); implicit {
		return c.byName[class]
	}
	for _, class := range c.all {
		if ptr.Deref(class.Spec.ExtendedResourceName, "") == string(name) &&
			(found == nil || found.CreationTimestamp.Before(&class.CreationTimestamp)) {
			found = class
		}
	}
	return found
}

// resourcesOf lists the resources that one device of a class is counted under: the class's Resource and, if the class
// has an extendedResourceName, its extended resources.
func (c *Classes) resourcesOf(class string) []corev1.ResourceName {
	names := []corev1.ResourceName{Resource(class)}
	if known := c.byName[class]; known != nil && known.Spec.ExtendedResourceName != nil {
		names = append(names, ExtendedResourcesOf(known)...)
	}
	return names
}

// ExtendedResourcesOf lists the names under which a container can request a class's devices.
func ExtendedResourcesOf(class *resourceapi.DeviceClass) []corev1.ResourceName {
	names := []corev1.ResourceName{corev1.ResourceName(resourceapi.ResourceDeviceClassPrefix + class.Name)}
	if name := class.Spec.ExtendedResourceName; name != nil {
		names = append(names, corev1.ResourceName(*name))
	}
	return names
}

// Capacity counts the devices of some slices, each under the resources of every class that selects it.
func (c *Classes) Capacity(published ...*resourceapi.ResourceSlice) resources.Amounts {
	capacity := resources.Amounts{}
	for _, slice := range published {
		for i := range slice.Spec.Devices {
			for _, name := range c.resourcesOfDevice(slice.Spec.Driver, &slice.Spec.Devices[i]) {
				capacity[name]++
			}
		}
	}
	return capacity
}

// resourcesOfDevice returns the sorted resources that a device is counted under, cached by its model.
func (c *Classes) resourcesOfDevice(driver string, device *resourceapi.Device) []corev1.ResourceName {
	kind := device.Attributes[typeAttribute].StringValue
	product := device.Attributes[productAttribute].StringValue
	key := model{driver, ptr.Deref(kind, ""), ptr.Deref(product, "")}
	c.mu.Lock()
	defer c.mu.Unlock()
	names, known := c.resourcesByModel[key]
	if known {
		return names
	}
	// Count the device under the class named after its driver even if that class does not exist yet, so that a quota
	// on it holds.
	if c.byName[driver] == nil {
		names = append(names, Resource(driver))
	}
	for _, class := range c.all {
		if selects(class, driver, device) {
			names = append(names, c.resourcesOf(class.Name)...)
		}
	}
	slices.Sort(names)
	c.resourcesByModel[key] = slices.Compact(names)
	return c.resourcesByModel[key]
}

// Charge returns what a ResourceQuota charges for a claim: the claim itself, and its devices by resource.
func (c *Classes) Charge(claim Claim) resources.Amounts {
	charge := resources.Amounts{ClaimCount: 1}
	for class, count := range devicesByClass(claim.Spec) {
		names := c.resourcesOf(class)
		// The pod's own request has been charged for the extended resource.
		if claim.ForExtendedResource {
			names = []corev1.ResourceName{Resource(class)}
		}
		for _, name := range names {
			charge[name] = resources.Sum(charge[name], count)
		}
	}
	return charge
}

// devicesByClass returns the most devices of each class that a claim can get. A request with alternatives counts once
// in each of their classes, at the largest count. A request for all devices counts as the most that a claim can hold.
func devicesByClass(spec *resourceapi.ResourceClaimSpec) map[string]int64 {
	countOf := func(mode resourceapi.DeviceAllocationMode, count int64) int64 {
		if mode == resourceapi.DeviceAllocationModeAll {
			return resourceapi.AllocationResultsMaxSize
		}
		return min(max(count, 1), resources.Max)
	}
	devices := map[string]int64{}
	for _, request := range spec.Devices.Requests {
		largest := map[string]int64{}
		if exactly := request.Exactly; exactly != nil {
			largest[exactly.DeviceClassName] = countOf(exactly.AllocationMode, exactly.Count)
		}
		for _, option := range request.FirstAvailable {
			class := option.DeviceClassName
			largest[class] = max(largest[class], countOf(option.AllocationMode, option.Count))
		}
		for class, count := range largest {
			devices[class] = resources.Sum(devices[class], count)
		}
	}
	return devices
}
