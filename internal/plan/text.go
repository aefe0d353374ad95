package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
)

// Text is the plan as a table for people.
func (p *Plan) Text() string {
	var out strings.Builder
	rows := []string{"GROUP\tTENANT\tSIZE\tHEADROOM\tSTRANDED\tLIMITED BY"}
	for _, g := range p.Groups {
		headroom := strconv.Itoa(g.Headroom)
		if g.Share != nil {
			headroom += fmt.Sprintf(" (share %d)", *g.Share)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s\t%s",
			g.Name, cmp.Or(g.Tenant, "(shared)"), g.Size, headroom, resources(g.Stranded), g.LimitedBy))
	}
	out.WriteString(Table(rows))
	if lines := DescribeWaiting(p.Waiting); len(lines) > 0 {
		const most = 20
		out.WriteString("\nWaiting:\n  " + strings.Join(lines[:min(len(lines), most)], "\n  ") + "\n")
		if len(lines) > most {
			fmt.Fprintf(&out, "  and %d more; -o json has them all\n", len(lines)-most)
		}
	}
	if len(p.Warnings) > 0 {
		out.WriteString("\nWarning: " + strings.Join(p.Warnings, "\nWarning: ") + "\n")
	}
	if len(p.Skipped) > 0 {
		out.WriteString("\nSkipped, as plan does not read them: " + ByKind(p.Skipped) + "\n")
	}
	if len(p.Unplayed) > 0 {
		out.WriteString("\nINCOMPLETE: these are not simulated: " + ByKind(p.Unplayed) + "\n")
	}
	return out.String()
}

// Table aligns rows whose cells are separated by tabs.
func Table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	// Neither call can fail on a strings.Builder.
	_, _ = w.Write([]byte(strings.Join(rows, "\n") + "\n"))
	_ = w.Flush()
	return out.String()
}

func resources(list corev1.ResourceList) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(list)) {
		quantity := list[name]
		parts = append(parts, quantity.String()+" "+string(name))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// DescribeWaiting gives a line for each namespace and cause, the most pods first.
func DescribeWaiting(waiting []Waiting) (lines []string) {
	var causes []Waiting
	index := map[[3]string]int{}
	for _, w := range waiting {
		key := [3]string{w.Namespace, string(w.Reason), w.Detail}
		if i, seen := index[key]; seen {
			causes[i].Count += w.Count
		} else {
			index[key] = len(causes)
			causes = append(causes, w)
		}
	}
	slices.SortStableFunc(causes, func(a, b Waiting) int { return b.Count - a.Count })
	for _, c := range causes {
		pods := Plural(c.Count, "pod")
		lines = append(lines, fmt.Sprintf("%s in %s (%s): %s: %s", pods, c.Namespace, c.Pod, c.Reason, c.Detail))
	}
	return lines
}

// Plural is a count with its noun.
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// Strict returns the error of --strict, given what is unplayed and the warnings about bad input. It is nil if there
// is neither.
func Strict(unplayed map[string]int, badInput []string) error {
	var causes []string
	if len(unplayed) > 0 {
		causes = append(causes, "these are not simulated: "+ByKind(unplayed))
	}
	if len(badInput) > 0 {
		causes = append(causes, Plural(len(badInput), "warning")+" about bad input, such as: "+badInput[0])
	}
	if len(causes) == 0 {
		return nil
	}
	return fmt.Errorf("--strict: %s", strings.Join(causes, "; "))
}

// ByKind lists counts by their names.
func ByKind(counts map[string]int) string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
	return strings.Join(kinds, ", ")
}

// FirstFew lists at most ten names, and counts the rest.
func FirstFew(names []string) string {
	const most = 10
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
