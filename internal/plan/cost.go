package plan

import (
	"math"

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
// ceilings and the budgets allow. Groups that are stopped by the same limit cannot each use all of it.
func maxCostPerHour(verdict *quotaguard.Verdict) (cost float64) {
	var order []quotaguard.Limit
	stoppedBy := map[sharedLimit][]growth{}
	for i, spec := range verdict.Specs() {
		cost += float64(verdict.Groups[i].Size) * spec.Price
		nodes, limit := verdict.Ceiling(spec.Name)
		key := sharedLimit{limit.Quota, limit.Flavor, limit.Key}
		if limit.Quota == nil || spec.RoundUp {
			cost += float64(nodes) * spec.Price
			continue
		}
		if stoppedBy[key] == nil {
			order = append(order, limit)
		}
		stoppedBy[key] = append(stoppedBy[key], growth{spec, nodes})
	}
	for _, limit := range order {
		joint := jointCost(stoppedBy[sharedLimit{limit.Quota, limit.Flavor, limit.Key}])
		if limit.Key == nodegroup.PricePerHour {
			joint = min(joint, roomIn(verdict, limit.Quota))
		}
		cost += joint
	}
	return math.Round(cost*1e6) / 1e6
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

// roomIn returns how much money a budget has left.
func roomIn(verdict *quotaguard.Verdict, budget *quotaguard.Quota) (room float64) {
	for _, f := range verdict.Budgets() {
		if f.Quota == budget && f.Key == nodegroup.PricePerHour {
			room = max(f.Hard.AsApproximateFloat64()-f.Used.AsApproximateFloat64(), 0)
		}
	}
	return room
}
