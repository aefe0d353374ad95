package recorder

import (
	"cmp"
	"maps"
	"reflect"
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
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// costs works out what each node costs, and who pays for it. Between two changes
// to a node, its price is split in the same way, so each change settles the time before it.
type costs struct {
	// now is in seconds since the start. Nothing is paid before that.
	now    float64
	groups map[string]*pricedGroup
	// gpuLabel and gpuResources are those that the configuration names.
	gpuLabel     string
	gpuResources []corev1.ResourceName

	nodes    map[string]*paidNode
	charges  map[types.UID]*charge
	accounts map[payer]*account
	// devices holds each pod's part of the devices of its claims, and users each claim's pods.
	devices map[types.UID]map[types.UID]float64
	users   map[types.UID][]types.UID

	report          *report.Report
	paidGPUs        level
	gpusByNamespace map[string]*level
}

type pricedGroup struct {
	*report.Group
	price, gpus float64
	size        resources.NodeSize
}

// payer is the pods of a namespace that are in one queue, or in none.
type payer struct{ namespace, queue string }

type account struct{ cost, gpuHours float64 }

type paidNode struct {
	// group is nil while the node is not paid for.
	group   *pricedGroup
	settled float64
	// charges is in the order in which the pods came, so that a sum is the same in every run.
	charges []*charge
}

// charge is a pod that is bound.
type charge struct {
	pod types.UID
	payer
	node     string
	requests resources.Amounts
	gpus     float64
}

// level is a count over time.
type level struct {
	value  float64
	series report.Series
}

func (l *level) add(at, amount float64) {
	l.value += amount
	l.series.Set(at, report.Round(l.value))
}

func newCosts(config *builder.Config, into *report.Report) *costs {
	c := &costs{
		report:          into,
		groups:          map[string]*pricedGroup{},
		gpuLabel:        cmp.Or(config.GPULabel, resources.DefaultGPULabel),
		nodes:           map[string]*paidNode{},
		charges:         map[types.UID]*charge{},
		accounts:        map[payer]*account{},
		devices:         map[types.UID]map[types.UID]float64{},
		users:           map[types.UID][]types.UID{},
		gpusByNamespace: map[string]*level{},
	}
	for _, group := range config.NodeGroups {
		if gpu := group.Node.GPU; gpu != nil {
			c.gpuResources = append(c.gpuResources, gpu.Resource)
		}
	}
	return c
}

func (c *costs) addGroup(spec *nodegroup.Spec, into *report.Group) {
	size := resources.SizeOf(spec.Template(""), c.gpuLabel, c.gpuResources...)
	c.groups[spec.Name] = &pricedGroup{into, spec.Price, size.GPUs + float64(spec.Devices.Count), *size}
}

// gpusOn returns how many GPUs some requests come to on a node. On a node of no group, only whole ones count.
func (c *costs) gpusOn(node string, requests resources.Amounts) float64 {
	if n := c.nodes[node]; n != nil && n.group != nil && n.group.size.GPUs > 0 {
		return n.group.size.GPUsIn(requests)
	}
	return float64(resources.GPUs(requests))
}

// open starts to pay for a node, unless that has started.
func (c *costs) open(name, group string) {
	if n := c.settle(name); n.group == nil {
		n.group = c.groups[group]
		c.paidGPUs.add(c.now, n.group.gpus)
	}
}

func (c *costs) close(name string) {
	n := c.settle(name)
	if n.group != nil {
		c.paidGPUs.add(c.now, -n.group.gpus)
	}
	if n.group = nil; len(n.charges) == 0 {
		delete(c.nodes, name)
	}
}

func (c *costs) podsOn(node string) (pods []types.UID) {
	for _, each := range ptr.Deref(c.nodes[node], paidNode{}).charges {
		pods = append(pods, each.pod)
	}
	return pods
}

// setPod starts, changes or ends a pod's charge.
func (c *costs) setPod(pod *corev1.Pod, isBound bool) {
	var next *charge
	if isBound {
		options := resourcehelper.PodResourcesOptions{UseStatusResources: true}
		next = &charge{pod: pod.UID, node: pod.Spec.NodeName}
		next.payer = payer{pod.Namespace, pod.Labels[queues.ClusterQueueLabel]}
		next.requests = resources.From(resourcehelper.PodRequests(pod, options))
		for _, devices := range c.devices[pod.UID] {
			next.gpus += devices
		}
		// The scheduler's own claim stands for what the pod requests.
		next.gpus = max(next.gpus, c.gpusOn(next.node, next.requests))
	}
	last := c.charges[pod.UID]
	if reflect.DeepEqual(last, next) {
		return
	}
	if last != nil {
		n := c.settle(last.node)
		n.charges = slices.DeleteFunc(n.charges, func(each *charge) bool { return each == last })
		c.addGPUs(last.namespace, -last.gpus)
		if delete(c.charges, pod.UID); n.group == nil {
			c.close(last.node)
		}
	}
	if next != nil {
		n := c.settle(next.node)
		n.charges, c.charges[pod.UID] = append(n.charges, next), next
		c.addGPUs(next.namespace, next.gpus)
	}
}

func (c *costs) addGPUs(namespace string, gpus float64) {
	if gpus != 0 {
		c.gpusByNamespace[namespace] = cmp.Or(c.gpusByNamespace[namespace], &level{})
		c.gpusByNamespace[namespace].add(c.now, gpus)
	}
}

// setClaim shares a claim's devices among its pods. It returns the pods whose part may have changed.
func (c *costs) setClaim(claim *resourceapi.ResourceClaim, gone bool) []types.UID {
	before := c.users[claim.UID]
	for _, pod := range before {
		if delete(c.devices[pod], claim.UID); len(c.devices[pod]) == 0 {
			delete(c.devices, pod)
		}
	}
	delete(c.users, claim.UID)
	if allocation := claim.Status.Allocation; allocation != nil && !gone {
		for _, user := range claim.Status.ReservedFor {
			if c.devices[user.UID] == nil {
				c.devices[user.UID] = map[types.UID]float64{}
			}
			part := float64(len(allocation.Devices.Results)) / float64(len(claim.Status.ReservedFor))
			c.devices[user.UID][claim.UID], c.users[claim.UID] = part, append(c.users[claim.UID], user.UID)
		}
	}
	return slices.Concat(before, c.users[claim.UID])
}

// settle books a node's time since it was last settled, and returns the node.
func (c *costs) settle(name string) *paidNode {
	n := cmp.Or(c.nodes[name], &paidNode{settled: c.now})
	hours := (c.now - n.settled) / 3600
	n.settled, c.nodes[name] = c.now, n
	group := cmp.Or(n.group, &pricedGroup{Group: &report.Group{}})
	shares, total, gpus := make([]float64, len(n.charges)), 0.0, 0.0
	for i, each := range n.charges {
		if shares[i] = group.size.LargestShare(each.requests); group.gpus > 0 {
			shares[i] = max(shares[i], each.gpus/group.gpus)
		}
		total, gpus = total+shares[i], gpus+each.gpus
	}
	cost := group.price * hours
	for i, each := range n.charges {
		a := cmp.Or(c.accounts[each.payer], &account{})
		a.cost += cost * shares[i] / max(total, 1)
		a.gpuHours += each.gpus * hours
		c.accounts[each.payer] = a
	}
	group.NodeHours += hours
	group.GPUHours += group.gpus * hours
	group.IdleGPUHours += max(group.gpus-gpus, 0) * hours
	group.Cost += cost
	group.IdleCost += cost * max(1-total, 0)
	return n
}

// settleAll brings the report's totals up to now.
func (c *costs) settleAll() {
	for _, name := range slices.Sorted(maps.Keys(c.nodes)) {
		c.settle(name)
	}
	c.report.Cost, c.report.IdleCost, c.report.GPUs = 0, 0, c.paidGPUs.series
	for _, group := range c.report.Groups {
		c.report.Cost += group.Cost
		c.report.IdleCost += group.IdleCost
	}
}

// sum adds up the accounts of some payers.
func (c *costs) sum(has func(payer) bool) (cost, gpuHours float64) {
	payers := slices.DeleteFunc(slices.Collect(maps.Keys(c.accounts)), func(p payer) bool { return !has(p) })
	slices.SortFunc(payers, func(a, b payer) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.queue, b.queue))
	})
	for _, p := range payers {
		cost, gpuHours = cost+c.accounts[p].cost, gpuHours+c.accounts[p].gpuHours
	}
	return cost, gpuHours
}
