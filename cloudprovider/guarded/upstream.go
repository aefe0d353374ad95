package guarded

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// Upstream is what the Guard reads of a provider.
type Upstream interface {
	// Groups lists the groups that the provider has now.
	Groups(context.Context) ([]Group, error)
}

// Group is one group of an Upstream. It is used only until the next call of Groups.
type Group interface {
	ID() string
	// Bounds returns the provider's own minimum and maximum size.
	Bounds(context.Context) (minSize, maxSize int)
	TargetSize(context.Context) (int, error)
	Instances(context.Context) ([]Instance, error)
	// Template describes a new node. Its Node is nil if the provider has no template.
	Template(context.Context) (Template, error)
	// IsZeroOrMax reports whether the group has cluster-autoscaler's option ZeroOrMaxNodeScaling. That the
	// provider has no options is no error.
	IsZeroOrMax(context.Context) (bool, error)
}

// Instance is a machine of a group, or the provider's placeholder for one.
type Instance struct {
	// ProviderID is the spec.providerID of its Node.
	ProviderID string
	// State is 0 if the provider does not tell.
	State nodegroup.State
	// Failure says why it does not start, or is empty.
	Failure string
}

// Template is a new node of a group, with the devices that it will publish.
type Template struct {
	Node   *corev1.Node
	Slices []*resourceapi.ResourceSlice
}
