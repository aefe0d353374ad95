package report

import (
	"bytes"
	"cmp"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"math"
	"slices"
	"strings"
)

//go:embed *.html.tmpl
var pageSources embed.FS

var pageTemplates = template.Must(template.New("").Funcs(template.FuncMap{
	"duration": Duration,
	"amount":   Amount,
	"percent":  Percent,
	"counts":   amounts[int],
	"amounts":  amounts[string],
}).ParseFS(pageSources, "*.html.tmpl"))

// These keep the page readable, and small, with many groups and tenants.
const (
	mostLines        = 8
	mostCharted      = 200
	mostLimits       = 4
	openTenants      = 2
	mostTimelineRows = 200
)

// page is what the template shows.
type page struct {
	*Report
	Totals                                             Totals
	GPUChart, Nodes, PendingChart, WaitChart, Timeline *figure
	Payers                                             []*Tenant
	ByIdleness                                         []*Group
	GroupCharts                                        []figure
	TenantRows                                         []tenantRow
	StillWaiting                                       []string
	Incidents                                          []Event
	MoreIncidents                                      int

	err error
}

type tenantRow struct {
	*Tenant
	// Tightest is the limit that came closest, and Share how close.
	Tightest *Limit
	Share    float64
	Open     bool
	Charts   []figure
}

func (r *Report) html() ([]byte, error) {
	p := &page{Report: r, Totals: r.Totals(), StillWaiting: DescribeWaiting(r.waiting())}
	p.addCosts()
	p.addGroups()
	p.addTenants()
	p.addPods()
	p.addTimeline()
	var out bytes.Buffer
	err := errors.Join(p.err, pageTemplates.ExecuteTemplate(&out, "report.html.tmpl", p))
	return out.Bytes(), err
}

// draw returns nil if there is nothing to draw.
func (p *page) draw(c chart, title string, lines ...line) *figure {
	if len(lines) == 0 {
		return nil
	}
	f, err := c.draw(title, lines...)
	p.err = errors.Join(p.err, err)
	return &f
}

func (p *page) overTime(area size) chart {
	return chart{size: area, x: durations, y: counts, end: max(p.Seconds, 1)}
}

// largest keeps the first few lines, and adds up the rest.
func largest(lines []line) []line {
	if len(lines) <= mostLines {
		return lines
	}
	var rest []Series
	for _, l := range lines[mostLines:] {
		rest = append(rest, l.series)
	}
	name := fmt.Sprintf("the other %d together", len(rest))
	return append(lines[:mostLines:mostLines], line{Name: name, series: Sum(rest...)})
}

func (p *page) addCosts() {
	p.Payers, p.ByIdleness = p.payers(), slices.Clone(p.Groups)
	slices.SortStableFunc(p.ByIdleness, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.IdleCost, a.IdleCost), cmp.Compare(b.IdleGPUHours, a.IdleGPUHours))
	})
	users := slices.DeleteFunc(slices.Clone(p.Tenants), func(t *Tenant) bool { return t.GPUs.Peak() == 0 })
	slices.SortStableFunc(users, func(a, b *Tenant) int { return cmp.Compare(b.GPUHours, a.GPUHours) })
	var lines []line
	for _, t := range users {
		lines = append(lines, line{Name: t.Name, series: t.GPUs})
	}
	lines = largest(lines)
	for i := 1; i < len(lines); i++ {
		lines[i].series = Sum(lines[i-1].series, lines[i].series)
	}
	if p.GPUs.Peak() > 0 {
		lines = append(lines, line{"idle or booting", p.GPUs, idleColor})
	}
	stacked := p.overTime(wide)
	stacked.filled = true
	p.GPUChart = p.draw(stacked, "GPUs in use, stacked by tenant", lines...)
}

func (p *page) addGroups() {
	groups := slices.Clone(p.Groups)
	slices.SortStableFunc(groups, func(a, b *Group) int { return b.PeakNodes - a.PeakNodes })
	var lines []line
	for i, g := range groups {
		lines = append(lines, line{Name: g.Name, series: g.Nodes})
		if len(groups) > mostLines && i < mostCharted {
			own := p.draw(p.overTime(small), g.Name, line{Name: "nodes", series: g.Nodes})
			p.GroupCharts = append(p.GroupCharts, *own)
		}
	}
	p.Nodes = p.draw(p.overTime(wide), "Nodes in each group", largest(lines)...)
}

// share is how close a limit came to being reached, by the footprint if it has one.
func (l *Limit) share() (most float64) {
	taken := l.Footprint
	if len(taken) == 0 {
		taken = l.Used
	}
	for _, point := range slices.Concat(taken, l.Hard) {
		if hard := l.Hard.At(point[0]); hard > 0 {
			most = max(most, taken.At(point[0])/hard)
		}
	}
	return most
}

func (p *page) addTenants() {
	for _, t := range p.Tenants {
		row := tenantRow{Tenant: t}
		for _, l := range t.Limits {
			if row.Tightest == nil || l.share() > row.Share {
				row.Tightest, row.Share = l, l.share()
			}
		}
		p.TenantRows = append(p.TenantRows, row)
	}
	slices.SortStableFunc(p.TenantRows, func(a, b tenantRow) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Waits.Max, a.Waits.Max))
	})
	for i := range p.TenantRows[:min(len(p.TenantRows), mostCharted)] {
		row := &p.TenantRows[i]
		isUnused := func(l *Limit) bool { return l.Used.Peak()+l.Footprint.Peak() == 0 }
		limits := slices.DeleteFunc(slices.Clone(row.Limits), isUnused)
		slices.SortStableFunc(limits, func(a, b *Limit) int { return cmp.Compare(b.share(), a.share()) })
		for _, l := range limits[:min(len(limits), mostLimits)] {
			row.Charts = append(row.Charts, p.limitChart(l))
		}
		row.Open = i < openTenants
	}
}

func (p *page) limitChart(l *Limit) figure {
	title := l.Quota + ": " + l.Resource
	lines := []line{{Name: "pods' use", series: l.Used}, {Name: "limit", series: l.Hard}}
	if len(l.Footprint) > 0 {
		lines = append(lines, line{Name: "footprint", series: l.Footprint})
	}
	inBytes := strings.Contains(l.Resource, "memory") || strings.Contains(l.Resource, "storage") ||
		strings.Contains(l.Resource, "hugepages")
	if inBytes {
		title += " (GiB)"
		for i := range lines {
			lines[i].series = slices.Clone(lines[i].series)
			for j := range lines[i].series {
				lines[i].series[j][1] /= 1 << 30
			}
		}
	}
	return *p.draw(p.overTime(small), title, lines...)
}

func (p *page) addPods() {
	var lines []line
	for _, reason := range slices.Sorted(maps.Keys(p.Pending)) {
		lines = append(lines, line{Name: reason, series: p.Pending[reason]})
	}
	p.PendingChart = p.draw(p.overTime(wide), "Waiting pods, by reason", lines...)
	if len(p.Waits.Percentiles) > 0 {
		waits := line{Name: "wait"}
		for i, seconds := range p.Waits.Percentiles[1:] {
			waits.series = append(waits.series, [2]float64{float64(5 * i), seconds})
		}
		byShare := chart{size: wide, x: percents, y: durations, end: 100}
		p.WaitChart = p.draw(byShare, "The time within which a share of the pods were running", waits)
	}
}

func (p *page) addTimeline() {
	p.Incidents = slices.DeleteFunc(slices.Clone(p.Events), func(e Event) bool { return e.Kind == Grant })
	for _, v := range p.Violations {
		p.Incidents = append(p.Incidents, Event{v.At, violation, v.Group, v.Message})
	}
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	var lines []line
	for _, kind := range []string{Refusal, violation, Backoff, Preemption} {
		var total Series
		for _, e := range p.Incidents {
			if e.Kind == kind {
				total.Set(e.At, total.At(math.Inf(1))+1)
			}
		}
		lines = append(lines, line{Name: kind + "s", series: total})
	}
	if len(p.Incidents) > 0 {
		p.Timeline = p.draw(p.overTime(size{wide.width, small.height}), "So far", lines...)
	}
	p.MoreIncidents = max(len(p.Incidents)-mostTimelineRows, 0)
	// Violations are the last to be cut.
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return strings.Compare(b.Kind, a.Kind) })
	p.Incidents = p.Incidents[:len(p.Incidents)-p.MoreIncidents]
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
}

const violation = "violation"

// Percent is Share as a percentage.
func (t tenantRow) Percent() float64 { return 100 * t.Share }
