package report

import (
	"cmp"
	"fmt"
	"html/template"
	"image/color"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// palette can be told apart with the common kinds of colour blindness.
var palette = []uint32{0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x7a5195, 0x8c6d31, 0x666666}

const (
	idleColor = 0xd5dae0
	gridColor = 0xe9ecef
	// columns bounds the points of a line.
	columns = 300
)

// line is one named line of a chart.
type line struct {
	Name   string
	series Series
	// rgb is 0 for the palette's next colour.
	rgb uint32
}

// Color is for a style sheet.
func (l line) Color() template.CSS { return template.CSS(fmt.Sprintf("#%06x", l.rgb)) }

func colorOf(rgb uint32) color.Color {
	return color.RGBA{uint8(rgb >> 16), uint8(rgb >> 8), uint8(rgb), 0xff}
}

// figure is a chart. Its names go into the page as text, and never into the SVG.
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

// axis is the ticks of an axis that goes from 0 to most.
type axis func(most float64) []plot.Tick

// chart draws each value as a step, since it holds until the next.
type chart struct {
	size
	x, y axis
	// end is where the x axis ends.
	end float64
	// filled is for lines of which each is at least as high as the one before it.
	filled bool
}

func (c chart) draw(title string, lines ...line) (figure, error) {
	p, peak := newPlot(), 0.0
	for i := range slices.Backward(lines) {
		l := &lines[i]
		l.rgb, peak = cmp.Or(l.rgb, palette[i%len(palette)]), max(peak, l.series.Peak())
		steps, err := plotter.NewLine(c.pointsOf(l.series))
		if err != nil {
			return figure{}, err
		}
		steps.StepStyle, steps.Color, steps.Width = plotter.PostStep, colorOf(l.rgb), 1.5
		if c.filled {
			steps.FillColor, steps.Width = steps.Color, 0
		}
		p.Add(steps)
	}
	// The line must not lie on the top edge.
	top := max(peak, 1) * 1.08
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, c.end, 0, top
	svg, err := c.render(p, c.x(c.end), c.y(top))
	return figure{title, lines, svg}, err
}

func newPlot() *plot.Plot {
	p, grid := plot.New(), plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, colorOf(gridColor)
	p.Add(grid)
	return p
}

func (s size) render(p *plot.Plot, x, y []plot.Tick) (template.HTML, error) {
	for axis, ticks := range map[*plot.Axis][]plot.Tick{&p.X: x, &p.Y: y} {
		axis.Tick.Marker, axis.Padding, axis.Color = plot.ConstantTicks(ticks), 0, colorOf(idleColor)
		axis.Tick.Label.Font.Variant, axis.Tick.Label.Font.Size, axis.Tick.Color = "Sans", 9, axis.Color
	}
	canvas := vgsvg.New(s.width, s.height)
	p.Draw(draw.Crop(draw.New(canvas), 0, -12, 0, -4))
	var out strings.Builder
	_, err := canvas.WriteTo(&out)
	_, svg, _ := strings.Cut(out.String(), "<svg")
	return template.HTML("<svg" + svg), err
}

// pointsOf keeps the peak of each column of a long series, so that no spike is lost.
func (c chart) pointsOf(s Series) plotter.XYs {
	points, width := plotter.XYs{{}}, c.end/columns
	for i, point := range s {
		at, last := min(point[0], c.end), &points[len(points)-1]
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
	return append(points, plotter.XY{X: c.end, Y: s.At(c.end)})
}

// ticks puts a label at each multiple of the least of the steps that gives at most six.
func ticks(most float64, steps []float64, label func(float64) string) (ticks []plot.Tick) {
	step := steps[len(steps)-1]
	if i := slices.IndexFunc(steps, func(step float64) bool { return most/step <= 6 }); i >= 0 {
		step = steps[i]
	}
	for i := range int(most/step) + 1 {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: label(float64(i) * step)})
	}
	return ticks
}

// decimalSteps goes up to more than any axis needs.
func decimalSteps(unit float64) (steps []float64) {
	for power := range 20 {
		steps = append(steps, unit*math.Pow10(power), 2*unit*math.Pow10(power), 5*unit*math.Pow10(power))
	}
	return steps
}

func counts(most float64) []plot.Tick {
	return ticks(most, decimalSteps(1), func(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) })
}

func durations(most float64) []plot.Tick {
	steps := []float64{
		1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
		hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day,
	}
	return ticks(most, append(steps, decimalSteps(7*day)...), Duration)
}

func percents(most float64) []plot.Tick {
	return ticks(most, []float64{25}, func(value float64) string { return fmt.Sprint(value, "%") })
}
