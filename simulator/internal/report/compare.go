package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/display"
)

// Run is a report under the name that the user gave it.
type Run struct {
	Name string
	*Report
}

// comparison is a table with a column for each run. With two runs, a last one has the change.
type comparison struct {
	runs []Run
	rows []string
}

func (c *comparison) text(label string, of func(*Report) string) {
	for _, run := range c.runs {
		label += "\t" + of(run.Report)
	}
	c.rows = append(c.rows, label+"\t")
}

// figure takes NaN from a run that does not have it, and leaves out a row that no run has.
func (c *comparison) figure(label string, decimals int, of func(*Report) float64) {
	if !slices.ContainsFunc(c.runs, func(run Run) bool { return !math.IsNaN(of(run.Report)) }) {
		return
	}
	write := func(r *Report) string { return strings.Replace(fmt.Sprintf("%.*f", decimals, of(r)), "NaN", "-", 1) }
	c.text(label, write)
	a, b := c.runs[0].Report, c.runs[1].Report
	change, least, last := of(b)-of(a), math.Pow10(-decimals)/2, &c.rows[len(c.rows)-1]
	if len(c.runs) == 2 && math.Abs(change) >= least {
		if *last += fmt.Sprintf("%+.*f", decimals, change); of(a) >= least {
			*last += fmt.Sprintf(" (%+.0f%%)", 100*change/of(a))
		}
	}
}

func (c *comparison) count(label string, of func(*Report) int) {
	c.figure(label, 0, func(r *Report) float64 { return float64(of(r)) })
}

func only(has bool, value float64) float64 {
	if has {
		return value
	}
	return math.NaN()
}

// byName adds a row for each name that any run gives a figure. A run that does not gets absent.
func (c *comparison) byName(prefix string, decimals int, absent float64, of func(*Report) map[string]float64) {
	figures, names := map[*Report]map[string]float64{}, sets.New[string]()
	for _, run := range c.runs {
		figures[run.Report] = of(run.Report)
		names = names.Union(sets.KeySet(figures[run.Report]))
	}
	for _, name := range sets.List(names) {
		c.figure(prefix+name, decimals, func(r *Report) float64 {
			if figure, found := figures[r][name]; found {
				return figure
			}
			return absent
		})
	}
}

func (c *comparison) byNamespace(decimals int, of func(*Tenant) float64) {
	c.byName("  of ", decimals, math.NaN(), func(r *Report) map[string]float64 {
		figures := map[string]float64{}
		for _, t := range r.Tenants {
			if t.IsNamespace() {
				figures[t.Name] = of(t)
			}
		}
		return figures
	})
}

func (c *comparison) addJobs() {
	jobs := func(label string, of func(Jobs) int) {
		c.figure(label, 0, func(r *Report) float64 { return only(r.Jobs.Submitted > 0, float64(of(r.Jobs))) })
	}
	wait := func(label string, of func(Jobs) float64) {
		c.figure(label, 1, func(r *Report) float64 { return only(r.Jobs.Started() > 0, of(r.Jobs)) })
	}
	wait("Mean job wait (s)", func(j Jobs) float64 { return j.MeanWait })
	wait("95th percentile job wait (s)", func(j Jobs) float64 { return j.P95Wait })
	c.byNamespace(1, func(t *Tenant) float64 { return only(t.Jobs.Started() > 0, t.Jobs.P95Wait) })
	wait("Longest job wait (s)", func(j Jobs) float64 { return j.MaxWait })
	jobs("Jobs submitted", func(j Jobs) int { return j.Submitted })
	jobs("Jobs finished", func(j Jobs) int { return j.Finished })
	jobs("Jobs never started", func(j Jobs) int { return j.NeverStarted })
}

func (c *comparison) addCosts() {
	decimals := 4
	if slices.ContainsFunc(c.runs, func(run Run) bool { return run.Cost >= 10 }) {
		decimals = 2
	}
	c.figure("Cost", decimals, func(r *Report) float64 { return only(r.Cost > 0, r.Cost) })
	c.byNamespace(decimals, func(t *Tenant) float64 { return only(t.Cost > 0, t.Cost) })
	c.figure("  idle", decimals, func(r *Report) float64 { return only(r.Cost > 0, r.IdleCost) })
	c.figure("GPU-hours", 4, func(r *Report) float64 { return r.Totals().GPUHours })
	c.byNamespace(4, func(t *Tenant) float64 { return only(t.GPUHours > 0, t.GPUHours) })
	c.figure("  idle", 4, func(r *Report) float64 {
		return only(r.Engine != "" && r.Totals().GPUHours > 0, r.Totals().IdleGPUHours)
	})
	c.figure("Node-hours", 4, func(r *Report) float64 { return r.Totals().NodeHours })
}

// Compare sets two runs or more side by side.
func Compare(runs ...Run) string {
	c := &comparison{runs: runs, rows: []string{""}}
	for _, run := range runs {
		c.rows[0] += "\t" + run.Name
	}
	if c.rows[0] += "\t"; len(runs) == 2 {
		c.rows[0] += "CHANGE"
	}
	c.text("Verdict", (*Report).Status)
	c.addJobs()
	c.addCosts()
	c.text("Guard", func(r *Report) string { return map[bool]string{true: "on", false: "off"}[r.Guard] })
	c.text("Autoscaler", func(r *Report) string { return r.Autoscaler })
	c.text("Timers", func(r *Report) string { return cmp.Or(r.Timers, "-") })
	c.figure("Length (s)", 0, func(r *Report) float64 { return r.Seconds })
	c.count("Peak nodes", func(r *Report) int { return r.PeakNodes })
	c.byName("  in ", 0, 0, func(r *Report) map[string]float64 {
		peaks := map[string]float64{}
		for _, g := range r.Groups {
			peaks[g.Name] = float64(g.PeakNodes)
		}
		return peaks
	})
	c.count("Pods started", func(r *Report) int { return r.Waits.Pods })
	c.figure("Median pod wait (s)", 1, func(r *Report) float64 { return r.Waits.Median })
	c.figure("95th percentile pod wait (s)", 1, func(r *Report) float64 { return r.Waits.P95 })
	c.figure("Longest pod wait (s)", 1, func(r *Report) float64 { return r.Waits.Max })
	c.count("Refusals", func(r *Report) int { return r.Totals().Refusals })
	c.count("Backoffs", func(r *Report) int { return r.Totals().Backoffs })
	c.count("Violations", func(r *Report) int { return len(r.Violations) })
	return display.Table(c.rows)
}
