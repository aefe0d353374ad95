package quotaguard

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/nodegroup"
)

func TestABudgetCapsWholeNodes(t *testing.T) {
	under := func(limits string) groupOption {
		b := &nodegroup.Budget{Name: limits, Limits: list(limits)}
		return func(g *Group) { g.Budgets = append(g.Budgets, b) }
	}
	priced := func(price float64) groupOption { return func(g *Group) { g.Price = price } }
	const node = "cpu=4"
	tenant, cores := forNamespace("a"), under("cpu=22")
	for name, c := range map[string]struct {
		groups []part
		want   map[string]int
	}{
		"over two groups": {
			[]part{groupOf("g", node, tenant, cores, withNodes(2)), groupOf("h", "cpu=8", tenant, cores)},
			map[string]int{"g": 3, "h": 1},
		},
		"from the grant until the node is gone": {
			[]part{groupOf("g", node, tenant, cores, withNodes(1, starting), withNodes(2, deleting))},
			map[string]int{"g": 2},
		},
		"whatever the rounding": {[]part{groupOf("g", node, tenant, cores, roundingUp)}, map[string]int{"g": 5}},
		"whatever the minSize":  {[]part{groupOf("g", node, cores, sized(9, 100))}, map[string]int{"g": 5}},
		"in money, exactly": {
			[]part{groupOf("g", node, tenant, priced(0.1), under("pricePerHour=0.3"))}, map[string]int{"g": 3},
		},
		"by the tighter of two": {
			[]part{groupOf("g", node, tenant, cores, under("nodes=2"))}, map[string]int{"g": 2},
		},
		"after it was lowered": {
			[]part{groupOf("g", node, tenant, under("nodes=1"), withNodes(3))}, map[string]int{"g": 0},
		},
	} {
		verdict := Evaluate(snapshot(append(c.groups, quotaIn("a", "requests.cpu=400"))...))
		testcheck.Equal(t, name, c.want, headrooms(verdict))
		testcheck.Equal(t, name+": the rule", Budget, verdict.Groups[0].Limit.Rule)
	}
}
