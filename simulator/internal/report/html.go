package report

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/plan"
)

//go:embed report.html.tmpl
var pageSource string

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"color":   func(i int) string { return palette[i%len(palette)] },
	"counts":  amounts[int],
	"amounts": amounts[string],
}).Parse(pageSource))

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
	Totals                                   Totals
	Nodes, PendingChart, WaitChart, Timeline *figure
	GroupCharts                              []figure
	TenantRows                               []tenantRow
	StillWaiting                             []string
	Incidents                                []Event
	MoreIncidents                            int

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
	p := &page{Report: r, Totals: r.Totals(), StillWaiting: plan.DescribeWaiting(r.waiting())}
	p.addGroups()
	p.addTenants()
	p.addPods()
	p.addTimeline()
	var out bytes.Buffer
	err := errors.Join(p.err, pageTemplate.Execute(&out, p))
	return out.Bytes(), err
}

// chart returns nil if there is nothing to draw.
func (p *page) chart(title string, labels []string, area size, lines ...line) *figure {
	if len(lines) == 0 {
		return nil
	}
	f, err := draw(title, labels, area, lines...)
	p.err = errors.Join(p.err, err)
	return &f
}

func (p *page) addGroups() {
	groups := slices.Clone(p.Groups)
	slices.SortStableFunc(groups, func(a, b *Group) int { return b.PeakNodes - a.PeakNodes })
	var (
		lines []line
		rest  []Series
	)
	for i, g := range groups {
		if i < mostLines {
			lines = append(lines, p.overTime(g.Name, g.Nodes))
		} else {
			rest = append(rest, g.Nodes)
		}
		if len(groups) > mostLines && i < mostCharted {
			p.GroupCharts = append(p.GroupCharts, *p.chart(g.Name, p.timeLabels(), small, p.overTime("nodes", g.Nodes)))
		}
	}
	if len(rest) > 0 {
		lines = append(lines, p.overTime(fmt.Sprintf("the other %d together", len(rest)), rest...))
	}
	p.Nodes = p.chart("Nodes in each group", p.timeLabels(), wide, lines...)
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
	lines := []line{p.overTime("pods' use", l.Used), p.overTime("limit", l.Hard)}
	if len(l.Footprint) > 0 {
		lines = append(lines, p.overTime("footprint", l.Footprint))
	}
	inBytes := strings.Contains(l.Resource, "memory") || strings.Contains(l.Resource, "storage") ||
		strings.Contains(l.Resource, "hugepages")
	if inBytes {
		title += " (GiB)"
		for _, each := range lines {
			for i := range each.values {
				each.values[i] /= 1 << 30
			}
		}
	}
	return *p.chart(title, p.timeLabels(), small, lines...)
}

func (p *page) addPods() {
	var lines []line
	for _, reason := range slices.Sorted(maps.Keys(p.Pending)) {
		lines = append(lines, p.overTime(reason, p.Pending[reason]))
	}
	p.PendingChart = p.chart("Waiting pods, by reason", p.timeLabels(), wide, lines...)
	if p.Waits.Pods > 0 {
		var labels []string
		for i := range p.Waits.Percentiles {
			labels = append(labels, fmt.Sprintf("%d%%", 5*i))
		}
		seconds := line{"seconds", p.Waits.Percentiles}
		p.WaitChart = p.chart("Seconds within which a share of the pods were running", labels, wide, seconds)
	}
}

func (p *page) addTimeline() {
	p.Incidents = slices.DeleteFunc(slices.Clone(p.Events), func(e Event) bool { return e.Kind == Grant })
	for _, v := range p.Violations {
		p.Incidents = append(p.Incidents, Event{v.At, violation, v.Group, v.Message})
	}
	slices.SortStableFunc(p.Incidents, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	var lines []line
	for _, kind := range []string{Refusal, violation, Backoff} {
		var total Series
		for _, e := range p.Incidents {
			if e.Kind == kind {
				total.Set(e.At, total.Peak()+1)
			}
		}
		lines = append(lines, p.overTime(kind+"s", total))
	}
	if len(p.Incidents) > 0 {
		p.Timeline = p.chart("So far", p.timeLabels(), size{wide.width, small.height}, lines...)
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
