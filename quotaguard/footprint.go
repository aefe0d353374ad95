package quotaguard

import (
	"cmp"
	"fmt"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	corehelper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// Footprint is what a quota or a queue that owns groups is charged for one resource: its
// groups' whole nodes, and its pods on any other node.
type Footprint struct {
	Quota *Quota
	// Key is the quota's tightest key for the resource.
	Key        corev1.ResourceName
	Hard, Used resource.Quantity
	// Flavor is set for a limit of Kueue's. In a Limit it may name several, as in "reserved + spot".
	Flavor string
}

// limited names what the limit is on.
func (f Footprint) limited() string {
	if f.Flavor == "" {
		return string(f.Key)
	}
	return fmt.Sprintf("%s of flavor %s", f.Key, f.Flavor)
}

// stray is a group whose nodes carry the label of a tenant that it does not have.
type stray struct{ group, tenant string }

// payer is the tenant that a node is charged to. Namespace and ClusterQuota are both set
// for an older node, whose labels do not say which kind of tenant it is for.
type payer = unique.Handle[nodegroup.Tenant]

var nobody = unique.Make(nodegroup.Tenant{})

// chargeNodes adds every node to the footprint of its tenant's owners.
func (c *cluster) chargeNodes() {
	c.strays = map[stray]int{}
	for _, q := range c.quotas {
		if len(q.owns) > 0 {
			q.nodes, q.elsewhere = resources.Amounts{}, resources.Amounts{}
		}
		for _, g := range q.owns {
			q.unreadable = cmp.Or(q.unreadable, g.Unreadable)
		}
	}
	for n := range c.allNodes {
		n.payer = c.payerOf(n)
		if n.payer != nobody {
			n.devices = c.devicesOn(n)
		}
		c.chargeOwners(n, 1)
	}
	for _, g := range c.groups {
		if g.Unlisted > 0 {
			c.chargeOwners(&g.unlisted, g.Unlisted)
		}
	}
}

func (c *cluster) chargeOwners(n *node, times int) {
	for _, q := range c.ownersOf(n.payer) {
		if len(q.owns) == 0 {
			continue
		}
		for name := range q.bounds {
			q.nodes[name] = resources.Sum(q.nodes[name], resources.Times(n.costOf(name), times))
		}
	}
}

// payerOf goes by a node's own label, which outlasts any change of the configuration.
func (c *cluster) payerOf(n *node) payer {
	name, kind := n.tenant, n.tenantKind
	matches := func(t nodegroup.Tenant) bool { return t.Name() == name && (kind == "" || kind == t.Kind()) }
	switch {
	case n.group != nil && (name == "" || matches(n.group.Tenant)):
		return n.group.payer
	case name == "":
		return nobody
	}
	// A node of no instance may only be one that a cache is late to drop.
	label := n.groupLabel
	if g := cmp.Or(n.group, c.group(label)); label != "" && (g == nil || !matches(g.Tenant)) {
		c.strays[stray{label, name}]++
	}
	if i := slices.IndexFunc(c.groups, func(g *group) bool { return matches(g.Tenant) }); i >= 0 {
		return c.groups[i].payer
	}
	var either nodegroup.Tenant
	if matches(nodegroup.Tenant{Namespace: name}) {
		either.Namespace = name
	}
	if matches(nodegroup.Tenant{ClusterQuota: name}) {
		either.ClusterQuota = name
	}
	if queue := (nodegroup.Tenant{ClusterQueue: name}); kind == queue.Kind() {
		either = queue
	}
	return unique.Make(either)
}

// ownersOf lists the quotas that pay for a payer's nodes. It fills a table, so only measure may call it.
func (c *cluster) ownersOf(p payer) []*quota {
	owners, known := c.owners[p]
	if known {
		return owners
	}
	for _, t := range []nodegroup.Tenant{{Namespace: p.Value().Namespace}, {ClusterQuota: p.Value().ClusterQuota}} {
		for _, q := range c.tenantNamed(t).owners {
			if !slices.Contains(owners, q) {
				owners = append(owners, q)
			}
		}
	}
	c.owners[p] = owners
	return owners
}

// nodeCost counts a node's devices even while it does not advertise them, or its
// budget would look free whenever a device plugin is down.
func nodeCost(object, expected *corev1.Node) corev1.ResourceList {
	cost := corev1.ResourceList{}
	raise := func(name corev1.ResourceName, size resource.Quantity) {
		if size.Cmp(cost[name]) > 0 {
			cost[name] = size
		}
	}
	for name, size := range object.Status.Allocatable {
		raise(name, size)
	}
	for name, size := range object.Status.Capacity {
		if isDeviceResource(name) {
			raise(name, size)
		}
	}
	reported := len(object.Status.Allocatable) > 0 && isUp(object)
	for name, size := range expected.Status.Allocatable {
		if _, shown := cost[name]; !shown && (!reported || isDeviceResource(name)) {
			raise(name, size)
		}
	}
	cost[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
	return cost
}

// devicesOn is what a node's devices count as: those that it has published, or else was made with.
func (c *cluster) devicesOn(n *node) resources.Amounts {
	published := c.devices.SlicesOf(n.name())
	if n.slice == nil && len(published) == 0 {
		return nil
	}
	devices := c.devices.Classes.Capacity(published...)
	if n.slice != nil {
		for name, count := range c.devices.Classes.Capacity(n.slice) {
			devices[name] = max(devices[name], count)
		}
	}
	return devices
}

// costOf counts a GPU once, although a node may offer it both as a resource and as a device.
func (n *node) costOf(name corev1.ResourceName) int64 { return max(n.cost.Get(name), n.devices[name]) }

func isDeviceResource(name corev1.ResourceName) bool { return !corehelper.IsNativeResource(name) }

// chargePods adds the pods on other nodes to their quotas' footprints.
func (c *cluster) chargePods() {
	c.usage = c.state.countUsage(c).lessExpired(c).withTallies(c)
	c.findHeldClaims()
	for _, q := range c.quotas {
		if len(q.owns) > 0 {
			c.chargeElsewhere(q)
			c.chargeClaimsElsewhere(q)
		}
	}
	c.chargeQueues()
	c.chargeQueuesForClaims()
}

func (c *cluster) chargeElsewhere(q *quota) {
	elsewhere := map[*shape]int{}
	for name := range q.covers {
		for charge, pods := range c.usage.byNamespace[name] {
			if !charge.nominated && !c.pays(q, charge.payer) {
				elsewhere[charge.shape] += pods
			}
		}
	}
	for s, pods := range elsewhere {
		q.elsewhere.Add(s.chargedBy(q.podRule).requests, pods)
	}
}

// pays reports whether a quota is charged for a payer's whole nodes, and so not for the pods on them.
func (c *cluster) pays(q *quota, p payer) bool { return slices.Contains(c.owners[p], q) }

// payerOn is nobody for a node that is not known.
func (c *cluster) payerOn(nodeName string) payer {
	if n := c.nodes[nodeName]; n != nil {
		return n.payer
	}
	return nobody
}

func (q *quota) used(name corev1.ResourceName) int64 { return q.nodes[name] + q.elsewhere[name] }

func (q *quota) footprint(name corev1.ResourceName) Footprint {
	key, used := q.bounds[name].key, q.used(name)
	return Footprint{Quota: q.Quota, Key: key, Hard: q.Spec.Hard[key], Used: resources.Quantity(name, used)}
}
