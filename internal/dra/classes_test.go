package dra

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

const (
	nvidia = "gpu.nvidia.com"
	// implicitNvidia is the extended resource that every class has under its own name.
	implicitNvidia = "deviceclass.resource.kubernetes.io/gpu.nvidia.com"
)

func newClass(name, expression string) *resourceapi.DeviceClass {
	selector := resourceapi.DeviceSelector{CEL: &resourceapi.CELDeviceSelector{Expression: expression}}
	return &resourceapi.DeviceClass{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       resourceapi.DeviceClassSpec{Selectors: []resourceapi.DeviceSelector{selector}},
	}
}

func newNode(driver, count string) *corev1.Node {
	nodeLabels := map[string]string{DriverLabel: driver, CountLabel: count}
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node", Labels: nodeLabels}}
}

func TestSliceOf(t *testing.T) {
	for name, c := range map[string]struct {
		driver, count string
		wantDevices   int
	}{
		"two devices":      {nvidia, "2", 2},
		"a full slice":     {nvidia, "128", 128},
		"too many devices": {nvidia, "129", 0},
		"not a number":     {nvidia, "two", 0},
		"no driver":        {"", "2", 0},
	} {
		t.Run(name, func(t *testing.T) {
			node := newNode(c.driver, c.count)
			node.UID = "0123456789"
			slice := SliceOf(node, "A100")
			testcheck.Equal(t, "has a slice", c.wantDevices > 0, slice != nil)
			if slice == nil {
				return
			}
			testcheck.Equal(t, "name", "node-gpu.nvidia.com-01234567", slice.Name)
			testcheck.Equal(t, "is owned by the node", true, metav1.IsControlledBy(slice, node))
			testcheck.Equal(t, "devices", c.wantDevices, len(slice.Spec.Devices))
			product, isGPU := ProductOf(&slice.Spec.Devices[0])
			testcheck.Equal(t, "product", "A100", product)
			testcheck.Equal(t, "is a GPU", true, isGPU)
		})
	}
}

func TestCapacity(t *testing.T) {
	const attributes = `device.attributes["gpu.nvidia.com"]`
	selected := resources.Amounts{Resource(nvidia): 2, Resource("other"): 2}
	notSelected := resources.Amounts{Resource(nvidia): 2}
	for name, c := range map[string]struct {
		class *resourceapi.DeviceClass
		want  resources.Amounts
	}{
		"the driver's class adds its extended resources": {
			DefaultClass(nvidia), resources.Amounts{Resource(nvidia): 2, implicitNvidia: 2, "nvidia.com/gpu": 2},
		},
		"a class of this product":               {newClass("other", attributes+`.productName == "A100"`), selected},
		"a class of another product":            {newClass("other", attributes+`.productName == "T4"`), notSelected},
		"a missing attribute does not match":    {newClass("other", attributes+`.color == "red"`), notSelected},
		"a selector that does not compile does": {newClass("other", "device.driver =="), selected},
	} {
		classes := NewClasses([]*resourceapi.DeviceClass{c.class})
		testcheck.Equal(t, name, c.want, classes.Capacity(SliceOf(newNode(nvidia, "2"), "A100")))
	}
}

func TestCheckClass(t *testing.T) {
	testcheck.NoError(t, CheckClass(DefaultClass(nvidia)))
	err := CheckClass(newClass("bad", "device.driver =="))
	testcheck.Contains(t, "error", fmt.Sprint(err), "DeviceClass bad: spec.selectors[0].cel.expression: ")
}

func TestCharge(t *testing.T) {
	all := SpecFor("nic", 0)
	all.Devices.Requests[0].Exactly.AllocationMode = resourceapi.DeviceAllocationModeAll
	alternatives := SpecFor("nic", 1)
	alternatives.Devices.Requests = append(alternatives.Devices.Requests, resourceapi.DeviceRequest{
		FirstAvailable: []resourceapi.DeviceSubRequest{
			{DeviceClassName: "nic", Count: 4}, {DeviceClassName: "nic", Count: 2}, {DeviceClassName: "fpga", Count: 3},
		},
	})
	classes := NewClasses([]*resourceapi.DeviceClass{DefaultClass(nvidia)})
	for name, c := range map[string]struct {
		claim Claim
		want  resources.Amounts
	}{
		"a class with an extended resource": {
			Claim{Spec: SpecFor(nvidia, 2)},
			resources.Amounts{ClaimCount: 1, Resource(nvidia): 2, implicitNvidia: 2, "nvidia.com/gpu": 2},
		},
		"the scheduler's claim does not charge the extended resource again": {
			Claim{Spec: SpecFor(nvidia, 2), ForExtendedResource: true},
			resources.Amounts{ClaimCount: 1, Resource(nvidia): 2},
		},
		"no count means one": {Claim{Spec: SpecFor("nic", 0)}, resources.Amounts{ClaimCount: 1, Resource("nic"): 1}},
		"all devices":        {Claim{Spec: all}, resources.Amounts{ClaimCount: 1, Resource("nic"): 32}},
		"alternatives count at their largest": {
			Claim{Spec: alternatives}, resources.Amounts{ClaimCount: 1, Resource("nic"): 5, Resource("fpga"): 3},
		},
	} {
		testcheck.Equal(t, name, c.want, classes.Charge(c.claim))
	}
}

func TestTheClassOfAnExtendedResource(t *testing.T) {
	newer := DefaultClass(nvidia)
	newer.Name = "newer"
	newer.CreationTimestamp = metav1.Unix(1000, 0)
	classes := NewClasses([]*resourceapi.DeviceClass{DefaultClass(nvidia), newer})
	for name, c := range map[string]struct {
		resource corev1.ResourceName
		want     string
	}{
		"the newest class wins":              {"nvidia.com/gpu", "newer"},
		"an implicit name has its own class": {implicitNvidia, nvidia},
		"no class provides it":               {"amd.com/gpu", ""},
	} {
		var got string
		if class := classes.ForExtendedResource(c.resource); class != nil {
			got = class.Name
		}
		testcheck.Equal(t, name, c.want, got)
	}
}

func TestQuotaKey(t *testing.T) {
	for name, want := range map[corev1.ResourceName]corev1.ResourceName{
		ClaimCount:       "count/resourceclaims.resource.k8s.io",
		Resource("nic"):  "nic.deviceclass.resource.k8s.io/devices",
		"nvidia.com/gpu": "requests.nvidia.com/gpu",
	} {
		testcheck.Equal(t, string(name), want, QuotaKey(name))
	}
}
