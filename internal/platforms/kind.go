package platforms

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind describes a kind of custom resource, and how the API server serves it.
type Kind struct {
	Group, Name, Plural string
	// Versions lists the API versions that can be read, the preferred one first.
	Versions   []string
	Namespaced bool
}

// Resource returns the kind's resource at its preferred version.
func (k Kind) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Versions[0], Resource: k.Plural}
}

// GroupVersionKind returns the kind at its preferred version.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return k.Resource().GroupVersion().WithKind(k.Name)
}

// Is reports whether an object is of this kind, in a version that is read.
func (k Kind) Is(kind schema.GroupVersionKind) bool {
	return kind.Kind == k.Name && kind.Group == k.Group && slices.Contains(k.Versions, kind.Version)
}

// DefinitionName returns the name of the kind's CRD, which is also that of its resource in RBAC messages.
func (k Kind) DefinitionName() string { return k.Resource().GroupResource().String() }

// New returns an empty object of the kind.
func (k Kind) New() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(k.GroupVersionKind())
	return object
}

// NewList returns an empty list of the kind.
func (k Kind) NewList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(k.Resource().GroupVersion().WithKind(k.Name + "List"))
	return list
}
