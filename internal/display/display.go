// Package display formats counts, lists and tables for people to read.
package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// Table aligns rows whose cells are separated by tabs.
func Table(rows []string) string {
	var out strings.Builder
	w := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	// Neither call can fail on a strings.Builder.
	_, _ = w.Write([]byte(strings.Join(rows, "\n") + "\n"))
	_ = w.Flush()
	return out.String()
}

// Plural returns a count with its noun, as in "1 pod" or "2 pods". It only ever appends an s.
func Plural(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// ByKind formats counts in order of their names, as in "Job (2), Pod (1)".
func ByKind(counts map[string]int) string {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		kinds = append(kinds, fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
	return strings.Join(kinds, ", ")
}

// FirstFew joins the first ten names with commas, and says how many more there are.
func FirstFew(names []string) string {
	const maxNames = 10
	if len(names) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNames], ", "), len(names)-maxNames)
	}
	return strings.Join(names, ", ")
}
