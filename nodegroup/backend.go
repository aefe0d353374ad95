package nodegroup

import (
	"context"
)

// Backend creates and deletes the objects behind nodes. It keeps no state that it cannot rebuild from them, and its
// methods are safe for concurrent use.
type Backend interface {
	// Start fills the backend's caches, which then run until ctx ends.
	Start(ctx context.Context) error
	// Instances lists a group's nodes from the caches. An error means that the list may be incomplete, so the group
	// must not grow.
	Instances(group string) ([]Instance, error)
	// GroupOf finds a node's group in the caches, by the Node's name.
	GroupOf(nodeName string) (string, bool)
	// Remains reports whether the caches still hold an instance's object or its Node.
	Remains(instance Instance) bool
	// List asks the API server for the groups' objects that are not being deleted, and maps each one's name to its
	// group.
	List(ctx context.Context, groups []string) (map[string]string, error)
	// Create creates the object for one node. It is not an error if the object already exists.
	Create(ctx context.Context, group *Spec, name string) error
	// Delete removes an instance and its Node. It is not an error if they are already gone.
	Delete(ctx context.Context, instance Instance) error
	// Reconcile repairs what was changed from outside. The leader calls it often.
	Reconcile(ctx context.Context) error
}
