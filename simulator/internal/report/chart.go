package report

import (
	"html/template"
	"math"
	"slices"
	"strconv"

	"github.com/go-analyze/charts"
)

// palette can be told apart with the common kinds of colour blindness.
var palette = []string{
	"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#8c6d31", "#666666",
}

// columns is how many points a line over time has.
const columns = 241

// line is one named line of a chart.
type line struct {
	Name   string
	values []float64
}

// figure is a chart. Its names go into the page as text, and never into the SVG.
type figure struct {
	Title string
	Lines []line
	SVG   template.HTML
}

// overTime samples a series, keeping each column's peak so that no spike is lost.
func (r *Report) overTime(name string, series ...Series) line {
	l, width := line{name, make([]float64, columns)}, max(r.Seconds, 1)/(columns-1)
	for _, s := range series {
		next := 0
		for i := range l.values {
			value := s.At(float64(i) * width)
			for ; next < len(s) && s[next][0] <= float64(i)*width; next++ {
				value = max(value, s[next][1])
			}
			l.values[i] += value
		}
	}
	return l
}

func (r *Report) timeLabels() []string {
	labels := make([]string, columns)
	for i := range labels {
		labels[i] = short(max(r.Seconds, 1)*float64(i)/(columns-1)) + "s"
	}
	return labels
}

// size is a chart's width and height in pixels.
type size struct{ width, height int }

var (
	wide  = size{1000, 240}
	small = size{480, 170}
)

func draw(title string, labels []string, area size, lines ...line) (figure, error) {
	values, peak := make([][]float64, len(lines)), 0.0
	for i, l := range lines {
		values[i], peak = l.values, max(peak, slices.Max(l.values))
	}
	colors := make([]charts.Color, len(palette))
	for i, hex := range palette {
		colors[i] = charts.ColorFromHex(hex)
	}
	step := niceStep(peak / 4)
	ticks := int(peak/step) + 1
	font := charts.FontStyle{FontSize: 9}

	option := charts.NewLineChartOptionWithData(values)
	option.Theme = charts.GetTheme(charts.ThemeLight).WithSeriesColors(colors)
	option.Padding = charts.NewBox(4, 12, 16, 4)
	option.Symbol.Shape, option.LineStrokeWidth, option.Legend.Show = charts.SymbolNone, 2, new(false)
	option.XAxis = charts.XAxisOption{Labels: labels, LabelCount: 5, BoundaryGap: new(false), LabelFontStyle: font}
	option.YAxis = []charts.YAxisOption{{
		Min:            new(0.0),
		Max:            new(step * float64(ticks)),
		LabelCount:     ticks + 1,
		LabelFontStyle: font,
		ValueFormatter: short,
	}}
	painter := charts.NewPainter(charts.PainterOptions{
		OutputFormat: charts.ChartOutputSVG, Width: area.width, Height: area.height,
	})
	if err := painter.LineChart(option); err != nil {
		return figure{}, err
	}
	svg, err := painter.Bytes()
	return figure{title, lines, template.HTML(svg)}, err
}

// niceStep is the least of 1, 2, 5, 10 and so on that is at least rough.
func niceStep(rough float64) float64 {
	unit := math.Pow10(int(math.Floor(math.Log10(max(rough, 1)))))
	for _, factor := range []float64{1, 2, 5} {
		if unit*factor >= rough {
			return unit * factor
		}
	}
	return unit * 10
}

// short writes a number with no more digits than an axis needs.
func short(value float64) string {
	if value >= 10 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(math.Round(value*10)/10, 'f', -1, 64)
}
