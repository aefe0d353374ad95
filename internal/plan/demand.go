package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	resourcedefaults "k8s.io/kubernetes/pkg/apis/resource/v1"

	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/platforms/provisioning"
	"github.com/quotamark/quotamark/nodegroup"
)

// demandHandler handles resource claims and slices, and the requests for room that are not pods.
func (w *world) demandHandler(kind schema.GroupVersionKind) handler {
	devices, requests := &w.snapshot.Devices, &w.snapshot.Requests
	switch name := kind.GroupVersion().String() + " " + kind.Kind; {
	case name == "resource.k8s.io/v1 ResourceClaim":
		return typed(func(claim *resourceapi.ResourceClaim) {
			resourcedefaults.SetObjectDefaults_ResourceClaim(claim)
			devices.Claims = append(devices.Claims, claim)
		})
	case name == "resource.k8s.io/v1 ResourceClaimTemplate":
		return typed(func(template *resourceapi.ResourceClaimTemplate) {
			resourcedefaults.SetObjectDefaults_ResourceClaimTemplate(template)
			devices.Templates = append(devices.Templates, template)
		})
	case name == "resource.k8s.io/v1 ResourceSlice":
		return typed(func(slice *resourceapi.ResourceSlice) { devices.Slices = append(devices.Slices, slice) })
	case name == "v1 PodTemplate":
		return typed(func(template *corev1.PodTemplate) { requests.Templates = append(requests.Templates, template) })
	case provisioning.RequestKind.Is(kind):
		return typed(func(request *provisioning.Request) {
			request.SetGroupVersionKind(kind)
			requests.Requests = append(requests.Requests, request)
		})
	case provisioning.BufferKind.Is(kind):
		return typed(func(buffer *provisioning.Buffer) {
			buffer.SetGroupVersionKind(kind)
			requests.Buffers = append(requests.Buffers, buffer)
		})
	}
	return nil
}

// addDriverClasses adds the DeviceClass that each group's driver comes with, unless the files have it.
func (w *world) addDriverClasses(specs []*nodegroup.Spec) {
	devices := &w.snapshot.Devices
	for _, spec := range specs {
		isItsClass := func(class *resourceapi.DeviceClass) bool { return class.Name == spec.Devices.Driver }
		if spec.Devices.Driver != "" && !slices.ContainsFunc(devices.DeviceClasses, isItsClass) {
			devices.DeviceClasses = append(devices.DeviceClasses, dra.DefaultClass(spec.Devices.Driver))
		}
	}
}

// checkRequestFlags warns of the requests that cluster-autoscaler would not act on.
func (w *world) checkRequestFlags() {
	options, _ := caoptions.Parse(w.config.AutoscalerFlags) // the configuration has been validated
	const format = "autoscalerFlags lacks --%s, so no %s counts as demand"
	if len(w.snapshot.Requests.Requests) > 0 && !options.ProvisioningRequests {
		w.warnf(format, "enable-provisioning-requests", provisioning.RequestKind.Name)
	}
	if len(w.snapshot.Requests.Buffers) > 0 && !options.CapacityBuffers {
		w.warnf(format, "capacity-buffer-pod-injection-enabled", provisioning.BufferKind.Name)
	}
}
