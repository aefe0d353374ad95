package nodegroup

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// State is where an instance is in its life. The values are cluster-autoscaler's.
type State int

// The states of an instance.
const (
	Running  State = 1
	Creating State = 2
	Deleting State = 3
)

// Instance is one node of a group, from its grant until nothing of it is left.
type Instance struct {
	// Name is the name of the backend's object.
	Name string
	// NodeName is the name that the Node has or will have. It differs from
	// Name only for an adopted controller, whose Node is named after its pod.
	NodeName string
	State    State
	// Failure says why a Creating instance is not coming up.
	Failure *Failure
	// Ordered is when the node was asked for.
	Ordered time.Time
	// Node is nil until the node has registered.
	Node *corev1.Node
	// Expected is the Node that the instance was created to register, if the backend can tell. Its size and tenant
	// differ from the group's if the configuration has changed since.
	Expected *corev1.Node
	// Group is set on an instance that is passed to Delete, which must leave any other group's objects alone.
	Group string
}

// ProviderID is the Node's spec.providerID.
func (i Instance) ProviderID() string { return ProviderIDPrefix + i.NodeName }

// Failure is why a node does not start.
type Failure struct {
	Code, Message string
	// OutOfResources is set when the host cluster lacks room or quota.
	OutOfResources bool
}

// Class is cluster-autoscaler's number for the kind of failure.
func (f *Failure) Class() int32 {
	const outOfResources, other = 1, 99
	if f.OutOfResources {
		return outOfResources
	}
	return other
}

// Size counts the instances that are not being deleted.
func Size(instances []Instance) int {
	size := 0
	for i := range instances {
		if instances[i].State != Deleting {
			size++
		}
	}
	return size
}

// Backend makes and removes the objects behind nodes. It keeps no state that it
// cannot rebuild from them, and its methods are safe for concurrent use.
type Backend interface {
	// Start fills the backend's caches, which then run until ctx ends.
	Start(ctx context.Context) error
	// Instances lists a group's nodes from the caches. An error means that the list may be incomplete, so the group
	// must not grow.
	Instances(group string) ([]Instance, error)
	// GroupOf finds a node's group in the caches, by the Node's name.
	GroupOf(nodeName string) (string, bool)
	// Remains reports whether the caches show an instance's object or its Node.
	Remains(instance Instance) bool
	// List asks the API server which objects the groups have and are not
	// deleting. It maps each object's name to its group.
	List(ctx context.Context, groups []string) (map[string]string, error)
	// Create makes the object for one node. It is not an error if the object already exists.
	Create(ctx context.Context, group *Spec, name string) error
	// Delete removes an instance and its Node. It is not an error if they are already gone.
	Delete(ctx context.Context, instance Instance) error
	// Reconcile repairs what was changed from outside. The leader calls it often.
	Reconcile(ctx context.Context) error
}

// InstanceOf returns the instance for a Node that has no other object behind it.
func InstanceOf(node *corev1.Node) Instance {
	instance := Instance{
		Name:     node.Name,
		NodeName: node.Name,
		State:    Running,
		Ordered:  node.CreationTimestamp.Time,
		Node:     node,
	}
	if node.DeletionTimestamp != nil {
		instance.State = Deleting
	}
	return instance
}
