// Package dra is what the rules and placement need of dynamic resource allocation: a node's
// devices, the classes that select them, and the claims of pods.
package dra

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/ptr"
)

// The labels that say what devices a node was made with, so that they are known before it publishes them.
const (
	DriverLabel = "quotamark/dra-driver"
	CountLabel  = "quotamark/dra-devices"
)

// ProductAnnotation holds the devices' product name on a template. A label could not hold its spaces.
const ProductAnnotation = "quotamark/dra-product"

// MaxDevices is how many one ResourceSlice holds.
const MaxDevices = resourceapi.ResourceSliceMaxDevices

// The attributes of each device.
const (
	typeAttribute    = "type"
	productAttribute = "productName"
)

// SliceName names the ResourceSlice that a node's labels stand for. It is empty if they stand for none.
func SliceName(node *corev1.Node) string {
	driver := node.Labels[DriverLabel]
	if driver == "" || countOn(node) < 1 || countOn(node) > MaxDevices {
		return ""
	}
	// The slice of an earlier Node of this name may still await the garbage collector.
	return strings.TrimSuffix(fmt.Sprintf("%s-%s-%.8s", node.Name, driver, node.UID), "-")
}

func countOn(node *corev1.Node) int {
	count, _ := strconv.Atoi(node.Labels[CountLabel]) // what is not a number counts as none
	return count
}

// SliceOf returns that slice, or nil. It is owned by the node.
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
	for i := range countOn(node) {
		device := resourceapi.Device{Name: fmt.Sprint("gpu-", i), Attributes: attributes}
		slice.Spec.Devices = append(slice.Spec.Devices, device)
	}
	return slice
}

// ProductOf reads a device as SliceOf writes it.
func ProductOf(device *resourceapi.Device) (product string, isGPU bool) {
	kind, name := device.Attributes[typeAttribute].StringValue, device.Attributes[productAttribute].StringValue
	return ptr.Deref(name, ""), ptr.Deref(kind, "") == "gpu"
}

// DefaultClass is the DeviceClass that a driver comes with: it has the driver's name, and selects its devices.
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

// CEL holds the compiled selectors. It is safe for concurrent use.
var CEL = sync.OnceValue(func() *cel.Cache { return cel.NewCache(1000, cel.Features{}) })

// CheckClass fails for a selector that does not compile.
func CheckClass(class *resourceapi.DeviceClass) error {
	for i, selector := range class.Spec.Selectors {
		if selector.CEL == nil {
			continue
		}
		if err := CEL().GetOrCompile(selector.CEL.Expression).Error; err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return fmt.Errorf("DeviceClass %s: spec.selectors[%d].cel.expression: %s", class.Name, i, cause)
		}
	}
	return nil
}

// selects takes a selector that does not compile as matching, so that its limits still hold. One that
// fails on a device, as on a missing attribute, gets no device from the scheduler either.
func selects(class *resourceapi.DeviceClass, driver string, device *resourceapi.Device) bool {
	input := cel.Device{Driver: driver, Attributes: device.Attributes, Capacity: device.Capacity}
	return !slices.ContainsFunc(class.Spec.Selectors, func(selector resourceapi.DeviceSelector) bool {
		if selector.CEL == nil {
			return false
		}
		compiled := CEL().GetOrCompile(selector.CEL.Expression)
		if compiled.Error != nil {
			return false
		}
		matches, _, err := compiled.DeviceMatches(context.Background(), input)
		return err != nil || !matches
	})
}
