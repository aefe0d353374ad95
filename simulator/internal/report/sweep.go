package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/display"
)

// Sweep is the content of sweep.json, whose fields must stay compatible.
type Sweep struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Scenario   string `json:"scenario"`
	// Varied names the variables, in the order in which they were given.
	Varied []string `json:"varied"`
	// Over names the variables with each of whose values a run had to pass.
	Over []string    `json:"over,omitempty"`
	Runs []*SweepRun `json:"runs"`
	// Tied holds the numbers of the runs that passed, and that cannot be told from the cheapest of them.
	Tied []int `json:"tied"`
	// Best is the first of those, or nil if no run passed.
	Best *SweepRun `json:"best"`
}

// SweepRun is the result of the run for one combination of the variables' values.
type SweepRun struct {
	Number    int               `json:"number"`
	Vars      map[string]string `json:"vars"`
	Passed    bool              `json:"passed"`
	Failure   string            `json:"failure,omitempty"`
	Cost      float64           `json:"cost"`
	IdleCost  float64           `json:"idleCost"`
	PeakNodes int               `json:"peakNodes"`
	Jobs      Jobs              `json:"jobs"`
	Goals     []Goal            `json:"goals"`
	Warnings  []string          `json:"warnings"`
	Unplayed  map[string]int    `json:"unplayed,omitempty"`
	// FailedWith names the seed and the values of --over with which it failed, unless that was the only run.
	FailedWith string `json:"failedWith,omitempty"`
	// Seeds is on how many it was run. CostRange and WaitRange hold the lowest and the highest cost of a seed, and
	// charted wait of any run.
	Seeds     int        `json:"seeds,omitempty"`
	CostRange [2]float64 `json:"costRange,omitzero"`
	WaitRange [2]float64 `json:"waitRange,omitzero"`
	// SeedCosts holds its cost with each seed. Cost is their mean.
	SeedCosts []float64 `json:"seedCosts,omitempty"`
}

// SweepRunOf returns the part of a run's report that a sweep shows.
func SweepRunOf(number int, vars map[string]string, r *Report) *SweepRun {
	failure, _, _ := strings.Cut(r.Failure, "\n")
	return &SweepRun{
		Number: number, Vars: vars, Passed: r.Passed, Failure: failure, Cost: r.Cost, IdleCost: r.IdleCost,
		PeakNodes: r.PeakNodes, Jobs: r.Jobs, Goals: r.Goals, Warnings: r.Warnings, Unplayed: r.Unplayed,
	}
}

// NewSweep returns the sweep of some runs, with those that are tied for the lowest cost.
func NewSweep(scenario string, varied []string, runs []*SweepRun) *Sweep {
	s := &Sweep{APIVersion: APIVersion, Kind: "Sweep", Scenario: scenario, Varied: varied, Runs: runs, Tied: []int{}}
	passing := s.passingByCost()
	for _, run := range runs {
		if run.Passed && run.isTiedWith(passing[0]) {
			s.Tied = append(s.Tied, run.Number)
			s.Best = cmp.Or(s.Best, run)
		}
	}
	return s
}

// IsTied reports whether a run is one of several that are tied for the lowest cost.
func (s *Sweep) IsTied(run *SweepRun) bool {
	return len(s.Tied) > 1 && slices.Contains(s.Tied, run.Number)
}

// Render returns sweep.json and sweep.html.
func (s *Sweep) Render() (Files, error) {
	return render(map[string]renderer{"sweep.json": s.JSON, "sweep.html": s.html})
}

// JSON returns the content of sweep.json.
func (s *Sweep) JSON() ([]byte, error) { return marshalIndented(s) }

// Setting formats variables as NAME=VALUE, in the order of names.
func Setting(names []string, vars map[string]string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = name + "=" + vars[name]
	}
	return strings.Join(parts, " ")
}

// Verdict names the best run in one line, or says that none passed.
func (s *Sweep) Verdict() string {
	best := s.Best
	if best == nil {
		return "No run passed."
	}
	what := "passed; the scenario has no goals"
	if len(best.Goals) > 0 {
		what = "meets the goals"
	}
	text := fmt.Sprintf("%s, at %s, is the cheapest that %s.", Setting(s.Varied, best.Vars), Amount(best.Cost), what)
	if len(s.Tied) > 1 {
		var others []string
		for _, number := range s.Tied[1:] {
			others = append(others, strconv.Itoa(number))
		}
		text = fmt.Sprintf("%s, at %s, %s. It is tied for the lowest cost, within the noise or 1%%, with run %s.",
			Setting(s.Varied, best.Vars), Amount(best.Cost), what, display.FirstFew(others))
	}
	if best.Jobs.NeverStarted > 0 {
		text += fmt.Sprintf(" In it, %s never started.", display.Plural(best.Jobs.NeverStarted, "job"))
	}
	if best.Jobs.Stalled > 0 {
		text += fmt.Sprintf(" In it, %s stalled after an eviction.", display.Plural(best.Jobs.Stalled, "job"))
	}
	if len(best.Unplayed) > 0 {
		text = fmt.Sprintf("INCOMPLETE: %s Not simulated: %s.", text, firstFewNames(best.Unplayed))
	}
	return text
}

// Outcome says how a run went. If it failed by missing goals, that is the first missed goal with its figure.
func (r *SweepRun) Outcome() string {
	if r.FailedWith != "" {
		return r.outcome() + ", with " + r.FailedWith
	}
	return r.outcome()
}

func (r *SweepRun) outcome() string {
	missed := slices.DeleteFunc(slices.Clone(r.Goals), func(g Goal) bool { return g.Met })
	switch {
	case r.Passed && len(r.Unplayed) > 0:
		return "INCOMPLETE"
	case r.Passed && len(r.Goals) > 0:
		return "met"
	case r.Passed:
		return "passed"
	case len(missed) == 0 || !strings.Contains(r.Failure, missed[0].String()):
		return "failed: " + r.Failure
	case len(missed) > 1:
		return fmt.Sprintf("%s, and %d more", missed[0], len(missed)-1)
	}
	return missed[0].String()
}

// Summary is the sweep as text for a terminal.
func (s *Sweep) Summary() string {
	const columns = "COST\tRANGE\tIDLE\tPEAK NODES\tJOBS NEVER STARTED\tMEAN WAIT\tP95\tLONGEST\tGOALS"
	rows := []string{"RUN\t" + strings.Join(s.Varied, "\t") + "\t" + columns}
	for _, r := range s.Runs {
		j := r.Jobs
		row := []string{strconv.Itoa(r.Number)}
		for _, name := range s.Varied {
			row = append(row, r.Vars[name])
		}
		rows = append(rows, strings.Join(append(row,
			Amount(r.Cost), r.Range(), Percent(r.IdleCost, r.Cost), Count(r.PeakNodes), Count(j.NeverStarted),
			j.Wait(j.MeanWait), j.Wait(j.P95Wait), j.Wait(j.MaxWait), r.Outcome(),
		), "\t"))
	}
	return display.Table(rows) + "\n" + list("Warnings", s.Warnings()) + s.Verdict() + "\n"
}

// Warnings lists each of the runs' warnings once. One that only some runs have says how many, and which was the first.
func (s *Sweep) Warnings() (warnings []string) {
	counts := map[string]int{}
	for _, run := range s.Runs {
		for _, warning := range run.Warnings {
			counts[warning]++
		}
	}
	for _, run := range s.Runs {
		for _, warning := range run.Warnings {
			if count := counts[warning]; count == len(s.Runs) {
				warnings = append(warnings, warning)
			} else if count > 0 {
				warnings = append(warnings, fmt.Sprintf("in %s, first in run %d: %s",
					display.Plural(count, "run"), run.Number, warning))
			}
			delete(counts, warning)
		}
	}
	return warnings
}
