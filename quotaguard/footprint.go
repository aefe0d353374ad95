package quotaguard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// Footprint is what a quota that owns groups is charged for one resource: its
// groups' whole nodes, and its pods on any other node.
type Footprint struct {
	Quota *Quota
	// Key is the quota's tightest key for the resource.
	Key        corev1.ResourceName
	Hard, Used resource.Quantity
}

// stray is a group whose nodes carry the label of a tenant that it does not have.
type stray struct{ group, tenant string }

// chargeNodes adds every node to the footprint of its tenant's owners.
func (c *cluster) chargeNodes() {
	c.nodes, c.strays = make(map[string]*node, len(c.Nodes)), map[stray]int{}
	for _, q := range c.quotas {
		if len(q.owns) > 0 {
			q.nodes, q.elsewhere = resources.Amounts{}, resources.Amounts{}
		}
	}
	for _, g := range c.groups {
		g.template, g.size = g.Template(g.Name), nodegroup.Size(g.Instances)
		g.nodes = make([]node, len(g.Instances))
		for i := range g.Instances {
			instance := &g.Instances[i]
			g.nodes[i] = node{group: g, instance: instance, object: instance.Node}
			c.nodes[instance.NodeName] = &g.nodes[i]
			c.chargeNode(&g.nodes[i], cmp.Or(instance.Expected, g.template))
		}
		for _, q := range g.owners {
			q.unreadable = cmp.Or(q.unreadable, g.Unreadable)
		}
	}
	for _, object := range c.Nodes {
		if c.nodes[object.Name] == nil {
			c.nodes[object.Name] = &node{object: object}
			c.chargeNode(c.nodes[object.Name], object)
		}
	}
}

// chargeNode takes what a node does not show from the Node that it is expected to be.
func (c *cluster) chargeNode(n *node, expected *corev1.Node) {
	n.owners = c.ownersOf(n, cmp.Or(n.object, expected))
	if len(n.owners) == 0 {
		return
	}
	cost := nodeCost(n.object, expected)
	for _, q := range n.owners {
		if len(q.owns) > 0 {
			q.nodes.Add(cost, 1)
		}
	}
}

// ownersOf goes by a node's own label, which outlasts any change of the configuration.
func (c *cluster) ownersOf(n *node, object *corev1.Node) []*quota {
	name, kind := object.Labels[nodegroup.TenantLabel], object.Labels[nodegroup.TenantKindLabel]
	matches := func(t nodegroup.Tenant) bool { return t.Name() == name && (kind == "" || kind == t.Kind()) }
	switch {
	case n.group != nil && (name == "" || matches(n.group.Tenant)):
		return n.group.owners
	case name == "":
		return nil
	}
	// A node of no instance may only be one that a cache is late to drop.
	label := object.Labels[nodegroup.GroupLabel]
	if g := cmp.Or(n.group, c.group(label)); label != "" && (g == nil || !matches(g.Tenant)) {
		c.strays[stray{label, name}]++
	}
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return matches(g.Tenant) }); i >= 0 {
		return c.groups[i].owners
	}
	// If an older node does not say which kind of tenant it is for, it may be either.
	var owners []*quota
	for _, t := range []nodegroup.Tenant{{Namespace: name}, {ClusterQuota: name}} {
		for _, q := range c.tenantNamed(t).owners {
			if matches(t) && !slices.Contains(owners, q) {
				owners = append(owners, q)
			}
		}
	}
	return owners
}

// nodeCost counts a node's devices even while it does not advertise them, or its
// budget would look free whenever a device plugin is down. Its "pods" is 1.
func nodeCost(object, expected *corev1.Node) resources.Amounts {
	object = cmp.Or(object, expected)
	cost := resources.From(object.Status.Allocatable)
	for name, capacity := range object.Status.Capacity {
		if isDeviceResource(name) {
			cost[name] = max(cost[name], resources.RoundUp(name, capacity))
		}
	}
	reported := len(object.Status.Allocatable) > 0 && isUp(object)
	for name, size := range expected.Status.Allocatable {
		if cost[name] == 0 && (!reported || isDeviceResource(name)) {
			cost[name] = resources.RoundUp(name, size)
		}
	}
	cost[corev1.ResourcePods] = 1
	return cost
}

func isDeviceResource(name corev1.ResourceName) bool { return !corehelper.IsNativeResource(name) }

// chargePods walks the pods that have a node once, counting by shape.
func (c *cluster) chargePods() {
	type charge struct {
		quota *quota
		shape *shape
	}
	elsewhere := map[charge]int{}
	for _, pod := range c.Pods {
		name := pod.node
		if name == "" && !pod.placement.Terminating {
			name = pod.status.NominatedNode
		}
		if name == "" {
			continue
		}
		n := c.nodes[name]
		if n != nil {
			n.pods = append(n.pods, &pod.placement)
		}
		ns := c.namespaces[pod.Namespace]
		if ns == nil || !pod.isCharged(c.Now) {
			continue
		}
		ns.bound = append(ns.bound, pod.shape)
		for _, q := range ns.quotas {
			if len(q.owns) > 0 && pod.node != "" && !q.ownsNode(n) {
				elsewhere[charge{q, pod.shape}]++
			}
		}
	}
	for charge, count := range elsewhere {
		charge.quota.elsewhere.Add(charge.shape.Requests, count)
	}
}

func (q *quota) ownsNode(n *node) bool { return n != nil && slices.Contains(n.owners, q) }

func (q *quota) footprint(name corev1.ResourceName) Footprint {
	key, used := q.bounds[name].key, q.nodes[name]+q.elsewhere[name]
	return Footprint{Quota: q.Quota, Key: key, Hard: q.Spec.Hard[key], Used: resources.Quantity(name, used)}
}
