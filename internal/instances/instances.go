// Package instances reads an instance off a Node, where no other object stands behind it.
package instances

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// Of returns the instance that is only this Node.
func Of(node *corev1.Node) nodegroup.Instance {
	instance := nodegroup.Instance{
		Name:     node.Name,
		NodeName: node.Name,
		State:    nodegroup.Running,
		Ordered:  node.CreationTimestamp.Time,
		Node:     node,
	}
	if node.DeletionTimestamp != nil {
		instance.State = nodegroup.Deleting
	}
	return instance
}
