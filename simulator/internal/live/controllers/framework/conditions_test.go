package framework

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestConditions(t *testing.T) {
	for name, tc := range map[string]struct {
		set         []string
		want        []string
		wantOutcome string
	}{
		"none":                 {nil, nil, Running},
		"set twice":            {[]string{Running, Running}, []string{"Running=True"}, Running},
		"success ends running": {[]string{Running, Succeeded}, []string{"Running=False", "Succeeded=True"}, Succeeded},
		"failure comes last": {
			[]string{Created, Failed}, []string{"Created=True", "Running=False", "Failed=True"}, Failed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var conditions Conditions
			for _, conditionType := range tc.set {
				conditions.Set(conditionType, "")
			}
			var got []string
			for _, condition := range conditions {
				got = append(got, condition.Type+"="+string(condition.Status))
			}
			testcheck.Equal(t, "conditions", tc.want, got)
			testcheck.Equal(t, "outcome", tc.wantOutcome, conditions.Outcome())
			testcheck.Equal(t, "ended", tc.wantOutcome != Running, conditions.Ended())
		})
	}
}
