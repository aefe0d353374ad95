package plan

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
)

// growth is how far a group could grow by itself, whatever the demand.
type growth struct {
	*nodegroup.Spec
	nodes int
}

// sharedLimit identifies a limit that stops some groups.
type sharedLimit struct {
	quota  *quotaguard.Quota
	flavor string
	key    corev1.ResourceName
}

// maxCostPerHour returns an upper bound on what an hour can cost, if every group grows as far as its maxSize, the
// ceilings and the budgets allow.
func maxCostPerHour(rules *quotaguard.Verdict, isEnforced bool) (cost float64) {
	verdict := rules.InEffect()
	for i, spec := range verdict.Specs() {
		cost += float64(verdict.Groups[i].Size) * spec.Price
	}
	more := costOfGrowth(verdict, func(*nodegroup.Spec) bool { return true })
	for _, f := range verdict.Budgets() {
		isOutside := func(spec *nodegroup.Spec) bool {
			isIt := func(b *nodegroup.Budget) bool { return b.Name == f.Quota.Object.Name }
			return !slices.ContainsFunc(spec.Budgets, isIt)
		}
		if f.Key == nodegroup.PricePerHour && isEnforced {
			room := max(f.Hard.AsApproximateFloat64()-f.Used.AsApproximateFloat64(), 0)
			more = min(more, room+costOfGrowth(verdict, isOutside))
		}
	}
	return math.Round((cost+more)*1e6) / 1e6
}

// costOfGrowth bounds the price of the new nodes of some groups. Those that are stopped by the same limit cannot each
// use all of it.
func costOfGrowth(verdict *quotaguard.Verdict, includes func(*nodegroup.Spec) bool) (cost float64) {
	var order []sharedLimit
	stoppedBy := map[sharedLimit][]growth{}
	for _, spec := range verdict.Specs() {
		nodes, limit := verdict.Ceiling(spec.Name)
		key := sharedLimit{limit.Quota, limit.Flavor, limit.Key}
		switch {
		case !includes(spec):
		case limit.Quota == nil || spec.RoundUp:
			cost += float64(nodes) * spec.Price
		default:
			if stoppedBy[key] == nil {
				order = append(order, key)
			}
			stoppedBy[key] = append(stoppedBy[key], growth{spec, nodes})
		}
	}
	for _, key := range order {
		cost += jointCost(stoppedBy[key])
	}
	return cost
}

// jointCost bounds the price of the new nodes of groups that share the limit which stops them. A group that fits n
// nodes takes more than 1/(n+1) of the room with each. Groups with the same node fit n together.
func jointCost(groups []growth) float64 {
	spare := 0
	for _, g := range groups {
		if g.nodes != groups[0].nodes || !equality.Semantic.DeepEqual(g.Resources, groups[0].Resources) {
			spare = 1
		}
	}
	var apart, together float64
	for _, g := range groups {
		apart += float64(g.nodes) * g.Price
		if g.nodes > 0 {
			together = max(together, float64(g.nodes+spare)*g.Price)
		}
	}
	return min(apart, together)
}
