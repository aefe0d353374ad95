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
