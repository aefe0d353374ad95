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
	rows := []string{"GROUP\tTENANT\tSIZE\tHEADROOM\tSTRANDED\tLIMITED BY"}
	for _, g := range p.Groups {
		headroom := strconv.Itoa(g.Headroom)
		if g.Share != nil {
			headroom += fmt.Sprintf(" (share %d)", *g.Share)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s",
			g.Name, cmp.Or(g.Tenant, "(shared)"), g.Size, headroom, describeResources(g.Stranded), g.LimitedBy))
	}
	out.WriteString(display.Table(rows))
	if len(p.Budgets) > 0 {
		rows = []string{"BUDGET\tRESOURCE\tUSED\tLIMIT"}
		for _, b := range p.Budgets {
			rows = append(rows, strings.Join([]string{b.Name, b.Resource, b.Used, b.Limit}, "\t"))
		}
		out.WriteString("\n" + display.Table(rows))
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
	if len(p.Warnings) > 0 {
		out.WriteString("\nWarning: " + strings.Join(p.Warnings, "\nWarning: ") + "\n")
	}
	if len(p.Skipped) > 0 {
		out.WriteString("\nSkipped, as plan does not read them: " + display.ByKind(p.Skipped) + "\n")
	}
	if len(p.Unplayed) > 0 {
		out.WriteString("\nINCOMPLETE: these are not simulated: " + display.ByKind(p.Unplayed) + "\n")
	}
	return out.String()
}

func describeResources(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		parts = append(parts, quantity.String()+" "+string(name))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}
