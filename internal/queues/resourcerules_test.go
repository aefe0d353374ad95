package queues

import (
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/resources"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestResourceRulesApply(t *testing.T) {
	credits := func(perUnit string) corev1.ResourceList {
		return corev1.ResourceList{"credits": resource.MustParse(perUnit)}
	}
	rules := &ResourceRules{
		ExcludedPrefixes: []string{"net/", "po"},
		Transformations: map[corev1.ResourceName]Transformation{
			"cpu":      {Outputs: credits("3")},
			"slice":    {Replace: true, Outputs: credits("0.5")},
			"vram":     {Replace: true, MultiplyBy: "card", Outputs: credits("1")},
			"lane":     {Replace: true, MultiplyBy: "net/port", Outputs: credits("1")},
			"voucher":  {Replace: true, Outputs: credits("-10")},
			"net/port": {Outputs: credits("100")},
		},
	}
	type amounts = resources.Amounts
	for name, c := range map[string]struct{ requests, want amounts }{
		"no rule applies":        {amounts{"memory": 7, "pods": 1}, amounts{"memory": 7, "pods": 1}},
		"excluded before all":    {amounts{"net/port": 2, "lane": 3}, amounts{"credits": 3}},
		"retained, in cores":     {amounts{"cpu": 2000}, amounts{"cpu": 2000, "credits": 6}},
		"summed and then raised": {amounts{"cpu": 500, "slice": 2}, amounts{"cpu": 500, "credits": 3}},
		"multiplied":             {amounts{"vram": 40, "card": 2}, amounts{"card": 2, "credits": 80}},
		"no multiplier":          {amounts{"vram": 40}, amounts{"credits": 40}},
		"outputs offset":         {amounts{"vram": 14, "voucher": 1}, amounts{"credits": 4}},
		"a request is not":       {amounts{"credits": 5, "voucher": 1}, amounts{"credits": 5}},
	} {
		t.Run(name, func(t *testing.T) {
			given := maps.Clone(c.requests)
			testcheck.Equal(t, "charged", c.want, rules.Apply(c.requests))
			testcheck.Equal(t, "the requests afterwards", given, c.requests)
			testcheck.Equal(t, "charged without rules", given, (*ResourceRules)(nil).Apply(c.requests))
		})
	}
}
