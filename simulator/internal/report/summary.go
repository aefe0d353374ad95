package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/display"
)

// maxRows bounds each table and list of the summary, so that a hundred tenants do not flood the terminal.
const maxRows = 20

// Summary returns the report as text for a terminal.
func (r *Report) Summary() string {
	var out strings.Builder
	out.WriteString(r.headline() + r.tenantTable())
	out.WriteString(list("Longest waits", texts(r.LongestWaits[:min(len(r.LongestWaits), r.Jobs.NeverStarted+3)])))
	out.WriteString(list("Incomplete gangs", r.IncompleteGangs) + r.groupTable())
	out.WriteString(list("The guard only observes. It would have withheld", r.withheld()))

	limits := []string{"TENANT\tQUOTA\tRESOURCE\tLIMIT\tPEAK USE\tPEAK FOOTPRINT"}
	waits := []string{"TENANT\tPODS STARTED\tMEDIAN WAIT\tLONGEST\tSTRANDED\tMOST WAITING AT ONCE"}
	for _, t := range r.Tenants {
		name := t.Label()
		for _, l := range t.limitsWorthShowing() {
			limits = append(limits, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s",
				name, l.Quota, l.Resource, l.describe(), cmp.Or(l.PeakUsed, "-"), cmp.Or(l.PeakFootprint, "-")))
		}
		if t.Waits.Pods+len(t.PeakWaiting) > 0 && (len(t.Stranded) > 0 || !r.repeatsANamespace(t)) {
			waits = append(waits, fmt.Sprintf("%s\t%d\t%.1fs\t%.1fs\t%s\t%s",
				name, t.Waits.Pods, t.Waits.Median, t.Waits.Max, amounts(t.Stranded), amounts(t.PeakWaiting)))
		}
	}
	out.WriteString(table(limits) + table(waits))
	out.WriteString(list("Still waiting", DescribeWaiting(r.waiting())))
	out.WriteString(list("Created, since the files assume that they exist", r.Created))
	out.WriteString(list("Skipped", r.Skipped))
	out.WriteString(list("Warnings", r.Warnings))
	out.WriteString(list("Violations", r.violations()) + list("Goals", texts(r.Goals)))
	return out.String()
}

// headline returns the summary's first lines: jobs, waits, cost, GPU-hours and the autoscaler. It omits those that
// are zero.
func (r *Report) headline() string {
	var lines []string
	if r.Window != nil {
		lines = append(lines, "Jobs and costs are counted "+r.Window.String()+".")
	}
	if j := r.Jobs; j.Submitted > 0 {
		line := fmt.Sprintf("Jobs: %s submitted, %s finished, %s never started",
			Count(j.Submitted), Count(j.Finished), Count(j.NeverStarted))
		if j.Stalled > 0 {
			line += fmt.Sprintf(", %d stalled after an eviction", j.Stalled)
		}
		lines = append(lines, line)
	}
	if j := r.Jobs; j.Started() > 0 {
		lines = append(lines, fmt.Sprintf("Their waits: mean %s, median %s, p95 %s, longest %s",
			Duration(j.MeanWait), Duration(j.MedianWait), Duration(j.P95Wait), Duration(j.MaxWait)))
	}
	if j := r.Jobs; j.WasInterrupted() {
		lines = append(lines, fmt.Sprintf("Evictions: %s, %s GPU-hours of work lost",
			display.Plural(j.Restarts, "restart"), Amount(j.LostGPUHours)))
	}
	ofWhich := func(what string, total, idle float64) {
		if total > 0 {
			const format = "%s: %s, of which %s (%s) idle"
			lines = append(lines, fmt.Sprintf(format, what, Amount(total), Amount(idle), Percent(idle, total)))
		}
	}
	ofWhich("Cost", r.Cost, r.IdleCost)
	if r.Cost > 0 && r.Timers != "" {
		lines[len(lines)-1] += ", with " + r.Timers + " timers"
	}
	ofWhich("GPU-hours", r.Totals().GPUHours, r.Totals().IdleGPUHours)
	if line := r.Stats().summary(); line != "" {
		lines = append(lines, line)
	}
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n\n"
}

// repeatsANamespace reports whether a tenant is a queue or a cluster quota with just the work of one namespace.
func (r *Report) repeatsANamespace(t *Tenant) bool {
	return !t.IsNamespace() && slices.ContainsFunc(r.Tenants, func(other *Tenant) bool {
		return other.IsNamespace() && hasSameWork(t, other)
	})
}

func hasSameWork(a, b *Tenant) bool {
	return a.Jobs == b.Jobs && a.Cost == b.Cost && a.GPUHours == b.GPUHours && a.Waits.Pods == b.Waits.Pods &&
		a.Jobs.Submitted+a.Waits.Pods > 0
}

// payers lists the tenants that have a job, a GPU or a bill, without those that repeat a namespace. Namespaces come
// first, then cluster quotas, then queues, each by descending cost and GPU-hours.
func (r *Report) payers() []*Tenant {
	saysNothing := func(t *Tenant) bool {
		return (t.Jobs.Submitted == 0 && t.Cost+t.Bill+t.GPUHours == 0) || r.repeatsANamespace(t)
	}
	payers := slices.DeleteFunc(slices.Clone(r.Tenants), saysNothing)
	kindRank := func(t *Tenant) int {
		return slices.Index([]string{namespaceKind, clusterQuotaKind, clusterQueueKind}, t.Kind)
	}
	slices.SortStableFunc(payers, func(a, b *Tenant) int {
		return cmp.Or(
			cmp.Compare(kindRank(a), kindRank(b)), cmp.Compare(b.Cost, a.Cost), cmp.Compare(b.GPUHours, a.GPUHours),
		)
	})
	return payers
}

// Wait formats one of the wait statistics. It returns "-" if no job has started, since there are no waits then.
func (j Jobs) Wait(seconds float64) string {
	if j.Started() == 0 {
		return "-"
	}
	return Duration(seconds)
}

func (r *Report) tenantTable() string {
	rows := []string{"TENANT\tJOBS\tNEVER STARTED\tMEAN WAIT\tP95\tLONGEST\tGPU-HOURS\tCOST\tBILL"}
	if r.Jobs.WasInterrupted() {
		rows[0] += "\tRESTARTS\tLOST GPU-HOURS"
	}
	for _, t := range r.payers() {
		j := t.Jobs
		rows = append(rows, strings.Join([]string{
			t.Label(), Count(j.Submitted), Count(j.NeverStarted), j.Wait(j.MeanWait), j.Wait(j.P95Wait),
			j.Wait(j.MaxWait), Amount(t.GPUHours), Amount(t.Cost), Amount(t.Bill),
		}, "\t"))
		if r.Jobs.WasInterrupted() {
			rows[len(rows)-1] += fmt.Sprintf("\t%d\t%s", j.Restarts, Amount(j.LostGPUHours))
		}
	}
	return table(rows)
}

func (r *Report) groupTable() string {
	rows := []string{
		"GROUP\tTENANT\tPEAK NODES\tAT THE END\tGRANTS\tREFUSALS\tBACKOFFS\tGPU-HOURS (IDLE)\tCOST (IDLE)",
	}
	withIdle := func(total, idle float64) string {
		if total == 0 {
			return "-"
		}
		return fmt.Sprintf("%s (%s)", Amount(total), Percent(idle, total))
	}
	for _, g := range r.Groups {
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s",
			g.Name, cmp.Or(g.Tenant, "(shared)"), g.PeakNodes, g.FinalNodes, g.Grants, g.Refusals, g.Backoffs,
			withIdle(g.GPUHours, g.IdleGPUHours), withIdle(g.Cost, g.IdleCost)))
	}
	return table(rows)
}

// withheld describes each group's withheld nodes.
func (r *Report) withheld() (lines []string) {
	for _, g := range r.Groups {
		if g.WithheldNodes > 0 {
			lines = append(lines, display.Plural(g.WithheldNodes, "node")+" of group "+g.Name)
		}
	}
	return lines
}

func texts[T fmt.Stringer](values []T) (lines []string) {
	for _, value := range values {
		lines = append(lines, value.String())
	}
	return lines
}

// violations returns the message of each violation.
func (r *Report) violations() (messages []string) {
	for _, v := range r.Violations {
		messages = append(messages, v.Message)
	}
	return messages
}

// waiting lists the pods that still waited at the end. It reads only namespaces, since other tenants repeat their
// pods.
func (r *Report) waiting() (waiting []Waiting) {
	for _, t := range r.Tenants {
		if t.IsNamespace() {
			waiting = append(waiting, t.Waiting...)
		}
	}
	return waiting
}

// Status returns passed, incomplete or failed. A run is incomplete if it passed, but something that could have changed
// the result was not simulated.
func (r *Report) Status() string {
	switch {
	case !r.Passed:
		return "failed"
	case len(r.Unplayed) > 0:
		return "incomplete"
	}
	return "passed"
}

// Verdict says in one line how the run went.
func (r *Report) Verdict() string {
	// A failure under --strict already names what is not simulated.
	if len(r.Unplayed) == 0 || strings.HasPrefix(r.Failure, "--strict") {
		return r.outcome()
	}
	return fmt.Sprintf("%s. Not simulated: %s.", strings.TrimSuffix(r.outcome(), "."), firstFewNames(r.Unplayed))
}

// firstFewNames lists, in alphabetical order, the first few names of what was not simulated.
func firstFewNames(unsimulated map[string]int) string {
	return display.FirstFew(slices.Sorted(maps.Keys(unsimulated)))
}

// outcome returns the verdict without the note on what was not simulated.
func (r *Report) outcome() string {
	status := strings.ToUpper(r.Status())
	switch {
	case r.Passed && len(r.Goals) > 0:
		return status + ": every step held, every goal was met, and the auditor found no violation."
	case r.Passed:
		return status + ": every step held, and the auditor found no violation."
	case len(r.Violations) > 0:
		return fmt.Sprintf("FAILED: the auditor found %s.", display.Plural(len(r.Violations), "violation"))
	}
	first, _, _ := strings.Cut(r.Failure, "\n")
	return "FAILED: " + first
}

// amounts formats a map as "2 cpu, 1 pods", sorted by name, or as "-" if it is empty.
func amounts[V int | string](values map[string]V) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		parts = append(parts, fmt.Sprintf("%v %s", values[name], name))
	}
	return cmp.Or(strings.Join(parts, ", "), "-")
}

// table aligns a header and at most maxRows tab-separated rows. It returns "" if there is only the header.
func table(rows []string) string {
	if len(rows) == 1 {
		return ""
	}
	text := display.Table(rows[:min(len(rows), maxRows+1)])
	if more := len(rows) - 1 - maxRows; more > 0 {
		text += fmt.Sprintf("and %d more in the report\n", more)
	}
	return text + "\n"
}

// list returns a title with indented lines below it, or "" if there are no lines.
func list(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return title + ":\n" + Indent(lines) + "\n\n"
}

// Indent returns the first few lines, indented, and says how many more there are.
func Indent(lines []string) string {
	text := "  " + strings.Join(lines[:min(len(lines), maxRows)], "\n  ")
	if more := len(lines) - maxRows; more > 0 {
		text += fmt.Sprintf("\n  and %d more in the report", more)
	}
	return text
}
