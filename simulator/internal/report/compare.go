package report

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/display"
)

// Run is a report under the name that the user gave it.
type Run struct {
	Name string
	*Report
}

// comparisonTable has a column for each run. With exactly two runs, a last column shows the change.
type comparisonTable struct {
	runs []Run
	rows []string
}

// text adds a row with the text that of returns for each run.
func (c *comparisonTable) text(label string, of func(*Report) string) {
	for _, run := range c.runs {
		label += "\t" + of(run.Report)
	}
	c.rows = append(c.rows, label+"\t")
}

// figure adds a row of numbers, with the change if there are two runs. of returns NaN for a run that lacks the figure,
// which is shown as "-". The row is omitted if all runs lack it.
func (c *comparisonTable) figure(label string, decimals int, of func(*Report) float64) {
	if !slices.ContainsFunc(c.runs, func(run Run) bool { return !math.IsNaN(of(run.Report)) }) {
		return
	}
	c.text(label, func(r *Report) string {
		value := of(r)
		if math.IsNaN(value) {
			return "-"
		}
		return fmt.Sprintf("%.*f", decimals, value)
	})
	before, after := of(c.runs[0].Report), of(c.runs[1].Report)
	change := after - before
	// A smaller value would print as zero.
	minVisible := math.Pow10(-decimals) / 2
	if len(c.runs) == 2 && math.Abs(change) >= minVisible {
		row := &c.rows[len(c.rows)-1]
		*row += fmt.Sprintf("%+.*f", decimals, change)
		if before >= minVisible {
			*row += fmt.Sprintf(" (%+.0f%%)", 100*change/before)
		}
	}
}

// count adds a row of whole numbers.
func (c *comparisonTable) count(label string, of func(*Report) int) {
	c.figure(label, 0, func(r *Report) float64 { return float64(of(r)) })
}

// valueIf returns value if has is true, and otherwise NaN, which marks a figure as missing.
func valueIf(has bool, value float64) float64 {
	if has {
		return value
	}
	return math.NaN()
}

// byName adds a row for each name in the maps that of returns. A run that lacks the name shows the value absent.
func (c *comparisonTable) byName(prefix string, decimals int, absent float64, of func(*Report) map[string]float64) {
	figures := map[*Report]map[string]float64{}
	names := sets.New[string]()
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

// byNamespace adds a row for each namespace of any run.
func (c *comparisonTable) byNamespace(decimals int, of func(*Tenant) float64) {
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

func (c *comparisonTable) addJobs() {
	jobs := func(label string, of func(Jobs) int) {
		c.figure(label, 0, func(r *Report) float64 { return valueIf(r.Jobs.Submitted > 0, float64(of(r.Jobs))) })
	}
	wait := func(label string, of func(Jobs) float64) {
		c.figure(label, 1, func(r *Report) float64 { return valueIf(r.Jobs.Started() > 0, of(r.Jobs)) })
	}
	wait("Mean job wait (s)", func(j Jobs) float64 { return j.MeanWait })
	wait("95th percentile job wait (s)", func(j Jobs) float64 { return j.P95Wait })
	c.byNamespace(1, func(t *Tenant) float64 { return valueIf(t.Jobs.Started() > 0, t.Jobs.P95Wait) })
	wait("Longest job wait (s)", func(j Jobs) float64 { return j.MaxWait })
	jobs("Job restarts", func(j Jobs) int { return j.Restarts })
	c.figure("GPU-hours lost to evictions", 1, func(r *Report) float64 {
		return valueIf(r.Jobs.Submitted > 0, r.Jobs.LostGPUHours)
	})
	jobs("Jobs submitted", func(j Jobs) int { return j.Submitted })
	jobs("Jobs finished", func(j Jobs) int { return j.Finished })
	jobs("Jobs never started", func(j Jobs) int { return j.NeverStarted })
}

func (c *comparisonTable) addCosts() {
	decimals := 4
	if slices.ContainsFunc(c.runs, func(run Run) bool { return run.Cost >= 10 }) {
		decimals = 2
	}
	c.figure("Cost", decimals, func(r *Report) float64 { return valueIf(r.Cost > 0, r.Cost) })
	c.byNamespace(decimals, func(t *Tenant) float64 { return valueIf(t.Cost > 0, t.Cost) })
	c.figure("  idle", decimals, func(r *Report) float64 { return valueIf(r.Cost > 0, r.IdleCost) })
	c.figure("GPU-hours", 4, func(r *Report) float64 { return r.Totals().GPUHours })
	c.byNamespace(4, func(t *Tenant) float64 { return valueIf(t.GPUHours > 0, t.GPUHours) })
	c.figure("  idle", 4, func(r *Report) float64 {
		return valueIf(r.Engine != "" && r.Totals().GPUHours > 0, r.Totals().IdleGPUHours)
	})
	c.figure("Node-hours", 4, func(r *Report) float64 { return r.Totals().NodeHours })
}

func (c *comparisonTable) addAutoscaler() {
	if slices.ContainsFunc(c.runs, func(run Run) bool { return run.Stats().Version != "" }) {
		c.text("  version", func(r *Report) string { return cmp.Or(r.Stats().Version, "-") })
	}
	// figure adds a row for a figure that may be unset, in the given unit.
	figure := func(label string, decimals int, unit float64, of func(AutoscalerStats) *float64) {
		c.figure(label, decimals, func(r *Report) float64 { return ptr.Deref(of(r.Stats()), math.NaN()) / unit })
	}
	figure("  95th percentile scale-up (s)", 1, 1, func(s AutoscalerStats) *float64 { return s.P95ScaleUpSeconds })
	figure("  loops", 0, 1, func(s AutoscalerStats) *float64 { return AsFloat(s.Loops) })
	figure("  mean loop (s)", 3, 1, func(s AutoscalerStats) *float64 { return s.MeanLoopSeconds })
	figure("  99th percentile loop (s)", 3, 1, func(s AutoscalerStats) *float64 { return s.P99LoopSeconds })
	figure("  CPU time (s)", 1, 1, func(s AutoscalerStats) *float64 { return s.CPUSeconds })
	figure("  peak memory (MiB)", 0, mebibyte, func(s AutoscalerStats) *float64 { return AsFloat(s.PeakMemoryBytes) })
	figure("  API requests", 0, 1, func(s AutoscalerStats) *float64 { return AsFloat(s.APIRequests) })
}

// Comparison is two or more runs, to be shown side by side.
type Comparison struct {
	Runs []Run
	// Judgement is set if a tolerance has been applied to the runs.
	Judgement *Judgement
}

// Text returns a table of the runs, followed by any judgement.
func (c *Comparison) Text() string {
	text := display.Table(tableOf(c.Runs))
	if c.Judgement != nil {
		text += "\n" + list("Regressions", c.Judgement.Regressions()) + c.Judgement.Verdict() + "\n"
	}
	return text
}

// HTML returns a page with the same content as Text.
func (c *Comparison) HTML() ([]byte, error) {
	var rows [][]string
	for _, row := range tableOf(c.Runs) {
		rows = append(rows, strings.Split(row, "\t"))
	}
	var out bytes.Buffer
	err := pageTemplates.ExecuteTemplate(&out, "compare.html.tmpl", struct {
		*Comparison
		Header []string
		Rows   [][]string
	}{c, rows[0], rows[1:]})
	return out.Bytes(), err
}

// tableOf returns the rows of the table, with tabs between their cells.
func tableOf(runs []Run) []string {
	c := &comparisonTable{runs: runs, rows: []string{""}}
	for _, run := range runs {
		c.rows[0] += "\t" + run.Name
	}
	c.rows[0] += "\t"
	if len(runs) == 2 {
		c.rows[0] += "CHANGE"
	}
	c.text("Verdict", (*Report).Status)
	c.addJobs()
	c.addCosts()
	c.text("Guard", func(r *Report) string {
		if r.Guard {
			return "on"
		}
		return "off"
	})
	c.text("Autoscaler", func(r *Report) string { return r.Autoscaler })
	c.addAutoscaler()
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
	if slices.ContainsFunc(runs, func(run Run) bool { return run.Waits.NeverStarted > 0 }) {
		c.count("Pods never started", func(r *Report) int { return r.Waits.NeverStarted })
	}
	c.figure("Median pod wait (s)", 1, func(r *Report) float64 { return r.Waits.Median })
	c.figure("95th percentile pod wait (s)", 1, func(r *Report) float64 { return r.Waits.P95 })
	c.figure("Longest pod wait (s)", 1, func(r *Report) float64 { return r.Waits.Max })
	c.count("Refusals", func(r *Report) int { return r.Totals().Refusals })
	c.count("Backoffs", func(r *Report) int { return r.Totals().Backoffs })
	c.count("Violations", func(r *Report) int { return len(r.Violations) })
	return c.rows
}
