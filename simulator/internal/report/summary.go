package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/plan"
)

// maxRows keeps a hundred tenants from scrolling the verdict away.
const maxRows = 20

// Summary is the report as text for a terminal.
func (r *Report) Summary() string {
	var out strings.Builder
	rows := []string{"GROUP\tTENANT\tPEAK NODES\tAT THE END\tGRANTS\tREFUSALS\tBACKOFFS"}
	for _, g := range r.Groups {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\t%d",
			g.Name, cmp.Or(g.Tenant, "(shared)"), g.PeakNodes, g.FinalNodes, g.Grants, g.Refusals, g.Backoffs))
	}
	out.WriteString(table(rows))

	limits := []string{"TENANT\tQUOTA\tRESOURCE\tLIMIT\tPEAK USE\tPEAK FOOTPRINT"}
	waits := []string{"TENANT\tPODS STARTED\tMEDIAN WAIT\tLONGEST\tSTRANDED\tMOST WAITING AT ONCE"}
	for _, t := range r.Tenants {
		// A queue is often named after its namespace.
		name := t.Name
		if t.Kind == "clusterQueue" {
			name = "queue " + name
		}
		for _, l := range t.Limits {
			if l.Used.Peak()+l.Footprint.Peak() > 0 {
				limits = append(limits, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s",
					name, l.Quota, l.Resource, l.Limit, cmp.Or(l.PeakUsed, "-"), cmp.Or(l.PeakFootprint, "-")))
			}
		}
		if t.Waits.Pods+len(t.PeakWaiting) > 0 {
			waits = append(waits, fmt.Sprintf("%s\t%d\t%.1fs\t%.1fs\t%s\t%s",
				name, t.Waits.Pods, t.Waits.Median, t.Waits.Max, amounts(t.Stranded), amounts(t.PeakWaiting)))
		}
	}
	out.WriteString(table(limits) + table(waits))
	out.WriteString(list("Still waiting", plan.DescribeWaiting(r.waiting())))
	out.WriteString(list("Created, since the files take them for granted", r.Created))
	out.WriteString(list("Skipped", r.Skipped))
	out.WriteString(list("Warnings", r.Warnings))
	var violations []string
	for _, v := range r.Violations {
		violations = append(violations, v.Message)
	}
	out.WriteString(list("Violations", violations))
	return out.String()
}

// waiting lists each pod once, though a cluster quota repeats its namespaces' pods.
func (r *Report) waiting() (waiting []Waiting) {
	for _, t := range r.Tenants {
		if t.Kind == "namespace" {
			waiting = append(waiting, t.Waiting...)
		}
	}
	return waiting
}

// Verdict says in one line how the run went.
func (r *Report) Verdict() string {
	switch {
	case r.Passed:
		return "PASSED: every step held, and the auditor found no violation."
	case len(r.Violations) > 0:
		return fmt.Sprintf("FAILED: the auditor found %s.", plan.Plural(len(r.Violations), "violation"))
	}
	first, _, _ := strings.Cut(r.Failure, "\n")
	return "FAILED: " + first
}

func amounts[V int | string](values map[string]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, fmt.Sprintf("%v %s", values[name], name))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

func table(rows []string) string {
	if len(rows) == 1 {
		return ""
	}
	text := plan.Table(rows[:min(len(rows), maxRows+1)])
	if more := len(rows) - 1 - maxRows; more > 0 {
		text += fmt.Sprintf("and %d more in the report\n", more)
	}
	return text + "\n"
}

func list(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return title + ":\n" + Indent(lines) + "\n\n"
}

// Indent lists the first few lines.
func Indent(lines []string) string {
	text := "  " + strings.Join(lines[:min(len(lines), maxRows)], "\n  ")
	if more := len(lines) - maxRows; more > 0 {
		text += fmt.Sprintf("\n  and %d more in the report", more)
	}
	return text
}
