package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/quotamark/quotamark/internal/display"
)

// Trial is the stored result of one run of a sweep, from which that sweep can resume.
type Trial struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Inputs is a hash of the program, the files and the options. SeedOffset counts from the sweep's first seed.
	Inputs     string    `json:"inputs"`
	SeedOffset int       `json:"seedOffset"`
	Result     *SweepRun `json:"result"`
}

// NewTrial returns a Trial to store.
func NewTrial(inputs string, seedOffset int, result *SweepRun) *Trial {
	return &Trial{APIVersion, "SweepTrial", inputs, seedOffset, result}
}

// JSON returns the content of its file.
func (t *Trial) JSON() ([]byte, error) { return marshalIndented(t) }

// Combine sums up the runs of one candidate, which are indexed by seed and then by the case of --over. It has passed if
// all have, and costs their mean. Its jobs and goals are those of the first run that has failed, or else of the one
// that has left the most jobs waiting.
func Combine(bySeed [][]*SweepRun) *SweepRun {
	all := slices.Concat(bySeed...)
	combined := *slices.MaxFunc(all, func(a, b *SweepRun) int {
		return a.Jobs.NeverStarted + a.Jobs.Stalled - b.Jobs.NeverStarted - b.Jobs.Stalled
	})
	if i := slices.IndexFunc(all, func(r *SweepRun) bool { return !r.Passed }); i >= 0 {
		combined = *all[i]
	}
	combined.Seeds = len(bySeed)
	combined.IdleCost, combined.Warnings, combined.Unplayed = 0, []string{}, map[string]int{}
	var costs, waits []float64
	for _, runs := range bySeed {
		cost := 0.0
		for _, r := range runs {
			cost += r.Cost / float64(len(runs))
			waits = append(waits, r.chartedSeconds())
			combined.IdleCost += r.IdleCost / float64(len(all))
			combined.PeakNodes = max(combined.PeakNodes, r.PeakNodes)
			maps.Copy(combined.Unplayed, r.Unplayed)
			for _, warning := range r.Warnings {
				if !slices.Contains(combined.Warnings, warning) {
					combined.Warnings = append(combined.Warnings, warning)
				}
			}
		}
		costs = append(costs, cost)
	}
	combined.CostRange = [2]float64{slices.Min(costs), slices.Max(costs)}
	combined.WaitRange = [2]float64{slices.Min(waits), slices.Max(waits)}
	// The mean of equal costs must not differ from them in its last digit.
	combined.Cost = min(max(Total(costs)/float64(len(costs)), combined.CostRange[0]), combined.CostRange[1])
	combined.SeedCosts = costs
	return &combined
}

// isTiedWith reports whether the run costs at most 1% more than the cheapest, or no more than noise explains: twice the
// standard error of the difference. It compares them seed by seed, since a seed may give both a heavier load.
func (r *SweepRun) isTiedWith(cheapest *SweepRun) bool {
	excess, noise := r.Cost-cheapest.Cost, 0.0
	var differences []float64
	for i := range min(len(r.SeedCosts), len(cheapest.SeedCosts)) {
		differences = append(differences, r.SeedCosts[i]-cheapest.SeedCosts[i])
	}
	if len(differences) > 0 {
		excess = stat.Mean(differences, nil)
	}
	if len(differences) > 1 {
		noise = 2 * stat.StdErr(stat.StdDev(differences, nil), float64(len(differences)))
	}
	return excess <= max(cheapest.Cost/100, noise)
}

// passingByCost returns the runs that have passed, the cheapest first.
func (s *Sweep) passingByCost() []*SweepRun {
	passing := slices.DeleteFunc(slices.Clone(s.Runs), func(r *SweepRun) bool { return !r.Passed })
	slices.SortStableFunc(passing, func(a, b *SweepRun) int { return cmp.Compare(a.Cost, b.Cost) })
	return passing
}

// Leaders returns the runs that are worth more seeds: the best, the three cheapest that have passed, and up to ten in
// all that cost at most a tenth more than the cheapest.
func (s *Sweep) Leaders() (leaders []*SweepRun) {
	const minLeaders, maxLeaders = 3, 10
	passing := s.passingByCost()
	for i, r := range passing {
		if r == s.Best || i < minLeaders || (i < maxLeaders && r.Cost <= 1.1*passing[0].Cost) {
			leaders = append(leaders, r)
		}
	}
	return leaders
}

// Range formats the range of the run's cost, or returns "-" if it has had only one seed.
func (r *SweepRun) Range() string {
	if r.Seeds < 2 {
		return "-"
	}
	return Amount(r.CostRange[0]) + " to " + Amount(r.CostRange[1])
}

// Optimum is what a search has found. Users rely on its JSON.
type Optimum struct {
	Vars map[string]string `json:"vars"`
	// Runs counts the simulations of the search.
	Runs     int            `json:"runs"`
	Cost     float64        `json:"cost"`
	Unplayed map[string]int `json:"unplayed,omitempty"`
}

// Summary describes it in a few lines, with the variables in the order of names.
func (o *Optimum) Summary(names []string) string {
	lines := []string{
		Setting(names, o.Vars),
		fmt.Sprintf("This meets the goals, at a cost of %s, and no value can go one step lower. The search took %s.",
			Amount(o.Cost), display.Plural(o.Runs, "run")),
	}
	if len(o.Unplayed) > 0 {
		lines = append(lines, "INCOMPLETE: not simulated: "+firstFewNames(o.Unplayed)+".")
	}
	return strings.Join(lines, "\n")
}
