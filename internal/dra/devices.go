// Package dra models the parts of dynamic resource allocation that quotas and placement depend on: the devices of a
// node, the classes that select them, and the claims of pods.
package dra

import (
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// The labels that say what devices a node was created with, so that they are known before it publishes them.
const (
	DriverLabel = "quotamark/dra-driver"
	CountLabel  = "quotamark/dra-devices"
)

// ProductAnnotation holds the devices' product name on a template node. A label could not hold its spaces.
const ProductAnnotation = "quotamark/dra-product"

// MaxDevices is the most devices that a node's labels can declare, since they must fit in one ResourceSlice.
const MaxDevices = resourceapi.ResourceSliceMaxDevices

// The attributes that SliceOf gives each device.
const (
	typeAttribute    = "type"
	productAttribute = "productName"
)

// SliceName returns the name of the ResourceSlice for the devices that a node's labels declare. It returns "" unless
// they name a driver and a count from 1 to MaxDevices.
func SliceName(node *corev1.Node) string {
	driver := node.Labels[DriverLabel]
	if driver == "" || deviceCount(node) < 1 || deviceCount(node) > MaxDevices {
		return ""
	}
	// The name includes the UID, since the slice of an earlier Node of this name may await the garbage collector.
	return strings.TrimSuffix(fmt.Sprintf("%s-%s-%.8s", node.Name, driver, node.UID), "-")
}

func deviceCount(node *corev1.Node) int {
	count, _ := strconv.Atoi(node.Labels[CountLabel]) // what is not a number counts as none
	return count
}

// SliceOf builds the ResourceSlice for the GPUs that a node's labels declare, or returns nil if they declare none. The
// node owns the slice if it has a UID.
func SliceOf(node *corev1.Node, product string) *resourceapi.ResourceSlice {
	name := SliceName(node)
	if name == "" {
		return nil
	}
	slice := &resourceapi.ResourceSlice{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: resourceapi.ResourceSliceSpec{
			Driver:   node.Labels[DriverLabel],
			NodeName: new(node.Name),
			Pool:     resourceapi.ResourcePool{Name: node.Name, Generation: 1, ResourceSliceCount: 1},
		},
	}
	if node.UID != "" {
		slice.OwnerReferences = []metav1.OwnerReference{
			{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)},
		}
	}
	attributes := map[resourceapi.QualifiedName]resourceapi.DeviceAttribute{
		typeAttribute: {StringValue: new("gpu")}, productAttribute: {StringValue: &product},
	}
	for i := range deviceCount(node) {
		device := resourceapi.Device{Name: fmt.Sprint("gpu-", i), Attributes: attributes}
		slice.Spec.Devices = append(slice.Spec.Devices, device)
	}
	return slice
}

// ProductOf returns a device's product name and whether it is a GPU, from the attributes that SliceOf writes.
func ProductOf(device *resourceapi.Device) (product string, isGPU bool) {
	kind := device.Attributes[typeAttribute].StringValue
	name := device.Attributes[productAttribute].StringValue
	return ptr.Deref(name, ""), ptr.Deref(kind, "") == "gpu"
}

// DefaultClass returns the DeviceClass that a driver is installed with: it has the driver's name, and selects its
// devices. NVIDIA's also provides the extended resource nvidia.com/gpu.
func DefaultClass(driver string) *resourceapi.DeviceClass {
	selector := &resourceapi.CELDeviceSelector{Expression: fmt.Sprintf("device.driver == %q", driver)}
	class := &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: driver},
		Spec:       resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{{CEL: selector}}},
	}
	if driver == "gpu.nvidia.com" {
		class.Spec.ExtendedResourceName = new("nvidia.com/gpu")
	}
	return class
}
