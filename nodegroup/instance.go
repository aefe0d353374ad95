package nodegroup

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// State is an instance's lifecycle state. The values are those of cluster-autoscaler's InstanceState.
type State int

// The states of an instance.
const (
	Running  State = 1
	Creating State = 2
	Deleting State = 3
)

// Instance is one node of a group, from its grant until all of its objects are deleted.
type Instance struct {
	// Name is the name of the backend's object.
	Name string
	// NodeName is the name that the Node has or will have. It differs from
	// Name only for an adopted controller, whose Node is named after its pod.
	NodeName string
	State    State
	// Failure says why a Creating instance is not coming up.
	Failure *Failure
	// Ordered is when the node was requested.
	Ordered time.Time
	// Node is the registered Node, or nil until it has registered.
	Node *corev1.Node
	// Expected is the Node that the instance was created to register, if the backend can tell. Its size and tenant
	// differ from the group's if the configuration has changed since.
	Expected *corev1.Node
	// Group names the group of an instance that is passed to Delete or Remains, which must ignore the objects of any
	// other group.
	Group string
}

// ProviderID returns the Node's spec.providerID.
func (i Instance) ProviderID() string { return ProviderIDPrefix + i.NodeName }

// Failure describes why a node does not start.
type Failure struct {
	Code, Message string
	// OutOfResources is set when the host cluster lacks capacity or quota.
	OutOfResources bool
}

// Class returns the failure's InstanceErrorClass, as cluster-autoscaler numbers them.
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
