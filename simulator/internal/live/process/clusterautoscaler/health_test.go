package clusterautoscaler

import "testing"

func TestOnlyConsecutiveFailedLoopsCount(t *testing.T) {
	var h health
	for _, step := range []struct {
		loops   uint64
		errors  float64
		failing bool
	}{
		{5, 0, false}, {7, 2, false}, {8, 2, false}, {10, 4, false}, {11, 5, true}, {11, 5, true}, {12, 5, false},
	} {
		got := h.observe(counters{step.loops, map[string]float64{"internalError": step.errors}})
		if got != step.failing {
			t.Errorf("at %d loops and %v errors: failing is %t, want %t", step.loops, step.errors, got, step.failing)
		}
	}
}
