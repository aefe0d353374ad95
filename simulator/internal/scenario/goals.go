package scenario

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/display"
)

// validateGoals rejects a goal with a negative bound, no bound or an unknown tenant. It warns of a cost goal if no
// group has a price.
func (s *Scenario) validateGoals() error {
	tenants := s.tenants()
	for i, goal := range s.Goals {
		field := fmt.Sprintf("goals[%d]", i)
		for _, bound := range []struct {
			name       string
			isNegative bool
		}{
			{"p95Wait", isNegative(goal.P95Wait)}, {"meanWait", isNegative(goal.MeanWait)},
			{"maxWait", isNegative(goal.MaxWait)}, {"p95PodWait", isNegative(goal.P95PodWait)},
			{"p95ScaleUp", isNegative(goal.P95ScaleUp)}, {"p99Loop", isNegative(goal.P99Loop)},
			{"autoscalerMemory", goal.AutoscalerMemory != nil && goal.AutoscalerMemory.Sign() < 0},
			{"cost", ptr.Deref(goal.Cost, 0) < 0}, {"refusals", ptr.Deref(goal.Refusals, 0) < 0},
		} {
			if bound.isNegative {
				return s.Errorf(field+"."+bound.name, negative)
			}
		}
		hasPrice := func(group builder.NodeGroup) bool { return ptr.Deref(group.Price, 0) > 0 }
		switch {
		case goal == Goal{Tenant: goal.Tenant}:
			return s.Errorf(field, "needs p95Wait, meanWait, maxWait, cost, refusals, "+
				"p95PodWait, p95ScaleUp, p99Loop or autoscalerMemory")
		case goal.Tenant != "" && (goal.P99Loop != nil || goal.AutoscalerMemory != nil):
			return s.Errorf(field+".tenant",
				"p99Loop and autoscalerMemory are of the whole run; give them their own goal")
		case goal.Tenant != "" && !slices.Contains(tenants, goal.Tenant):
			return s.Errorf(field+".tenant", "%q is no namespace, cluster quota or queue of the scenario, which has %s",
				goal.Tenant, cmp.Or(display.FirstFew(tenants), "none"))
		case goal.Cost != nil && !slices.ContainsFunc(s.Config.NodeGroups, hasPrice):
			s.Warnings = append(s.Warnings, s.Errorf(field+".cost", "no group has a price, so the cost is 0").Error())
		}
	}
	return nil
}

// tenants returns the sorted names that a goal may use: the groups' tenants, the namespaces of objects and traces, and
// the cluster-scoped objects that define a tenant.
func (s *Scenario) tenants() []string {
	names := sets.New[string]()
	for _, spec := range s.Config.Specs() {
		names.Insert(spec.Tenant.Name())
	}
	owners := sets.New("Namespace", "Profile", "ClusterQueue")
	owners.Insert("ResourceQuota", "ClusterResourceQuota", "Tenant", "GlobalResourceQuota")
	for _, o := range slices.Concat(s.Objects...) {
		names.Insert(o.Namespace)
		if o.Namespace == "" && owners.Has(o.Kind) {
			names.Insert(o.Name)
		}
	}
	for _, r := range s.Replays {
		if r != nil {
			names.Insert(r.Namespaces...)
		}
	}
	return sets.List(names.Delete(""))
}
