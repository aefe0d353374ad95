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
)

// mostNumbered is the most runs whose numbers a chart has room for.
const mostNumbered = 60

func (s *Sweep) html() ([]byte, error) {
	chart, err := s.chart()
	var out bytes.Buffer
	err = errors.Join(err, pageTemplates.ExecuteTemplate(&out, "sweep.html.tmpl", struct {
		*Sweep
		Chart figure
	}{s, chart}))
	return out.Bytes(), err
}

// chartedWait is the figure of a run's first goal on a wait or, with none, the p95 wait of all its jobs.
func (r *SweepRun) chartedWait() (_ Goal, isGoal bool) {
	if i := slices.IndexFunc(r.Goals, func(g Goal) bool { return strings.HasSuffix(g.Name, "Wait") }); i >= 0 {
		return r.Goals[i], true
	}
	return Goal{Name: "p95Wait", Actual: r.Jobs.P95Wait}, false
}

// onWaitAxis is logarithmic, since one sweep has waits of seconds and of days.
func onWaitAxis(seconds float64) float64 { return math.Log10(1 + seconds) }

func (r *SweepRun) point() plotter.XY {
	wait, _ := r.chartedWait()
	return plotter.XY{X: onWaitAxis(wait.Actual), Y: r.Cost}
}

// numbers has one label for the runs that are within the given distance of each other.
func (s *Sweep) numbers(near plotter.XY) (all plotter.XYLabels) {
	for _, run := range s.Runs {
		if len(s.Runs) > mostNumbered && run != s.Best {
			continue
		}
		at, number := run.point(), strconv.Itoa(run.Number)
		isNear := func(other plotter.XY) bool {
			return math.Abs(other.X-at.X) < near.X && math.Abs(other.Y-at.Y) < near.Y
		}
		if i := slices.IndexFunc(all.XYs, isNear); i >= 0 {
			all.Labels[i] += ", " + number
		} else {
			all.XYs, all.Labels = append(all.XYs, at), append(all.Labels, number)
		}
	}
	return all
}

func (s *Sweep) chart() (figure, error) {
	keys := []line{{Name: "failed", rgb: 0x9aa3ad}, {Name: "passed", rgb: palette[0]}, {Name: "best", rgb: palette[1]}}
	points := make([]plotter.XYs, len(keys))
	for _, run := range s.Runs {
		key := 0
		if run == s.Best {
			key = 2
		} else if run.Passed {
			key = 1
		}
		points[key] = append(points[key], run.point())
	}

	p := newPlot()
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
	labels, err := plotter.NewLabels(s.numbers(near))
	if err != nil {
		return figure{}, err
	}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font.Variant, labels.TextStyle[i].Font.Size = "Sans", 8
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

func waitTicks() (ticks []plot.Tick) {
	for _, seconds := range []float64{
		0, 1, 3, 10, 30, minute, 2 * minute, 5 * minute, 15 * minute, 30 * minute, hour, 3 * hour, 8 * hour, day,
		3 * day, 7 * day, 30 * day,
	} {
		ticks = append(ticks, plot.Tick{Value: onWaitAxis(seconds), Label: Duration(seconds)})
	}
	return ticks
}

// costTicks need not start at 0, since the runs' costs may differ by a few in a hundred.
func costTicks(least, most float64) []plot.Tick {
	all := ticks(most-least, decimalSteps(0.001), Amount)
	first := math.Ceil(least/all[1].Value) * all[1].Value
	for i := range all {
		all[i].Value += first
		all[i].Label = Amount(all[i].Value)
	}
	return all
}
