package quotaguard

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/nodegroup"
)

// budgetKind is the Object.Kind of the Quota that represents a budget in a Footprint.
const budgetKind = "Budget"

// IsBudget reports whether the quota represents a budget of the configuration. Its Object is then only a name.
func (q *Quota) IsBudget() bool { return q.Object.Kind == budgetKind && q.Object.APIVersion == "" }

// budget is a nodegroup.Budget with the groups that it covers.
type budget struct {
	*nodegroup.Budget
	// quota represents the budget in a Footprint.
	quota *Quota
	// index is its position in tenancy.budgets.
	index int
	// keys are those of its limits, sorted.
	keys   []corev1.ResourceName
	groups []*group
	// uncountable is the error of one of those groups whose nodes cannot all be charged.
	uncountable error
}

// linkBudgets relates a group and its budgets to each other.
func (t *tenancy) linkBudgets(g *group) {
	for _, from := range g.Budgets {
		i := slices.IndexFunc(t.budgets, func(b *budget) bool { return b.Name == from.Name })
		if i < 0 {
			i = len(t.budgets)
			t.budgets = append(t.budgets, &budget{
				Budget: from, index: i, keys: slices.Sorted(maps.Keys(from.Limits)),
				quota: &Quota{Object: corev1.ObjectReference{Kind: budgetKind, Name: from.Name}},
			})
		}
		b := t.budgets[i]
		b.groups = append(b.groups, g)
		b.uncountable = cmp.Or(b.uncountable, g.Unreadable)
		g.budgets = append(g.budgets, b)
	}
}

// priceAmount converts a price to an amount, in millionths. It rounds to the nearest, so that three nodes at 0.1 fit a
// limit of 0.3.
func priceAmount(price float64) int64 { return int64(min(math.Round(price*1e6), resources.Max/2)) }

// budgetCost returns what one node costs against a key of a budget.
func budgetCost(key corev1.ResourceName, size fullNodeCost, price float64) int64 {
	switch key {
	case nodegroup.Nodes:
		return 1
	case nodegroup.PricePerHour:
		return priceAmount(price)
	}
	return size.of(key)
}

// budgetFootprint is what one budget is charged.
type budgetFootprint struct {
	budget *budget
	used   resources.Amounts
}

// chargeBudgets charges each budget for every node of its groups. The result is indexed like tenancy.budgets.
func chargeBudgets(devices *dra.Index, t *tenancy, p *payers) []budgetFootprint {
	if len(t.budgets) == 0 {
		return nil
	}
	footprints := make([]budgetFootprint, len(t.budgets))
	for i, b := range t.budgets {
		footprints[i] = budgetFootprint{b, resources.Amounts{}}
	}
	for n := range p.chargedNodes {
		n.chargeTo(footprints, devices, t)
	}
	return footprints
}

// chargeTo adds the cost of some nodes to the footprints of their budgets.
func (n chargedNode) chargeTo(footprints []budgetFootprint, devices *dra.Index, t *tenancy) {
	budgets, price := t.budgetsOf(n.node)
	if len(budgets) == 0 {
		return
	}
	size := n.costWith(devices)
	for _, b := range budgets {
		used := footprints[b.index].used
		for _, key := range b.keys {
			used[key] = resources.Sum(used[key], resources.Times(budgetCost(key, size, price), n.count))
		}
	}
}

// budgetsOf returns the budgets that a node is charged to, and its price. A simulated Node whose group has left the
// configuration is still charged by the name on its label, although its price is no longer known.
func (t *tenancy) budgetsOf(n *node) (budgets []*budget, price float64) {
	if n.owner != nil {
		return n.owner.group.budgets, n.owner.group.Price
	}
	for _, b := range t.budgets {
		if n.groupLabel != "" && b.Covers(n.groupLabel) && b.groups[0].Upstream == nil {
			budgets = append(budgets, b)
		}
	}
	return budgets, 0
}

// chargesOfBudgets lists what a new node costs the budgets that cover the group. Unlike a quota, a budget also counts
// the resources that the group leaves at their default size, and never rounds up.
func (c *groupCeiling) chargesOfBudgets(charged *footprints) (charges []nodeCharge) {
	if len(c.group.budgets) == 0 {
		return nil
	}
	size := fullNodeCost{resources: resources.Pack(c.template.Status.Allocatable), devices: c.nodeCost}
	for _, b := range c.group.budgets {
		for _, key := range b.keys {
			if cost := budgetCost(key, size, c.group.Price); cost > 0 {
				limit := budgetLimit{&charged.budgets[b.index], key}
				charges = append(charges, nodeCharge{limit: limit, resource: key, cost: cost})
			}
		}
	}
	return charges
}

// whyPriceIsNeeded names the budget that stops a group because it limits a price which the group lacks, or returns "".
func (g *group) whyPriceIsNeeded() string {
	for _, b := range g.budgets {
		if _, limited := b.Limits[nodegroup.PricePerHour]; limited && g.Upstream != nil && !g.Upstream.HasPrice {
			return fmt.Sprintf("%s limits %s, and no rule in upstream.groups gives the group a price",
				b.quota, nodegroup.PricePerHour)
		}
	}
	return ""
}

// budgetLimit is a budget's limit on one key.
type budgetLimit struct {
	*budgetFootprint
	key corev1.ResourceName
}

func (l budgetLimit) hard() int64 {
	limit := l.budget.Limits[l.key]
	if l.key == nodegroup.PricePerHour {
		return priceAmount(limit.AsApproximateFloat64())
	}
	return resources.RoundDown(l.key, limit)
}

func (l budgetLimit) unreadable() error { return l.budget.uncountable }

func (l budgetLimit) isJointWith(other hardLimit) bool { return other == hardLimit(l) }

func (l budgetLimit) free(b balance, enough int64) int64 {
	return min(l.hard()-l.used[l.key]-b.spent[l], enough)
}

func (l budgetLimit) spend(b balance, amount int64) { b.spent[l] = resources.Sum(b.spent[l], amount) }

func (l budgetLimit) describe(b balance) Footprint {
	used := budgetQuantity(l.key, resources.Sum(l.used[l.key], b.spent[l]))
	return Footprint{Quota: l.budget.quota, Key: l.key, Hard: l.budget.Limits[l.key], Used: used}
}

// budgetQuantity converts an amount of any key back to a quantity.
func budgetQuantity(key corev1.ResourceName, amount int64) resource.Quantity {
	if key == nodegroup.PricePerHour {
		return *resource.NewScaledQuantity(amount, resource.Micro)
	}
	return resources.Quantity(key, amount)
}

// Budgets lists each limit of each budget that covers a group, with what its nodes are charged.
func (v *Verdict) Budgets() (footprints []Footprint) {
	for i := range v.measured.footprints.budgets {
		charged := &v.measured.footprints.budgets[i]
		for _, key := range charged.budget.keys {
			footprints = append(footprints, budgetLimit{charged, key}.describe(balance{}))
		}
	}
	return footprints
}
