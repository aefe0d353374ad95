package report

import (
	"cmp"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// palette holds colours that can be told apart with the common kinds of colour blindness.
var palette = []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x7a5195, 0x8c6d31, 0x666666}

const (
	idleColor = 0xd5dae0
	gridColor = 0xe9ecef
	// columns is how many intervals a long series is reduced to when it is drawn.
	columns = 300
)

// line is one named line of a chart.
type line struct {
	Name   string
	series Series
	// rgb is the line's colour. If it is 0, draw picks one from the palette.
	rgb uint32
}

// Color returns the line's colour in CSS notation, for the legend.
func (l line) Color() template.CSS { return template.CSS(fmt.Sprintf("#%06x", l.rgb)) }

func colorOf(rgb uint32) color.Color {
	return color.RGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 0xff}
}

// figure is a chart that has been drawn. Its title and legend go into the page as escaped text, and never into the
// SVG.
type figure struct {
	Title string
	Lines []line
	SVG   template.HTML
}

// size is a chart's width and height in points.
type size struct{ width, height vg.Length }

var (
	wide  = size{750, 170}
	small = size{360, 120}
)

// axis returns the ticks of an axis that goes from 0 to maxValue.
type axis func(maxValue float64) []plot.Tick

// chart holds the size and the axes of a step chart, in which each value holds until the next.
type chart struct {
	size
	x, y axis
	// end is where the x axis ends.
	end float64
	// filled fills the area below each line. Each line must then be at least as high as the one before it.
	filled bool
}

// draw renders lines as a figure. It assigns a colour to each line that has none.
func (c chart) draw(title string, lines ...line) (figure, error) {
	p := newPlot()
	peak := 0.0
	// Draw the last line first, so that in a filled chart the higher areas do not hide the lower.
	for i := range slices.Backward(lines) {
		l := &lines[i]
		l.rgb = cmp.Or(l.rgb, palette[i%len(palette)])
		peak = max(peak, l.series.Peak())
		steps, err := plotter.NewLine(c.pointsOf(l.series))
		if err != nil {
			return figure{}, err
		}
		steps.StepStyle = plotter.PostStep
		steps.Color = colorOf(l.rgb)
		steps.Width = 1.5
		if c.filled {
			steps.FillColor = steps.Color
			steps.Width = 0
		}
		p.Add(steps)
	}
	// The line must not lie on the top edge.
	top := max(peak, 1) * 1.08
	p.X.Min, p.X.Max = 0, c.end
	p.Y.Min, p.Y.Max = 0, top
	svg, err := c.render(p, c.x(c.end), c.y(top))
	return figure{title, lines, svg}, err
}

// newPlot returns an empty plot with horizontal grid lines.
func newPlot() *plot.Plot {
	p := plot.New()
	grid := plotter.NewGrid()
	grid.Vertical.Color = nil
	grid.Horizontal.Color = colorOf(gridColor)
	p.Add(grid)
	return p
}

// render draws a plot with the given ticks, and returns it as an svg element without the XML prolog.
func (s size) render(p *plot.Plot, x, y []plot.Tick) (template.HTML, error) {
	for axis, ticks := range map[*plot.Axis][]plot.Tick{&p.X: x, &p.Y: y} {
		axis.Padding = 0
		axis.Color = colorOf(idleColor)
		axis.Tick.Marker = plot.ConstantTicks(ticks)
		axis.Tick.Color = axis.Color
		axis.Tick.Label.Font.Variant = "Sans"
		axis.Tick.Label.Font.Size = 9
	}
	canvas := vgsvg.New(s.width, s.height)
	p.Draw(draw.Crop(draw.New(canvas), 0, -12, 0, -4))
	var out strings.Builder
	_, err := canvas.WriteTo(&out)
	_, svg, _ := strings.Cut(out.String(), "<svg")
	return template.HTML("<svg" + svg), err
}

// pointsOf returns the points to draw for a series. A long series is reduced to the peak of each column, so that no
// spike is lost.
func (c chart) pointsOf(s Series) plotter.XYs {
	points := plotter.XYs{{}}
	width := c.end / columns
	for i, point := range s {
		at := min(point[0], c.end)
		last := &points[len(points)-1]
		switch {
		case len(s) <= columns || at >= last.X+width:
			// The column before ends at its own last value.
			if i > 0 && s[i-1][1] != last.Y {
				points = append(points, plotter.XY{X: last.X + width, Y: s[i-1][1]})
			}
			points = append(points, plotter.XY{X: at, Y: point[1]})
		default:
			last.Y = max(last.Y, point[1])
		}
	}
	// So does the last column, or its peak would last until the end of the run.
	if last := points[len(points)-1]; last.Y != s.At(c.end) {
		points = append(points, plotter.XY{X: min(last.X+width, c.end), Y: s.At(c.end)})
	}
	return append(points, plotter.XY{X: c.end, Y: s.At(c.end)})
}

// ticks returns labelled ticks from 0 to maxValue. It uses the smallest of the steps that gives at most six intervals.
func ticks(maxValue float64, steps []float64, label func(float64) string) (ticks []plot.Tick) {
	step := steps[len(steps)-1]
	if i := slices.IndexFunc(steps, func(step float64) bool { return maxValue/step <= 6 }); i >= 0 {
		step = steps[i]
	}
	for i := range int(maxValue/step) + 1 {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: label(float64(i) * step)})
	}
	return ticks
}

// decimalSteps returns 1, 2, 5, 10, 20, 50 and so on times unit, further than any axis needs.
func decimalSteps(unit float64) (steps []float64) {
	for power := range 20 {
		steps = append(steps, unit*math.Pow10(power), 2*unit*math.Pow10(power), 5*unit*math.Pow10(power))
	}
	return steps
}

func countTicks(maxValue float64) []plot.Tick {
	label := func(value float64) string { return Count(int(value)) }
	return ticks(maxValue, decimalSteps(1), label)
}

func durationTicks(maxValue float64) []plot.Tick {
	steps := []float64{
		1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day,
	}
	return ticks(maxValue, append(steps, decimalSteps(7*day)...), Duration)
}

func percentTicks(maxValue float64) []plot.Tick {
	return ticks(maxValue, []float64{25}, func(value float64) string { return fmt.Sprint(value, "%") })
}
