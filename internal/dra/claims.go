package dra

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Objects is a cluster's classes, claims and slices.
type Objects struct {
	DeviceClasses []*resourceapi.DeviceClass
	Claims        []*resourceapi.ResourceClaim
	Templates     []*resourceapi.ResourceClaimTemplate
	Slices        []*resourceapi.ResourceSlice
	// AllClaims and AllSlices are set if none can be missing, as some may be from files or for want of a permission.
	AllClaims, AllSlices bool
	// Unreadable names the permission without which the classes or the claims are not known.
	Unreadable error
}

// Ref is how a pod names a claim. One that comes from a template has a name once it has been made.
type Ref struct {
	Claim, Template string
	// Implied is set for the scheduler's own claim, which it makes again if it has gone.
	Implied bool
}

// RefsOf includes the claim that the scheduler makes for a pod's extended resources.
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

// Claim is a ResourceClaim, or the one that a template will make.
type Claim struct {
	// Object is nil if it is yet to be made. Otherwise other pods may share it.
	Object *resourceapi.ResourceClaim
	Spec   *resourceapi.ResourceClaimSpec
	// ForExtendedResource is set if the scheduler has made it for what a pod's containers request.
	ForExtendedResource bool
}

// ClaimOf is the Claim of one that exists.
func ClaimOf(object *resourceapi.ResourceClaim) Claim {
	return Claim{object, &object.Spec, object.Annotations[resourceapi.ExtendedResourceClaimAnnotation] == "true"}
}

// SpecFor is that of the claim which the scheduler makes for an extended resource.
func SpecFor(class string, count int64) *resourceapi.ResourceClaimSpec {
	exactly := &resourceapi.ExactDeviceRequest{
		DeviceClassName: class, AllocationMode: resourceapi.DeviceAllocationModeExactCount, Count: count,
	}
	requests := []resourceapi.DeviceRequest{{Name: "extended", Exactly: exactly}}
	return &resourceapi.ResourceClaimSpec{Devices: resourceapi.DeviceClaim{Requests: requests}}
}

// Allocation is nil until it has its devices.
func (c Claim) Allocation() *resourceapi.AllocationResult {
	if c.Object == nil {
		return nil
	}
	return c.Object.Status.Allocation
}

// Index finds the objects. It never changes.
type Index struct {
	Objects
	Classes *Classes
	// Shared holds the slices that belong to no one node.
	Shared []*resourceapi.ResourceSlice

	claims    map[types.NamespacedName]*resourceapi.ResourceClaim
	templates map[types.NamespacedName]*resourceapi.ResourceClaimTemplate
	byNode    map[string][]*resourceapi.ResourceSlice
}

// NewIndex leaves out the slices of a pool's earlier generations. classes may be nil, or those of an
// earlier Index of the same DeviceClasses, which then need not be evaluated again.
func NewIndex(objects Objects, classes *Classes) *Index {
	if classes == nil {
		classes = NewClasses(objects.DeviceClasses)
	}
	x := &Index{
		Objects:   objects,
		Classes:   classes,
		claims:    make(map[types.NamespacedName]*resourceapi.ResourceClaim, len(objects.Claims)),
		templates: make(map[types.NamespacedName]*resourceapi.ResourceClaimTemplate, len(objects.Templates)),
		byNode:    make(map[string][]*resourceapi.ResourceSlice, len(objects.Slices)),
	}
	for _, claim := range objects.Claims {
		x.claims[types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}] = claim
	}
	for _, template := range objects.Templates {
		x.templates[types.NamespacedName{Namespace: template.Namespace, Name: template.Name}] = template
	}
	type pool struct{ driver, name string }
	newest := make(map[pool]int64, len(objects.Slices))
	for _, slice := range objects.Slices {
		key := pool{slice.Spec.Driver, slice.Spec.Pool.Name}
		newest[key] = max(newest[key], slice.Spec.Pool.Generation)
	}
	for _, slice := range objects.Slices {
		switch node := ptr.Deref(slice.Spec.NodeName, ""); {
		case slice.Spec.Pool.Generation < newest[pool{slice.Spec.Driver, slice.Spec.Pool.Name}]:
		case node == "":
			x.Shared = append(x.Shared, slice)
		default:
			x.byNode[node] = append(x.byNode[node], slice)
		}
	}
	return x
}

// SlicesOf lists those that a node has published.
func (x *Index) SlicesOf(node string) []*resourceapi.ResourceSlice { return x.byNode[node] }

// Resolve finds a pod's claims. It leaves out those that are not known. The error names one that does not exist.
func (x *Index) Resolve(namespace string, refs []Ref) (claims []Claim, err error) {
	for _, ref := range refs {
		object := x.claims[types.NamespacedName{Namespace: namespace, Name: ref.Claim}]
		template := x.templates[types.NamespacedName{Namespace: namespace, Name: ref.Template}]
		switch {
		case object != nil:
			if claim := ClaimOf(object); !slices.Contains(claims, claim) {
				claims = append(claims, claim)
			}
		case template != nil:
			claims = append(claims, Claim{Spec: &template.Spec.Spec})
		case !x.AllClaims, ref.Implied:
		case ref.Claim != "":
			err = fmt.Errorf("its ResourceClaim %s does not exist", ref.Claim)
		default:
			err = fmt.Errorf("its ResourceClaimTemplate %s does not exist", ref.Template)
		}
	}
	return claims, err
}
