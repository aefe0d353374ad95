package quotaguard

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// Footprint is what a quota or a queue that owns groups is charged for one resource: its
// groups' whole nodes, and its pods on any other node. It also describes a limit that refuses a pod or a claim.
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

// Format formats a quantity of the limit's key. A price is a plain decimal, such as 32.77 and not 32770m.
func (f Footprint) Format(quantity resource.Quantity) string {
	if f.Key == nodegroup.PricePerHour {
		return strconv.FormatFloat(float64(priceAmount(quantity.AsApproximateFloat64()))/1e6, 'f', -1, 64)
	}
	return quantity.String()
}

// footprints holds what every quota, queue and budget is charged.
type footprints struct {
	payers *payers
	// usage counts the pods that have a node, and claims lists their ResourceClaims.
	usage  *usage
	claims heldClaims
	// quotas is indexed like tenancy.quotas. It is empty for a quota that owns no group.
	quotas []quotaFootprint
	queues *queueFootprints
	// budgets is indexed like tenancy.budgets.
	budgets []budgetFootprint
}

// quotaFootprint is what one quota is charged.
type quotaFootprint struct {
	quota *quota
	// nodes is the cost of its groups' whole nodes, and elsewhere the requests of its pods on other nodes.
	nodes, elsewhere resources.Amounts
}

func chargeFootprints(in *input, t *tenancy, nodes *inventory) *footprints {
	if in.tracker != nil {
		return in.tracker.footprintsWith(in.pods.unbound)
	}
	p := findPayers(t, nodes)
	f := &footprints{
		payers: p,
		usage:  in.state.countUsage(in.pods, p).withoutExpired(in, p).withTallies(t.groups),
		claims: findHeldClaims(in),
		quotas: make([]quotaFootprint, len(t.quotas)),
	}
	for _, q := range t.quotas {
		if len(q.owns) > 0 {
			f.quotas[q.index] = quotaFootprint{
				quota: q, nodes: resources.Amounts{}, elsewhere: f.requestsElsewhere(in, q),
			}
		}
	}
	for n := range p.chargedNodes {
		f.chargeOwners(in.devices, n)
	}
	f.queues = chargeQueues(in, t, p, f.claims)
	f.budgets = chargeBudgets(in.devices, t, p)
	return f
}

// chargeOwners adds the cost of some nodes to the footprint of each quota that pays for them.
func (f *footprints) chargeOwners(devices *dra.Index, n chargedNode) {
	if n.payer == nobody {
		return
	}
	cost := n.costWith(devices)
	for _, q := range f.payers.owners[n.payer] {
		if len(q.owns) == 0 {
			continue
		}
		charged := f.quotas[q.index].nodes
		for name := range q.bounds {
			charged[name] = resources.Sum(charged[name], resources.Times(cost.of(name), n.count))
		}
	}
}

// requestsElsewhere sums the requests and the claims of a quota's pods on the nodes that it does not pay for.
func (f *footprints) requestsElsewhere(in *input, q *quota) resources.Amounts {
	total := resources.Amounts{}
	podsByClass := map[*podClass]int{}
	chargedClaims := claimSet{}
	for namespace := range q.covers {
		for key, pods := range f.usage.byNamespace[namespace] {
			if !key.nominated && !f.payers.quotaPaysFor(q, key.payer) {
				podsByClass[key.class] += pods
			}
		}
		for _, held := range f.claims[namespace] {
			isElsewhere := held.pod.node != "" && !f.payers.quotaPaysFor(q, f.payers.ofNode(held.pod.node))
			if isElsewhere && markCharged(chargedClaims, held.Claim) {
				total.Add(in.devices.Classes.Charge(held.Claim), 1)
			}
		}
	}
	for class, pods := range podsByClass {
		total.Add(class.chargedBy(q.podRule).requests, pods)
	}
	return total
}

// fullNodeCost is the cost of a node's resources and of its DRA devices.
type fullNodeCost struct {
	resources resources.Packed
	devices   resources.Amounts
}

// costWith returns the node's cost with its DRA devices: those that it has published or, if they are more, those
// that it was created with.
func (n *node) costWith(index *dra.Index) fullNodeCost {
	cost := fullNodeCost{resources: n.cost}
	published := index.SlicesOf(n.name())
	expected := n.expectedSlices()
	if len(expected)+len(published) == 0 {
		return cost
	}
	cost.devices = index.Classes.Capacity(published...)
	for name, count := range index.Classes.Capacity(expected...) {
		cost.devices[name] = max(cost.devices[name], count)
	}
	return cost
}

// of returns the cost in one resource. A GPU that the node offers both as a resource and as a device counts once.
func (c fullNodeCost) of(name corev1.ResourceName) int64 {
	return max(c.resources.Get(name), c.devices[name])
}

func (f *quotaFootprint) used(name corev1.ResourceName) int64 {
	return f.nodes[name] + f.elsewhere[name]
}

// describe returns the quota's limit on a resource, with what is used of it.
func (f *quotaFootprint) describe(name corev1.ResourceName) Footprint {
	key := f.quota.bounds[name].key
	return Footprint{
		Quota: f.quota.Quota,
		Key:   key,
		Hard:  f.quota.Spec.Hard[key],
		Used:  resources.Quantity(name, f.used(name)),
	}
}

// describeAll describes each of the quota's limits on the resources of a node, in the order of their names.
func (f *quotaFootprint) describeAll() (footprints []Footprint) {
	for _, name := range slices.Sorted(maps.Keys(f.quota.bounds)) {
		footprints = append(footprints, f.describe(name))
	}
	return footprints
}
