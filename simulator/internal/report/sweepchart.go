package report

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"k8s.io/utils/ptr"
)

// maxNumbered is the most runs whose numbers a chart has room for. Beyond it, only the best run is labelled.
const maxNumbered = 60

func (s *Sweep) html() ([]byte, error) {
	chart, err := s.chart()
	var out bytes.Buffer
	err = errors.Join(err, pageTemplates.ExecuteTemplate(&out, "sweep.html.tmpl", struct {
		*Sweep
		Chart figure
	}{s, chart}))
	return out.Bytes(), err
}

// chartedWait returns the wait to plot a run by: its first goal on a wait or, with none, its p95 job wait.
func (r *SweepRun) chartedWait() (_ Goal, isGoal bool) {
	isWait := func(g Goal) bool { return strings.HasSuffix(g.Name, "Wait") || g.Name == "p95ScaleUp" }
	if i := slices.IndexFunc(r.Goals, isWait); i >= 0 {
		return r.Goals[i], true
	}
	return Goal{Name: "p95Wait", Actual: &r.Jobs.P95Wait}, false
}

func (r *SweepRun) chartedSeconds() float64 {
	wait, _ := r.chartedWait()
	return ptr.Deref(wait.Actual, 0)
}

// rangeBars returns the lines that show how far the runs' costs and waits have ranged.
func (s *Sweep) rangeBars() (bars []plot.Plotter) {
	style := draw.LineStyle{Color: colorOf(0x566270), Width: 1}
	for _, r := range s.Runs {
		at := r.point()
		if r.CostRange[0] < r.CostRange[1] {
			ends := plotter.XYs{{X: at.X, Y: r.CostRange[0]}, {X: at.X, Y: r.CostRange[1]}}
			bars = append(bars, &plotter.Line{XYs: ends, LineStyle: style})
		}
		if r.WaitRange[0] < r.WaitRange[1] {
			ends := plotter.XYs{{X: onWaitAxis(r.WaitRange[0]), Y: at.Y}, {X: onWaitAxis(r.WaitRange[1]), Y: at.Y}}
			bars = append(bars, &plotter.Line{XYs: ends, LineStyle: style})
		}
	}
	return bars
}

// onWaitAxis returns the position of a wait on the x axis. The scale is logarithmic, since one sweep has waits of
// seconds and of days.
func onWaitAxis(seconds float64) float64 { return math.Log10(1 + seconds) }

// point returns the run's position in the chart of cost against wait.
func (r *SweepRun) point() plotter.XY {
	return plotter.XY{X: onWaitAxis(r.chartedSeconds()), Y: r.Cost}
}

// runLabels returns the labels that show the runs' numbers. Runs that are closer together than near share a label.
func (s *Sweep) runLabels(near plotter.XY) (all plotter.XYLabels) {
	for _, run := range s.Runs {
		if len(s.Runs) > maxNumbered && run != s.Best {
			continue
		}
		at := run.point()
		number := strconv.Itoa(run.Number)
		isNear := func(other plotter.XY) bool {
			return math.Abs(other.X-at.X) < near.X && math.Abs(other.Y-at.Y) < near.Y
		}
		if i := slices.IndexFunc(all.XYs, isNear); i >= 0 {
			all.Labels[i] += ", " + number
		} else {
			all.XYs = append(all.XYs, at)
			all.Labels = append(all.Labels, number)
		}
	}
	return all
}

// chart draws each run as a dot, by cost against wait. A goal on the wait is a dashed line.
func (s *Sweep) chart() (figure, error) {
	const failed, passed, best = 0, 1, 2
	keys := []line{
		failed: {Name: "failed", rgb: 0x9aa3ad},
		passed: {Name: "passed", rgb: palette[0]},
		best:   {Name: "best, or tied", rgb: palette[1]},
	}
	points := make([]plotter.XYs, len(keys))
	for _, run := range s.Runs {
		key := failed
		if run == s.Best || s.IsTied(run) {
			key = best
		} else if run.Passed {
			key = passed
		}
		points[key] = append(points[key], run.point())
	}

	p := newPlot()
	p.Add(s.rangeBars()...)
	for i, key := range keys {
		dots, err := plotter.NewScatter(points[i])
		if err != nil {
			return figure{}, err
		}
		dots.GlyphStyle = draw.GlyphStyle{Color: colorOf(key.rgb), Radius: 4, Shape: draw.CircleGlyph{}}
		p.Add(dots)
	}
	margin := max((p.Y.Max-p.Y.Min)/8, p.Y.Max/100, 0.01)
	p.Y.Min, p.Y.Max = max(p.Y.Min-margin, 0), p.Y.Max+margin
	near := plotter.XY{X: (p.X.Max - p.X.Min + 1) / 50, Y: (p.Y.Max - p.Y.Min) / 25}
	labels, err := plotter.NewLabels(s.runLabels(near))
	if err != nil {
		return figure{}, err
	}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font.Variant = "Sans"
		labels.TextStyle[i].Font.Size = 8
	}
	labels.Offset = vg.Point{X: 5, Y: 3}
	p.Add(labels)

	goal, isGoal := s.Runs[0].chartedWait()
	if isGoal {
		x := onWaitAxis(goal.Limit)
		bound := &plotter.Line{XYs: plotter.XYs{{X: x, Y: p.Y.Min}, {X: x, Y: p.Y.Max}}}
		bound.LineStyle = draw.LineStyle{Color: colorOf(palette[2]), Width: 1, Dashes: []vg.Length{4, 3}}
		p.Add(bound)
		keys = append(keys, line{Name: goal.Bound(), rgb: palette[2]})
	}
	p.X.Min, p.X.Max = max(p.X.Min-0.3, 0), p.X.Max+0.3

	svg, err := size{wide.width, 260}.render(p, waitTicks(), costTicks(p.Y.Min, p.Y.Max))
	title := "Cost (up) against " + strings.TrimSuffix(goal.Name+" of "+goal.Tenant, " of ") + " (across), by run"
	return figure{title, keys, svg}, err
}

// waitTicks returns the ticks of the logarithmic wait axis.
func waitTicks() (ticks []plot.Tick) {
	for _, seconds := range []float64{
		0, 1, 3, 10, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 8 * hour, day,
		3 * day, 7 * day, 30 * day,
	} {
		ticks = append(ticks, plot.Tick{Value: onWaitAxis(seconds), Label: Duration(seconds)})
	}
	return ticks
}

// costTicks returns the ticks of the cost axis. It need not start at 0, since the runs' costs may differ by only a few
// percent.
func costTicks(minValue, maxValue float64) []plot.Tick {
	all := ticks(maxValue-minValue, decimalSteps(0.001), Amount)
	first := math.Ceil(minValue/all[1].Value) * all[1].Value
	for i := range all {
		all[i].Value += first
		all[i].Label = Amount(all[i].Value)
	}
	return all
}
