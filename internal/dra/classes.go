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

// Resource is the name under which the devices of a class are counted. It is their quota key too.
func Resource(class string) corev1.ResourceName {
	return corev1.ResourceName(class + corev1.ResourceClaimsPerClass)
}

// IsResource reports whether a name is a Resource.
func IsResource(name corev1.ResourceName) bool {
	return strings.HasSuffix(string(name), corev1.ResourceClaimsPerClass)
}

// QuotaKey is the key under which a quota counts one of the resources that a claim is charged.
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
	// resourcesByModel remembers what one device counts as.
	resourcesByModel map[model][]corev1.ResourceName
}

// model is devices that are taken to be alike.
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

// Behind returns the class whose devices a pod gets for an extended resource, or nil. Of several, the newest wins.
func (c *Classes) Behind(name corev1.ResourceName) (found *resourceapi.DeviceClass) {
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

// resourcesOf lists what one device of a class counts as.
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

// Capacity is what the devices of some slices count as, in every class that selects them.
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

func (c *Classes) resourcesOfDevice(driver string, device *resourceapi.Device) []corev1.ResourceName {
	kind, product := device.Attributes[typeAttribute].StringValue, device.Attributes[productAttribute].StringValue
	key := model{driver, ptr.Deref(kind, ""), ptr.Deref(product, "")}
	c.mu.Lock()
	defer c.mu.Unlock()
	names, known := c.resourcesByModel[key]
	if known {
		return names
	}
	// A limit on the driver's own class holds even before that class is there.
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

// Charge is what Kubernetes' quotas charge a claim, by resource.
func (c *Classes) Charge(claim Claim) resources.Amounts {
	charge := resources.Amounts{ClaimCount: 1}
	for class, count := range devicesByClass(claim.Spec) {
		names := c.resourcesOf(class)
		// The pod's own request has been charged for the extended resource.
		if claim.ForExtendedResource {
			names = names[:1]
		}
		for _, name := range names {
			charge[name] = resources.Sum(charge[name], count)
		}
	}
	return charge
}

// devicesByClass counts a request with alternatives once in each of their classes, at the largest count.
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
