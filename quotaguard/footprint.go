package quotaguard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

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

// chargeNodes adds every instance to the footprint of its group's owners.
func (c *cluster) chargeNodes() {
	c.nodes = map[string]*node{}
	for _, q := range c.quotas {
		if len(q.owns) > 0 {
			q.nodes, q.elsewhere = amounts{}, amounts{}
		}
	}
	for _, g := range c.groups {
		g.template, g.size = g.Template(g.Name), nodegroup.Size(g.Instances)
		for i := range g.Instances {
			c.nodes[g.Instances[i].NodeName] = &node{group: g}
		}
		if len(g.owners) > 0 {
			held := g.held()
			for _, q := range g.owners {
				q.nodes.add(held, 1)
				q.unreadable = cmp.Or(q.unreadable, g.Unreadable)
			}
		}
	}
}

// held sums what a group's nodes cost. Its "pods" is the number of nodes.
func (g *group) held() amounts {
	held, template := amounts{}, amountsOf(g.template.Status.Allocatable)
	for i := range g.Instances {
		instance := &g.Instances[i]
		if instance.Node == nil || len(instance.Node.Status.Allocatable) == 0 {
			held.add(template, 1)
			continue
		}
		own := amountsOf(instance.Node.Status.Allocatable)
		if !isUp(instance.Node) {
			// A kubelet reports its devices late, and the budget must not look free until then.
			for name, value := range template {
				if own[name] == 0 {
					own[name] = value
				}
			}
		}
		held.add(own, 1)
	}
	held[corev1.ResourcePods] = int64(len(g.Instances))
	return held
}

// chargePods walks the bound pods once, counting by shape.
func (c *cluster) chargePods() {
	type charge struct {
		quota *quota
		shape *shape
	}
	elsewhere := map[charge]int{}
	for _, pod := range c.Pods {
		if pod.node == "" {
			continue
		}
		n := c.nodes[pod.node]
		if n != nil {
			n.pods = append(n.pods, pod)
		}
		ns := c.namespaces[pod.Namespace]
		if ns == nil {
			continue
		}
		ns.bound = append(ns.bound, pod.shape)
		for _, q := range ns.quotas {
			if len(q.owns) > 0 && !q.ownsNode(n) {
				elsewhere[charge{q, pod.shape}]++
			}
		}
	}
	for charge, count := range elsewhere {
		charge.quota.elsewhere.add(charge.shape.requests, count)
	}
}

func (q *quota) ownsNode(n *node) bool { return n != nil && slices.Contains(n.group.owners, q) }

func (q *quota) footprint(name corev1.ResourceName) Footprint {
	key := q.bounds[name].key
	return Footprint{Quota: q.Quota, Key: key, Hard: q.Spec.Hard[key], Used: quantityOf(name, q.nodes[name]+q.elsewhere[name])}
}

// isUp reports whether a node is Ready and the node controller has noticed.
func isUp(n *corev1.Node) bool {
	return readiness(n).Status == corev1.ConditionTrue &&
		!slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady })
}

func readiness(n *corev1.Node) corev1.NodeCondition {
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}
