package recorder

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/nodegroup"
)

// amountsByPayer holds an amount for each of some payers.
type amountsByPayer map[payer]float64

// payers returns them in a fixed order, so that sums are the same in every run.
func (a amountsByPayer) payers() []payer {
	return slices.SortedFunc(maps.Keys(a), func(x, y payer) int {
		return cmp.Or(cmp.Compare(x.namespace, y.namespace), cmp.Compare(x.queue, y.queue))
	})
}

// sum adds up the amounts of some payers.
func (a amountsByPayer) sum(payers []payer) (total float64) {
	for _, p := range payers {
		total += a[p]
	}
	return total
}

// payersByTenant lists each of some payers once under its namespace, and once under its ClusterQueue, in a fixed order.
func payersByTenant(lists ...iter.Seq[payer]) map[nodegroup.Tenant][]payer {
	all := amountsByPayer{}
	for _, list := range lists {
		for p := range list {
			all[p] = 0
		}
	}
	byTenant := map[nodegroup.Tenant][]payer{}
	for _, p := range all.payers() {
		namespace, queue := nodegroup.Tenant{Namespace: p.namespace}, nodegroup.Tenant{ClusterQueue: p.queue}
		byTenant[namespace] = append(byTenant[namespace], p)
		if p.queue != "" {
			byTenant[queue] = append(byTenant[queue], p)
		}
	}
	return byTenant
}

// divide adds an amount to some payers, in proportion to their weights. It returns what is left: all of the amount if
// the weights are zero, and otherwise nothing.
func (a amountsByPayer) divide(amount float64, weights amountsByPayer) (left float64) {
	total := weights.sum(weights.payers())
	if total == 0 {
		return amount
	}
	for p, weight := range weights {
		a[p] += amount * weight / total
	}
	return 0
}

// pool is the shared groups with one kind of GPU, or with none.
type pool struct {
	cost float64
	// use is in GPU-hours or, with no GPUs, in core-hours.
	use amountsByPayer
}

// bills divides the whole cost of the run. A pool is divided by use, at one rate. A dedicated group's pods pay their
// own cost, and its tenant pays the idle cost. The cost of a pool that nobody has used is divided like all the rest.
func (r *Recorder) bills() amountsByPayer {
	bills, pools, left := amountsByPayer{}, map[string]*pool{}, 0.0
	for _, reported := range r.report.Groups {
		group := r.costs.groups[reported.Name]
		if group.tenant != (nodegroup.Tenant{}) {
			left += r.billDedicated(group, bills)
			continue
		}
		p := cmp.Or(pools[group.gpuKind], &pool{use: amountsByPayer{}})
		pools[group.gpuKind] = p
		p.cost += group.Cost
		// A DaemonSet runs on idle nodes too, and would draw their cost if that counted as use.
		daemons := amountsByPayer{}
		for who, a := range group.accounts {
			p.use[who] += a.nodeHours * cmp.Or(group.gpus, float64(group.size.Allocatable["cpu"])/1000)
			daemons[who] = a.daemonCost
		}
		for _, who := range daemons.payers() {
			bills[who] += daemons[who]
			p.cost -= daemons[who]
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(pools)) {
		left += bills.divide(pools[kind].cost, pools[kind].use)
	}
	left = bills.divide(left, maps.Clone(bills))
	everyone := amountsByPayer{}
	for key := range r.tenants {
		if key.Namespace != "" {
			everyone[payer{namespace: key.Namespace}] = 1
		}
	}
	bills.divide(left, everyone)
	return bills
}

// billDedicated bills a dedicated group. A tenant of several namespaces divides the idle cost by their use of the group
// or, if they have made none, equally. It returns the idle cost if the tenant has no namespace.
func (r *Recorder) billDedicated(group *pricedGroup, bills amountsByPayer) (left float64) {
	if group.Cost == 0 {
		return 0
	}
	namespaces := sets.New[string]()
	if t := r.tenants[group.tenant]; t != nil {
		namespaces = t.namespaces.Clone()
	}
	namespaces.Insert(group.tenant.Namespace).Delete("")
	users, members := amountsByPayer{}, amountsByPayer{}
	for who, a := range group.accounts {
		bills[who] += a.cost
		if namespaces.Has(who.namespace) {
			users[who] = a.nodeHours
		}
	}
	for namespace := range namespaces {
		members[payer{namespace, group.tenant.ClusterQueue}] = 1
	}
	return bills.divide(bills.divide(group.IdleCost, users), members)
}
