package auditor

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/nodegroup"
)

// priceTolerance is the rounding error that one node may add to a sum of prices.
const priceTolerance = 1e-6

// checkBudgets adds a grant's nodes, one at a time, to what each of the group's budgets is charged, and returns a
// violation for the first node that exceeds a limit.
func (a *Auditor) checkBudgets(g *grant, group *nodegroup.Spec, e *evidence) *Violation {
	for _, budget := range group.Budgets {
		charged, price := a.chargedTo(budget, g, e)
		cost := e.costOfTemplate(group)
		for _, name := range g.Names {
			charged.add(cost, 1)
			price += group.Price
			for _, key := range slices.Sorted(maps.Keys(budget.Limits)) {
				limit := budget.Limits[key]
				nodes := charged[corev1.ResourcePods]
				var isPast bool
				var reached string
				switch key {
				case nodegroup.PricePerHour:
					isPast = group.Price > 0 && price > limit.AsApproximateFloat64()+priceTolerance*float64(nodes)
					reached = fmt.Sprintf("%.2f", price)
				case nodegroup.Nodes:
					isPast, reached = float64(nodes) > limit.AsApproximateFloat64(), fmt.Sprint(nodes)
				default:
					total := quantityOf(key, charged[key])
					isPast, reached = cost[key] > 0 && total.Cmp(limit) > 0, total.String()
				}
				if isPast {
					return &Violation{
						Rule: ruleBudget, Node: name, Quota: "Budget " + budget.Name, Resource: string(key),
						Message: fmt.Sprintf("node %s takes budget %s to %s of %s, past its limit of %s",
							name, budget.Name, reached, key, &limit),
					}
				}
			}
		}
	}
	return nil
}

// chargedTo adds up the nodes of a budget's groups that surely counted before a grant. Each counts as one pod, and has
// the price that its group has at the grant.
func (a *Auditor) chargedTo(budget *nodegroup.Budget, g *grant, e *evidence) (charged amounts, price float64) {
	charged = amounts{}
	for tenant := range a.nodesOf {
		for nodes := range e.nodesBefore(g, tenant) {
			if nodes.spec == nil || !budget.Covers(nodes.spec.Name) {
				continue
			}
			charged.add(nodes.cost, nodes.count)
			if current := a.groupAt(nodes.spec.Name, g.Time); current != nil {
				price += current.Price * float64(nodes.count)
			}
		}
	}
	return charged, price
}
