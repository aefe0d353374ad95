package recorder

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/queues"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/pods"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// costs computes what each node costs, and who pays for it. A node's price is split among its pods in the same way
// until the node or its pods change, so each change first settles the time before it.
type costs struct {
	// now is the time of the latest event, in seconds since the run started. Nothing is paid before the start.
	now    float64
	groups map[string]*pricedGroup
	// gpuLabel and gpuResources are those that the configuration names.
	gpuLabel     string
	gpuResources []corev1.ResourceName

	// nodes holds the nodes that are paid for or have a pod, by name.
	nodes map[string]*paidNode
	// unpaid stands for the group of a node that is not paid for, on which pods still accrue GPU-hours.
	unpaid *pricedGroup
	// hasTraceEnded is set once the last job of the traces has been submitted.
	hasTraceEnded bool
	// devices holds each pod's share of the devices of each of its claims, by pod and then by claim.
	devices map[types.UID]map[types.UID]float64
	// consumers holds the pods that each claim is reserved for.
	consumers map[types.UID][]types.UID

	report *report.Report
	// paidGPUs tracks the GPUs of all paid nodes, and gpusByNamespace those that bound pods request.
	paidGPUs        gauge
	gpusByNamespace map[string]*gauge
}

// pricedGroup is a group's entry in the report, with the hourly price, the GPUs and the size of one of its nodes.
type pricedGroup struct {
	*report.Group
	price, gpus float64
	size        resources.NodeSize
	labels      map[string]string
	// gpuKind is the type of its GPUs, or empty if it has none.
	gpuKind string
	tenant  nodegroup.Tenant
	minSize int

	accounts map[payer]*account
	// reservable holds its nodes once the trace has ended, if it has a minSize.
	reservable []*paidNode
}

// payer identifies an account: the pods of a namespace that are in one ClusterQueue, or in none.
type payer struct{ namespace, queue string }

// account is what one payer has accrued on one group. daemonCost is the part of cost that its DaemonSets pay, and
// nodeHours counts the shares of nodes of its other pods.
type account struct{ cost, daemonCost, gpuHours, nodeHours float64 }

// paidNode is a node's billing state.
type paidNode struct {
	name string
	// group sets the node's price. It is nil while the node is not paid for.
	group *pricedGroup
	// settled is the time up to which its cost has been recorded.
	settled float64
	// charges holds its pods in order of arrival, so that floating-point sums are the same in every run.
	charges []*charge
	// workPods counts those that belong to no DaemonSet.
	workPods int
	// isWaived is set while it costs nothing, because only minSize keeps it after the end of the trace.
	isWaived bool
}

// charge is what one bound pod takes of its node.
type charge struct {
	pod *podRecord
	payer
	node     *paidNode
	requests resources.Amounts
	gpus     float64
	isWork   bool
	// counters holds its queue's counters, which it has been added to.
	counters []*useCounter

	// share is its dominant share of a node of group, and account is its payer's there.
	group   *pricedGroup
	share   float64
	account *account
}

// isLike reports whether two charges of one pod are for the same. Either may be nil.
func (c *charge) isLike(other *charge) bool {
	if c == nil || other == nil {
		return c == other
	}
	return c.payer == other.payer && c.node == other.node && c.gpus == other.gpus &&
		maps.Equal(c.requests, other.requests)
}

// placeIn sets the charge's share and account for a group.
func (c *charge) placeIn(group *pricedGroup) {
	c.group = group
	c.share = group.size.LargestShare(c.requests)
	if group.gpus > 0 {
		c.share = max(c.share, c.gpus/group.gpus)
	}
	c.account = group.accounts[c.payer]
	if c.account == nil {
		c.account = &account{}
		group.accounts[c.payer] = c.account
	}
}

// gauge is a value that goes up and down, with its history.
type gauge struct {
	value  float64
	series report.Series
}

func (l *gauge) add(at, amount float64) {
	l.value += amount
	l.series.Set(at, report.Round(l.value))
}

func newCosts(config *builder.Config, into *report.Report) *costs {
	c := &costs{
		report:          into,
		groups:          map[string]*pricedGroup{},
		gpuLabel:        cmp.Or(config.GPULabel, resources.DefaultGPULabel),
		nodes:           map[string]*paidNode{},
		unpaid:          &pricedGroup{Group: &report.Group{}, accounts: map[payer]*account{}},
		devices:         map[types.UID]map[types.UID]float64{},
		consumers:       map[types.UID][]types.UID{},
		gpusByNamespace: map[string]*gauge{},
	}
	for _, group := range config.NodeGroups {
		if gpu := group.Node.GPU; gpu != nil {
			c.gpuResources = append(c.gpuResources, gpu.Resource)
		}
	}
	return c
}

func (c *costs) addGroup(spec *nodegroup.Spec, into *report.Group) {
	node := spec.Template("")
	size := resources.SizeOf(node, c.gpuLabel, c.gpuResources...)
	group := &pricedGroup{
		Group: into, price: spec.Price, gpus: size.GPUs + float64(spec.Devices.Count), size: *size, labels: node.Labels,
		tenant: spec.Tenant, minSize: spec.MinSize, accounts: map[payer]*account{},
	}
	if group.gpus > 0 {
		group.gpuKind = cmp.Or(spec.Devices.Product, node.Labels[c.gpuLabel], "of no type")
	}
	c.groups[spec.Name] = group
}

// gpusIn returns how many GPUs some requests come to on the node. On a node of no group, only whole ones count.
func (n *paidNode) gpusIn(requests resources.Amounts) float64 {
	if n.group != nil && n.group.size.GPUs > 0 {
		return n.group.size.GPUsIn(requests)
	}
	return float64(resources.GPUs(requests))
}

// open starts paying for a node at its group's price. It changes nothing if the node is paid for already.
func (c *costs) open(name, group string) {
	if n := c.settle(name); n.group == nil {
		n.group = c.groups[group]
		c.paidGPUs.add(c.now, n.group.gpus)
		c.addReservable(n)
	}
}

// close stops paying for a node, and forgets the node if it has no pods.
func (c *costs) close(name string) {
	n := c.settle(name)
	if n.group != nil {
		c.removeReservable(n)
		c.paidGPUs.add(c.now, -n.group.gpus)
	}
	n.group = nil
	if len(n.charges) == 0 {
		delete(c.nodes, name)
	}
}

func (c *costs) podsOn(node string) (pods []*podRecord) {
	for _, each := range ptr.Deref(c.nodes[node], paidNode{}).charges {
		pods = append(pods, each.pod)
	}
	return pods
}

// setPod starts, changes or ends a pod's charge. It returns the old and the new charge, or none if they are alike.
func (c *costs) setPod(pod *podRecord, isBound bool) (last, next *charge) {
	if isBound {
		next = c.newCharge(pod)
	}
	last = pod.charge
	if last.isLike(next) {
		return nil, nil
	}
	pod.charge = next
	if last != nil {
		n := last.node
		c.settleNode(n)
		n.charges = slices.DeleteFunc(n.charges, func(each *charge) bool { return each == last })
		c.addGPUs(last.namespace, -last.gpus)
		c.countWork(n, last, -1)
		if n.group == nil && (next == nil || next.node != n) {
			c.close(n.name)
		}
	}
	if next != nil {
		n := next.node
		c.settleNode(n)
		n.charges = append(n.charges, next)
		c.addGPUs(next.namespace, next.gpus)
		c.countWork(n, next, 1)
	}
	return last, next
}

// newCharge returns what a bound pod takes of its node now.
func (c *costs) newCharge(pod *podRecord) *charge {
	next := &charge{pod: pod, node: c.node(pod.Spec.NodeName), requests: pod.requests, isWork: !pods.IsDaemon(pod.Pod)}
	next.payer = payer{pod.Namespace, pod.Labels[queues.ClusterQueueLabel]}
	if next.requests == nil {
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
		next.requests = resources.From(resourcehelper.PodRequests(pod.Pod, options))
	}
	for _, devices := range c.devices[pod.UID] {
		next.gpus += devices
	}
	// The scheduler creates a claim for an extended resource that DRA provides. The claim and the request are then the
	// same GPUs, so they must not be added up.
	next.gpus = max(next.gpus, next.node.gpusIn(next.requests))
	return next
}

// countWork follows a pod that has come to a node or, with a delta of -1, has left it.
func (c *costs) countWork(n *paidNode, of *charge, delta int) {
	if of.isWork {
		n.workPods += delta
		c.updateWaivers(n.group)
	}
}

func (c *costs) addGPUs(namespace string, gpus float64) {
	if gpus == 0 {
		return
	}
	if c.gpusByNamespace[namespace] == nil {
		c.gpusByNamespace[namespace] = &gauge{}
	}
	c.gpusByNamespace[namespace].add(c.now, gpus)
}

// setClaim shares a claim's devices among its pods. It returns the pods whose part may have changed.
func (c *costs) setClaim(claim *resourceapi.ResourceClaim, gone bool) []types.UID {
	before := c.consumers[claim.UID]
	for _, pod := range before {
		delete(c.devices[pod], claim.UID)
		if len(c.devices[pod]) == 0 {
			delete(c.devices, pod)
		}
	}
	delete(c.consumers, claim.UID)
	if allocation := claim.Status.Allocation; allocation != nil && !gone {
		for _, user := range claim.Status.ReservedFor {
			if c.devices[user.UID] == nil {
				c.devices[user.UID] = map[types.UID]float64{}
			}
			part := float64(len(allocation.Devices.Results)) / float64(len(claim.Status.ReservedFor))
			c.devices[user.UID][claim.UID] = part
			c.consumers[claim.UID] = append(c.consumers[claim.UID], user.UID)
		}
	}
	return slices.Concat(before, c.consumers[claim.UID])
}

// node returns the node of a name, and adds it if it is new.
func (c *costs) node(name string) *paidNode {
	n := c.nodes[name]
	if n == nil {
		n = &paidNode{name: name, settled: c.now}
		c.nodes[name] = n
	}
	return n
}

// settle settles the node of a name, and returns it.
func (c *costs) settle(name string) *paidNode {
	n := c.node(name)
	c.settleNode(n)
	return n
}

// settleNode records a node's cost and GPU-hours since it was last settled, as far as that time is within the window.
// Each pod pays its dominant share of the node. Shares that add up to more than 1 are scaled down, and what no pod pays
// is idle cost.
func (c *costs) settleNode(n *paidNode) {
	hours := c.report.Window.Overlap(n.settled, c.now) / 3600
	n.settled = c.now
	if hours == 0 || n.isWaived {
		return
	}
	group := cmp.Or(n.group, c.unpaid)
	var total, gpus float64
	for _, each := range n.charges {
		if each.group != group {
			each.placeIn(group)
		}
		total += each.share
		gpus += each.gpus
	}
	cost := group.price * hours
	for _, each := range n.charges {
		share := each.share / max(total, 1)
		each.account.cost += cost * share
		each.account.gpuHours += each.gpus * hours
		if each.isWork {
			each.account.nodeHours += hours * share
		} else {
			each.account.daemonCost += cost * share
		}
	}
	group.NodeHours += hours
	group.GPUHours += group.gpus * hours
	group.IdleGPUHours += max(group.gpus-gpus, 0) * hours
	group.Cost += cost
	group.IdleCost += cost * max(1-total, 0)
}

// settleAll brings the report's totals up to now.
func (c *costs) settleAll() {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		c.settle(name)
	}
	c.report.GPUs = c.paidGPUs.series
	c.report.Cost, c.report.IdleCost = 0, 0
	for _, group := range c.report.Groups {
		c.report.Cost += group.Cost
		c.report.IdleCost += group.IdleCost
	}
}

// totals adds up each payer's accounts.
func (c *costs) totals() (cost, gpuHours amountsByPayer) {
	cost, gpuHours = amountsByPayer{}, amountsByPayer{}
	add := func(group *pricedGroup) {
		for who, a := range group.accounts {
			cost[who] += a.cost
			gpuHours[who] += a.gpuHours
		}
	}
	add(c.unpaid)
	for _, group := range c.report.Groups {
		add(c.groups[group.Name])
	}
	return cost, gpuHours
}
