package auditor

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestKueueRulesCharge(t *testing.T) {
	rules := kueueRulesIn([]byte(`{"resources": {"excludeResourcePrefixes": ["net/"], "transformations": [
		{"input": "cpu", "outputs": {"credits": 3}},
		{"input": "vram", "strategy": "Replace", "multiplyBy": "card", "outputs": {"credits": "1Ki"}},
		{"input": "voucher", "strategy": "Replace", "outputs": {"credits": -10}}]}}`))
	for name, c := range map[string]struct{ size, want amounts }{
		"excluded":        {amounts{"net/port": 2, "pods": 1}, amounts{"pods": 1}},
		"rounded up":      {amounts{"cpu": 500}, amounts{"cpu": 500, "credits": 2}},
		"multiplied":      {amounts{"vram": 4, "card": 2}, amounts{"card": 2, "credits": 8192}},
		"never below own": {amounts{"voucher": 1, "credits": 5}, amounts{"credits": 5}},
	} {
		testcheck.Equal(t, name, c.want, rules.charge(c.size))
		testcheck.Equal(t, name+", without rules", c.size, kueueRulesIn(nil).charge(c.size))
	}
}
