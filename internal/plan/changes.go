package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quotamark/quotamark/internal/display"
)

// Changes is what differs between two plans. Users rely on its JSON, so keep that compatible.
type Changes struct {
	Changes []Change `json:"changes"`
	// Warnings are those that the base lacks, and Unplayed is the new plan's.
	Warnings []string       `json:"warnings"`
	Unplayed map[string]int `json:"unplayed,omitempty"`
}

// Change is one figure that differs. Base or New is empty if that plan lacks the figure.
type Change struct {
	// Of names a limit or a group, or is "cluster".
	Of    string `json:"of"`
	Field string `json:"field"`
	Base  string `json:"base"`
	New   string `json:"new"`
}

// figures lists all that is compared of a plan, with each value in New.
func (p *Plan) figures() (all []Change) {
	add := func(of, field, value string) { all = append(all, Change{Of: of, Field: field, New: value}) }
	for _, l := range p.Limits {
		of := fmt.Sprintf("%s %s, %s", l.Kind, path.Join(l.Namespace, l.Name, l.Flavor), l.Resource)
		add(of, "limit", l.Limit)
		add(of, "used", l.Used)
		if l.isQueue {
			add(of, "max", l.Max)
		}
	}
	for _, b := range p.Budgets {
		add("budget "+b.Name+", "+b.Resource, "limit", b.Limit)
	}
	for _, g := range p.Groups {
		add("group "+g.Name, "maxSize", strconv.Itoa(g.MaxSize))
		add("group "+g.Name, "headroom", strconv.Itoa(g.Headroom))
	}
	add("cluster", "maxCostPerHour", strconv.FormatFloat(p.MaxCostPerHour, 'f', -1, 64))
	return all
}

// Since returns what differs from a base.
func (p *Plan) Since(base *Plan) *Changes {
	c := &Changes{Changes: []Change{}, Warnings: []string{}, Unplayed: p.Unplayed}
	type key struct{ of, field string }
	baseFigures, before := base.figures(), map[key]string{}
	for _, f := range baseFigures {
		before[key{f.Of, f.Field}] = f.New
	}
	for _, f := range p.figures() {
		f.Base = before[key{f.Of, f.Field}]
		delete(before, key{f.Of, f.Field})
		if f.Base != f.New {
			c.Changes = append(c.Changes, f)
		}
	}
	for _, f := range baseFigures {
		if _, isRemoved := before[key{f.Of, f.Field}]; isRemoved {
			c.Changes = append(c.Changes, Change{Of: f.Of, Field: f.Field, Base: f.New})
		}
	}
	known := sets.New(base.Warnings...)
	for _, warning := range p.Warnings {
		if !known.Has(warning) {
			c.Warnings = append(c.Warnings, warning)
		}
	}
	return c
}

// Text returns the changes as a table for people.
func (c *Changes) Text() string {
	text := "Nothing differs in the limits, the headroom or the most that an hour can cost.\n"
	if len(c.Changes) > 0 {
		rows := []string{"OF\tFIELD\tBASE\tNEW"}
		for _, each := range c.Changes {
			cells := []string{each.Of, each.Field, cmp.Or(each.Base, "-"), cmp.Or(each.New, "-")}
			rows = append(rows, strings.Join(cells, "\t"))
		}
		text = display.Table(rows)
	}
	return text + describeWarnings(c.Warnings) + describeUnplayed(c.Unplayed)
}

// WriteJSON writes the changes as indented JSON.
func (c *Changes) WriteJSON(out io.Writer) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(c)
}
