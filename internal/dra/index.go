package dra

import (
	"fmt"
	"slices"

	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// Objects holds a cluster's objects of dynamic resource allocation.
type Objects struct {
	DeviceClasses []*resourceapi.DeviceClass
	Claims        []*resourceapi.ResourceClaim
	Templates     []*resourceapi.ResourceClaimTemplate
	Slices        []*resourceapi.ResourceSlice
	// AllClaims and AllSlices are set if the claims and templates, or the slices, are known to be complete. They may
	// not be if they were read from files, or if a permission is missing.
	AllClaims, AllSlices bool
	// Unreadable names the permission without which the classes or the claims are not known.
	Unreadable error
}

// Index finds claims and templates by name, and slices by node. It does not change after NewIndex.
type Index struct {
	Objects
	Classes *Classes
	// Shared holds the slices that belong to no one node.
	Shared []*resourceapi.ResourceSlice

	claims    map[types.NamespacedName]*resourceapi.ResourceClaim
	templates map[types.NamespacedName]*resourceapi.ResourceClaimTemplate
	byNode    map[string][]*resourceapi.ResourceSlice
}

// NewIndex indexes the objects, and ignores the slices of a pool's earlier generations. To reuse evaluated selectors,
// pass the Classes of an earlier Index of the same DeviceClasses. Otherwise pass nil.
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
		if slice.Spec.Pool.Generation < newest[pool{slice.Spec.Driver, slice.Spec.Pool.Name}] {
			continue
		}
		if node := ptr.Deref(slice.Spec.NodeName, ""); node == "" {
			x.Shared = append(x.Shared, slice)
		} else {
			x.byNode[node] = append(x.byNode[node], slice)
		}
	}
	return x
}

// SlicesOf lists the current ResourceSlices of a node.
func (x *Index) SlicesOf(node string) []*resourceapi.ResourceSlice { return x.byNode[node] }

// Resolve returns the claims that a pod's references stand for, and skips those that it cannot find. If AllClaims is
// set, it also returns an error that names the last missing claim or template.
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
			// The claim may exist without being listed, or the scheduler will create it again.
		case ref.Claim != "":
			err = fmt.Errorf("its ResourceClaim %s does not exist", ref.Claim)
		default:
			err = fmt.Errorf("its ResourceClaimTemplate %s does not exist", ref.Template)
		}
	}
	return claims, err
}
