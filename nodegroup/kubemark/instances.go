package kubemark

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/internal/objects"
)

// Instances lists an instance for each of a group's one-replica controllers and, as Deleting, for each Node or pod that
// has outlived its controller. A controller with more replicas is an error, but the rest are still listed.
func (b *Backend) Instances(group string) (instances []nodegroup.Instance, err error) {
	controllers := b.controllers.Indexed(objects.ByGroup, group)
	instances = make([]nodegroup.Instance, 0, len(controllers))
	listed := make(sets.Set[string], len(controllers))
	for _, c := range controllers {
		switch {
		case c.replicas > 1:
			err = fmt.Errorf("ReplicationController %s/%s has %d replicas, and a node group needs one controller "+
				"for each node; scale it to 1 or remove its %s label",
				b.namespace, c.Name, c.replicas, nodegroup.GroupLabel)
		case c.replicas == 1:
			instance := b.instance(c)
			instances = append(instances, instance)
			listed.Insert(instance.NodeName)
		}
	}
	addOrphan := func(name string, node *corev1.Node) {
		orphan := nodegroup.Instance{Name: name, NodeName: name, State: nodegroup.Deleting, Node: node}
		instances = append(instances, orphan)
		listed.Insert(name)
	}
	for _, node := range b.nodesOf(group) {
		if !listed.Has(node.Name) && isHollow(node) {
			addOrphan(node.Name, node)
		}
	}
	// A kubelet that is still running may yet register.
	for _, pod := range b.pods.Indexed(objects.ByGroup, group) {
		if listed.Has(pod.controller) || listed.Has(pod.Name) || b.controllers.Get(pod.controller) != nil {
			continue
		}
		if !pod.finished && mayRun(&pod.ObjectMeta, b.clock.Now()) {
			addOrphan(pod.controller, nil)
		}
	}
	return instances, err
}

// nodesOf returns a group's Nodes from the cache, including those whose kubelet was deleted before they got the group's
// label.
func (b *Backend) nodesOf(group string) []*corev1.Node {
	nodes := b.nodes.Indexed(objects.ByGroup, group)
	for _, name := range b.deletedKubelets.nodeNames(group) {
		if node := b.nodes.Get(name); node != nil && node.Labels[nodegroup.GroupLabel] == "" {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// instance describes the node that a controller runs. It is Deleting while the controller is being deleted, Running
// once its Node has registered, and otherwise Creating, with any failure of the controller or its pod.
func (b *Backend) instance(c *controller) nodegroup.Instance {
	instance := nodegroup.Instance{Name: c.Name, NodeName: c.Name, Ordered: c.CreationTimestamp.Time}
	if !c.fixedNodeName {
		if pod := b.currentPod(c); pod != nil {
			instance.NodeName = pod.Name
			instance.Ordered = pod.CreationTimestamp.Time
		}
	}
	instance.Node = b.nodes.Get(instance.NodeName)
	instance.Expected = b.shapes.expected(c)
	switch {
	case c.DeletionTimestamp != nil:
		instance.State = nodegroup.Deleting
	case instance.Node != nil:
		instance.State = nodegroup.Running
	default:
		instance.State = nodegroup.Creating
		instance.Failure = c.failure
		if pod := b.currentPod(c); pod != nil && pod.failure != nil && b.clock.Now().After(pod.reportFailureAfter) {
			instance.Failure = pod.failure
		}
	}
	return instance
}

// currentPod returns the newest of a controller's pods that is neither terminating nor finished, or nil.
func (b *Backend) currentPod(c *controller) *hostPod {
	var current *hostPod
	for _, pod := range b.pods.Indexed(byController, c.Name) {
		if pod.DeletionTimestamp != nil || pod.finished {
			continue
		}
		if current == nil || current.CreationTimestamp.Before(&pod.CreationTimestamp) {
			current = pod
		}
	}
	return current
}

// GroupOf finds a node's group through its controller, or through its pod.
func (b *Backend) GroupOf(nodeName string) (string, bool) {
	c := b.controllers.Get(nodeName)
	if c == nil {
		if pod := b.pods.Get(nodeName); pod != nil {
			c = b.controllers.Get(pod.controller)
		}
	}
	if c == nil || c.replicas != 1 || b.groups[c.group] == nil {
		return "", false
	}
	return c.group, true
}

// OtherGroups lists the groups that have controllers here and that this backend
// does not serve. Their nodes are left alone, but still count against their tenant's quota.
func (b *Backend) OtherGroups() []string {
	groups := b.controllers.GetIndexer().ListIndexFuncValues(objects.ByGroup)
	return slices.DeleteFunc(groups, func(group string) bool { return b.groups[group] != nil })
}

// Remains reports whether the caches still hold an instance's controller or its Node. That includes a Node that
// registered after its controller was deleted, and so has no group label.
func (b *Backend) Remains(instance nodegroup.Instance) bool {
	if c := b.controllers.Get(instance.Name); c != nil {
		return objects.InGroup(c.group, instance)
	}
	node := b.nodes.Get(instance.NodeName)
	return node != nil && b.ownsNode(node, instance)
}

// ownsNode reports whether a Node is a hollow node of the instance's group. A Node without the group label is matched
// by its deleted kubelet's group, or by its name, since a granted node's name starts with its group's.
func (b *Backend) ownsNode(node *corev1.Node, instance nodegroup.Instance) bool {
	if !isHollow(node) {
		return false
	}
	if label := node.Labels[nodegroup.GroupLabel]; label != "" {
		return objects.InGroup(label, instance)
	}
	return objects.InGroup(b.deletedKubelets.groupOf(node.Name), instance) ||
		strings.HasPrefix(node.Name, instance.Group+"-")
}

// isHollow reports whether a Node has the provider ID that a hollow kubelet of its name registers.
func isHollow(node *corev1.Node) bool {
	return node.Spec.ProviderID == nodegroup.ProviderIDPrefix+node.Name
}
