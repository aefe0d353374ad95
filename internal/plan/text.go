package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/display"
)

// Text returns the plan as a table for people, with the waiting pods and the warnings below it.
func (p *Plan) Text() string {
	var out strings.Builder
	if p.Namespace == "" {
		out.WriteString(p.groupTable() + quotaTable("\n", "BUDGET", p.Budgets))
	} else {
		out.WriteString(p.describeNamespace())
	}
	if p.IsObserving {
		out.WriteString("\nThe mode is observe: this is what the guard would allow, and nothing is withheld.\n")
	}
	if lines := display.DescribeWaiting(p.Waiting); len(lines) > 0 {
		const maxLines = 20
		out.WriteString("\nWaiting:\n  " + strings.Join(lines[:min(len(lines), maxLines)], "\n  ") + "\n")
		if len(lines) > maxLines {
			fmt.Fprintf(&out, "  and %d more; -o json has them all\n", len(lines)-maxLines)
		}
	}
	out.WriteString(describeWarnings(p.Warnings))
	if len(p.Skipped) > 0 {
		out.WriteString("\nSkipped, as plan does not read them: " + display.ByKind(p.Skipped) + "\n")
	}
	return out.String() + describeUnplayed(p.Unplayed)
}

func describeWarnings(warnings []string) string {
	if len(warnings) == 0 {
		return ""
	}
	return "\nWarning: " + strings.Join(warnings, "\nWarning: ") + "\n"
}

func describeUnplayed(counts map[string]int) string {
	if len(counts) == 0 {
		return ""
	}
	return "\nINCOMPLETE: these are not simulated: " + display.ByKind(counts) + "\n"
}

func (p *Plan) groupTable() string {
	rows := []string{"GROUP\tTENANT\tSIZE\tHEADROOM\tSTRANDED\tLIMITED BY"}
	for _, g := range p.Groups {
		headroom := strconv.Itoa(g.Headroom)
		if g.Share != nil {
			headroom += fmt.Sprintf(" (share %d)", *g.Share)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s",
			g.Name, cmp.Or(g.Tenant, "(shared)"), g.Size, headroom, describeResources(g.Stranded), g.LimitedBy))
	}
	return display.Table(rows)
}

// quotaTable returns a table of limits after a prefix, or "" if there are none.
func quotaTable(prefix, heading string, limits []Quota) string {
	if len(limits) == 0 {
		return ""
	}
	rows := []string{heading + "\tRESOURCE\tUSED\tLIMIT"}
	for _, l := range limits {
		rows = append(rows, strings.Join([]string{l.Name, l.Resource, l.Used, l.Limit}, "\t"))
	}
	return prefix + display.Table(rows)
}

// describeNamespace returns the start of a tenant's own view.
func (p *Plan) describeNamespace() string {
	var quotas []Quota
	for _, l := range p.Limits {
		quotas = append(quotas, l.Quota)
	}
	text := cmp.Or(quotaTable("", "QUOTA", quotas), "Namespace "+p.Namespace+" has no ResourceQuota.\n")
	if len(p.Waiting) == 0 {
		text += "\nNothing waits.\n"
	}
	return text
}

func describeResources(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		parts = append(parts, quantity.String()+" "+string(name))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
