package report

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// Read reads the report in a run's directory, or a report.json itself.
func Read(path string) (*Report, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, "report.json")
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, yamlfile.FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	r := &Report{}
	if err := json.NewDecoder(file).Decode(r); err != nil {
		return nil, &yamlfile.Error{File: path, Cause: "not a report: " + err.Error()}
	}
	switch {
	case r.APIVersion != APIVersion || r.Kind != "Report":
		cause := fmt.Sprintf("want a Report of %s, got %q of %q", APIVersion, r.Kind, r.APIVersion)
		return nil, &yamlfile.Error{File: path, Field: "apiVersion", Cause: cause}
	case slices.Contains(r.Groups, nil):
		return nil, &yamlfile.Error{File: path, Field: "groups", Cause: "an entry is null"}
	}
	return r, nil
}

// Totals is the sum over all groups.
type Totals struct {
	NodeHours, GPUHours float64
	Refusals, Backoffs  int
}

// Totals adds the groups up.
func (r *Report) Totals() (t Totals) {
	for _, g := range r.Groups {
		t = Totals{t.NodeHours + g.NodeHours, t.GPUHours + g.GPUHours, t.Refusals + g.Refusals, t.Backoffs + g.Backoffs}
	}
	return t
}

// Compare sets two runs side by side.
func Compare(names [2]string, a, b *Report) string {
	rows := []string{"\t" + names[0] + "\t" + names[1] + "\tCHANGE"}
	text := func(label string, of func(*Report) string) { rows = append(rows, label+"\t"+of(a)+"\t"+of(b)+"\t") }
	figure := func(label string, decimals int, of func(*Report) float64) {
		first, second := strconv.FormatFloat(of(a), 'f', decimals, 64), strconv.FormatFloat(of(b), 'f', decimals, 64)
		change := ""
		if first != second {
			change = fmt.Sprintf("%+.*f", decimals, of(b)-of(a))
			if of(a) > 0 {
				change += fmt.Sprintf(" (%+.0f%%)", 100*(of(b)-of(a))/of(a))
			}
		}
		rows = append(rows, strings.Join([]string{label, first, second, change}, "\t"))
	}
	count := func(label string, of func(*Report) int) {
		figure(label, 0, func(r *Report) float64 { return float64(of(r)) })
	}

	text("Verdict", func(r *Report) string { return map[bool]string{true: "passed", false: "failed"}[r.Passed] })
	text("Guard", func(r *Report) string { return map[bool]string{true: "on", false: "off"}[r.Guard] })
	text("Autoscaler", func(r *Report) string { return r.Autoscaler })
	figure("Length (s)", 0, func(r *Report) float64 { return r.Seconds })
	count("Peak nodes", func(r *Report) int { return r.PeakNodes })
	var groups []string
	for _, g := range slices.Concat(a.Groups, b.Groups) {
		if !slices.Contains(groups, g.Name) {
			groups = append(groups, g.Name)
		}
	}
	for _, name := range groups {
		count("  in "+name, func(r *Report) int {
			if i := slices.IndexFunc(r.Groups, func(g *Group) bool { return g.Name == name }); i >= 0 {
				return r.Groups[i].PeakNodes
			}
			return 0
		})
	}
	figure("Node-hours", 4, func(r *Report) float64 { return r.Totals().NodeHours })
	figure("GPU-hours", 4, func(r *Report) float64 { return r.Totals().GPUHours })
	count("Pods started", func(r *Report) int { return r.Waits.Pods })
	figure("Median wait (s)", 1, func(r *Report) float64 { return r.Waits.Median })
	figure("95th percentile wait (s)", 1, func(r *Report) float64 { return r.Waits.P95 })
	figure("Longest wait (s)", 1, func(r *Report) float64 { return r.Waits.Max })
	count("Refusals", func(r *Report) int { return r.Totals().Refusals })
	count("Backoffs", func(r *Report) int { return r.Totals().Backoffs })
	count("Violations", func(r *Report) int { return len(r.Violations) })
	return plan.Table(rows)
}
