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
	"short":    ShortDuration,
	"amount":   Amount,
	"percent":  Percent,
	"count":    Count,
	"counts":   amounts[int],
	"amounts":  amounts[string],
}).ParseFS(pageSources, "*.html.tmpl"))

// These keep the page readable, and small, with many groups and tenants.
const (
	maxLines        = 8
	maxCharted      = 200
	maxLimitCharts  = 4
	openTenants     = 2
	maxTimelineRows = 200
)

// page is the data of report.html.tmpl. A chart is nil if there is nothing to draw.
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

	// err collects the errors from drawing the charts.
	err error
}

// tenantRow is one tenant in the section "Use against quota".
type tenantRow struct {
	*Tenant
	// Tightest is the limit that came closest to being reached, and Share the fraction of it that was used.
	Tightest *Limit
	Share    float64
	// Open is set if the row is expanded when the page loads.
	Open   bool
	Charts []figure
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

// draw draws a chart, and adds any error to p.err. It returns nil if there are no lines.
func (p *page) draw(c chart, title string, lines ...line) *figure {
	if len(lines) == 0 {
		return nil
	}
	f, err := c.draw(title, lines...)
	p.err = errors.Join(p.err, err)
	return &f
}

// overTime returns a chart of counts over the whole run.
func (p *page) overTime(area size) chart {
	return chart{size: area, x: durationTicks, y: countTicks, end: max(p.Seconds, 1)}
}

// mergeExcessLines keeps the first maxLines lines, and adds up the rest into one more.
func mergeExcessLines(lines []line) []line {
	if len(lines) <= maxLines {
		return lines
	}
	var rest []Series
	for _, l := range lines[maxLines:] {
		rest = append(rest, l.series)
	}
	name := fmt.Sprintf("the other %d together", len(rest))
	return append(lines[:maxLines:maxLines], line{Name: name, series: Sum(rest...)})
}

// addCosts adds the tables of tenants' and groups' costs, and the stacked chart of GPU use.
func (p *page) addCosts() {
	p.Payers = p.payers()
	p.ByIdleness = slices.Clone(p.Groups)
	slices.SortStableFunc(p.ByIdleness, func(a, b *Group) int {
		return cmp.Or(cmp.Compare(b.IdleCost, a.IdleCost), cmp.Compare(b.IdleGPUHours, a.IdleGPUHours))
	})
	users := slices.DeleteFunc(slices.Clone(p.Tenants), func(t *Tenant) bool { return t.GPUs.Peak() == 0 })
	slices.SortStableFunc(users, func(a, b *Tenant) int { return cmp.Compare(b.GPUHours, a.GPUHours) })
	var lines []line
	for _, t := range users {
		lines = append(lines, line{Name: t.Name, series: t.GPUs})
	}
	lines = mergeExcessLines(lines)
	// Stack the lines: each becomes the sum of itself and those before it.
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

// addGroups adds the chart of nodes per group. If that cannot show all groups, each gets a small chart too.
func (p *page) addGroups() {
	groups := slices.Clone(p.Groups)
	slices.SortStableFunc(groups, func(a, b *Group) int { return b.PeakNodes - a.PeakNodes })
	var lines []line
	for i, g := range groups {
		lines = append(lines, line{Name: g.Name, series: g.Nodes})
		if len(groups) > maxLines && i < maxCharted {
			own := p.draw(p.overTime(small), g.Name, line{Name: "nodes", series: g.Nodes})
			p.GroupCharts = append(p.GroupCharts, *own)
		}
	}
	p.Nodes = p.draw(p.overTime(wide), "Nodes in each group", mergeExcessLines(lines)...)
}

// addTenants adds a row for each tenant, the closest to a limit first, with charts of its tightest limits.
func (p *page) addTenants() {
	for _, t := range p.Tenants {
		row := tenantRow{Tenant: t}
		for _, l := range t.Limits {
			if row.Tightest == nil || l.share() > row.Share {
				row.Tightest = l
				row.Share = l.share()
			}
		}
		// A tenant with no limit and no pods has nothing to show, and a namespace in a queue is shown by the queue.
		isShownByAnother := slices.ContainsFunc(p.Tenants, func(other *Tenant) bool {
			return len(t.Limits) == 0 && len(other.Limits) > 0 && hasSameWork(t, other)
		})
		if !isShownByAnother && (row.Tightest != nil || t.Waits.Pods+len(t.PeakWaiting) > 0) {
			p.TenantRows = append(p.TenantRows, row)
		}
	}
	slices.SortStableFunc(p.TenantRows, func(a, b tenantRow) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), cmp.Compare(b.Waits.Max, a.Waits.Max))
	})
	for i := range p.TenantRows[:min(len(p.TenantRows), maxCharted)] {
		row := &p.TenantRows[i]
		limits := row.limitsWorthShowing()
		slices.SortStableFunc(limits, func(a, b *Limit) int { return cmp.Compare(b.share(), a.share()) })
		for _, l := range limits[:min(len(limits), maxLimitCharts)] {
			row.Charts = append(row.Charts, p.limitChart(l))
		}
		row.Open = i < openTenants
	}
}

// limitChart draws a limit with its use and footprint over time. Bytes are shown as GiB.
func (p *page) limitChart(l *Limit) figure {
	title := l.Quota + ": " + l.Resource
	lines := []line{{Name: "pods' use", series: l.Used}, {Name: "limit", series: l.Hard}}
	if len(l.Nominal) > 0 {
		lines[1] = line{Name: "quota", series: l.Nominal}
	}
	// All that a queue may borrow is often far above its use, and would flatten the other lines.
	if len(l.Nominal) > 0 && l.NominalQuota != l.Limit && l.Hard.Peak() <= 2*max(l.Used.Peak(), l.Footprint.Peak()) {
		lines = append(lines, line{Name: "limit with borrowing", series: l.Hard})
	}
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

// addPods adds the charts of waiting pods by reason, and of the distribution of their waits.
func (p *page) addPods() {
	var lines []line
	for _, reason := range slices.Sorted(maps.Keys(p.Pending)) {
		lines = append(lines, line{Name: reason, series: p.Pending[reason]})
	}
	p.PendingChart = p.draw(p.overTime(wide), "Waiting pods, by reason", lines...)
	if len(p.Waits.Percentiles) > 0 {
		waits := line{Name: "wait"}
		for i, seconds := range p.Waits.Percentiles[1:] {
			waits.series = append(waits.series, [2]float64{float64(percentileStep * i), seconds})
		}
		byShare := chart{size: wide, x: percentTicks, y: durationTicks, end: 100}
		p.WaitChart = p.draw(byShare, "The time within which a share of the pods were running", waits)
	}
}

// addTimeline adds the chart and the table of incidents, which are the violations and all events but grants.
func (p *page) addTimeline() {
	p.Incidents = slices.DeleteFunc(slices.Clone(p.Events), func(e Event) bool { return e.Kind == Grant })
	for _, v := range p.Violations {
		p.Incidents = append(p.Incidents, Event{v.At, violation, v.Group, v.Message})
	}
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	var lines []line
	for _, kind := range []string{Refusal, violation, Backoff, Preemption, Eviction, Observation} {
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
	p.MoreIncidents = max(len(p.Incidents)-maxTimelineRows, 0)
	// Cut the least important kinds first, and then restore the order of time.
	rank := func(e Event) int {
		return slices.Index([]string{violation, Refusal, Preemption, Backoff, Eviction, Observation}, e.Kind)
	}
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(rank(a), rank(b)) })
	p.Incidents = p.Incidents[:len(p.Incidents)-p.MoreIncidents]
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
}

// violation is the Event.Kind under which the timeline shows a violation.
const violation = "violation"

// IsOver reports whether the tenant has passed its limit. A queue that borrows has not.
func (t tenantRow) IsOver() bool { return t.Tightest.shareOf(t.Tightest.Hard) > 1 }

// Percent is Share as a percentage.
func (t tenantRow) Percent() float64 { return 100 * t.Share }
