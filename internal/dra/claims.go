package dra

import (
	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// Ref is a pod's reference to a ResourceClaim, in the pod's namespace.
type Ref struct {
	// Claim and Template name the ResourceClaim and the ResourceClaimTemplate. A reference to a template has a Claim
	// too once the claim has been created.
	Claim, Template string
	// Implied is set for the claim that the scheduler creates for extended resources, and creates again if it is
	// deleted.
	Implied bool
}

// RefsOf lists a pod's references to claims, including the one that the scheduler has created for its extended
// resources.
func RefsOf(pod *corev1.Pod) (refs []Ref) {
	for _, claim := range pod.Spec.ResourceClaims {
		ref := Ref{
			Claim: ptr.Deref(claim.ResourceClaimName, ""), Template: ptr.Deref(claim.ResourceClaimTemplateName, ""),
		}
		for _, status := range pod.Status.ResourceClaimStatuses {
			if status.Name == claim.Name {
				ref.Claim = ptr.Deref(status.ResourceClaimName, ref.Claim)
			}
		}
		refs = append(refs, ref)
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		refs = append(refs, Ref{Claim: status.ResourceClaimName, Implied: true})
	}
	return refs
}

// Claim is a ResourceClaim that exists, or one that will be created from a template.
type Claim struct {
	// Object is the ResourceClaim, which other pods may share. It is nil if the claim is yet to be created.
	Object *resourceapi.ResourceClaim
	Spec   *resourceapi.ResourceClaimSpec
	// ForExtendedResource is set if the scheduler has created the claim for what a pod's containers request.
	ForExtendedResource bool
}

// ClaimOf returns the Claim for a ResourceClaim that exists.
func ClaimOf(object *resourceapi.ResourceClaim) Claim {
	return Claim{object, &object.Spec, object.Annotations[resourceapi.ExtendedResourceClaimAnnotation] == "true"}
}

// SpecFor returns the spec of the claim that the scheduler creates when a pod requests count of an extended resource
// which a class provides.
func SpecFor(class string, count int64) *resourceapi.ResourceClaimSpec {
	exactly := &resourceapi.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: count,
	}
	requests := []resourceapi.DeviceRequest{{Name: "extended", Exactly: exactly}}
	return &resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: requests}}
}

// Allocation returns the devices that are allocated to the claim, or nil if there are none yet.
func (c Claim) Allocation() *resourceapi.AllocationResult {
	if c.Object == nil {
		return nil
	}
	return c.Object.Status.Allocation
}
