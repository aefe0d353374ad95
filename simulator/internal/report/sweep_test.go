package report

import (
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestASweepsValuesStayText(t *testing.T) {
	run := func(number int, cost float64, passed bool) *SweepRun {
		return &SweepRun{
			Number: number, Vars: map[string]string{hostile: hostile}, Cost: cost, Passed: passed, Failure: hostile,
			Goals: []Goal{{Tenant: hostile, Name: "maxWait", Limit: 60, Met: passed}}, Warnings: []string{hostile},
		}
	}
	s := NewSweep(hostile, []string{hostile}, []*SweepRun{run(1, 5, false), run(2, 9, true), run(3, 9, true)})
	testcheck.Equal(t, "the earlier of the cheapest that pass", 2, s.Best.Number)
	page, err := s.html()
	testcheck.NoError(t, err)
	testcheck.Lacks(t, "the page", string(page), "<img")
	testcheck.Contains(t, "the page", string(page), "&lt;img", ">2, 3<")
}

func TestRunsAreTiedWithinTheNoiseOrOnePercent(t *testing.T) {
	candidate := func(number int, costs ...float64) *SweepRun {
		var bySeed [][]*SweepRun
		for _, cost := range costs {
			bySeed = append(bySeed, []*SweepRun{{Number: number, Cost: cost, Passed: cost > 0}})
		}
		return Combine(bySeed)
	}
	s := NewSweep("s", nil, []*SweepRun{
		candidate(1, 1100, 1101), candidate(2, 990, 1070), candidate(3, 1000, 1000), candidate(4, 1009),
		candidate(5, 1029, 1031), candidate(6, 900, 0),
	})
	testcheck.Equal(t, "tied", []int{2, 3, 4}, s.Tied)
	testcheck.Contains(t, "the summary", s.Summary(), "990.00 to 1,070", "at 1,030", "with run 3, 4")
	s = NewSweep("s", nil, []*SweepRun{candidate(1, 840, 1200), candidate(2, 700, 1000)})
	testcheck.Equal(t, "tied, where a seed raises both costs", []int{2}, s.Tied)

	stuck := &SweepRun{Passed: true, Jobs: Jobs{Submitted: 2, NeverStarted: 1}}
	testcheck.Equal(t, "the jobs of two cases", stuck.Jobs, Combine([][]*SweepRun{{{Passed: true}, stuck}}).Jobs)
}
