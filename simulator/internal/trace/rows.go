package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unique"

	"golang.org/x/text/unicode/norm"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// row is a Job with its times as the file gives them. They are in seconds, and NaN where they are missing.
type row struct {
	Job
	line                         int
	submit, start, end, duration float64
}

// setSize sets the row's requests from amounts that are for the whole job if isTotal is set, and otherwise for each
// pod. r.Pods must be set. A total is rounded down, so that the pods together ask for no more than the job did.
func (r *row) setSize(cores, bytes float64, gpus int64, isTotal bool) {
	r.MilliCPU = int64(math.Round(cores * 1000))
	r.Memory = int64(math.Round(bytes))
	r.GPUs = gpus
	count := int64(r.Pods)
	if isTotal {
		r.MilliCPU /= count
		r.Memory /= count
	} else {
		r.GPUs *= count
	}
}

// The reasons for skipping a row. Each completes the phrase "rows that ... are left out".
const (
	areSteps    = "are steps of jobs, and not jobs"
	neverRan    = "never ran, and so have no run time"
	areNoJobs   = "are not Jobs"
	areTotals   = "sum up the others"
	areComments = "start with #"
)

// collector gathers the rows of a file in any format, and turns them into a Trace.
type collector struct {
	path string
	rows []row
	// namespaces maps a tenant to its namespace, and tenants is the inverse.
	namespaces, tenants map[string]string
	// skipped holds the names of the skipped rows, by reason.
	skipped  map[string][]string
	warnings []string
	unplayed []support.Finding

	heterogeneous heterogeneousJobs
}

func newCollector(path string) *collector {
	return &collector{
		path: path, namespaces: map[string]string{}, tenants: map[string]string{}, skipped: map[string][]string{},
		heterogeneous: newHeterogeneousJobs(),
	}
}

func (c *collector) errorAt(line int, field, format string, args ...any) error {
	return &yamlfile.Error{File: c.path, Line: line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

func (c *collector) warn(text string) { c.warnings = append(c.warnings, c.path+": "+text) }

// eitherEngine is the target of a trace's findings. Both engines simulate the same parts of a trace.
var eitherEngine = support.Target{Engine: support.Virtual}

// addFinding records that a job has a feature that is not simulated.
func (c *collector) addFinding(feature support.Case, job string) {
	c.unplayed = append(c.unplayed, eitherEngine.Occurred(feature, c.path+": "+job)...)
}

// skip records that a row is not replayed, and why.
func (c *collector) skip(why, name string) {
	c.skipped[why] = append(c.skipped[why], strings.Clone(name))
}

// add appends a row, with its tenant and name converted to DNS labels. It fails if the trace is full, if the tenant
// gives no namespace of its own, or if the job ends before it starts.
func (c *collector) add(r row, tenantName, jobName string) (err error) {
	if len(c.rows) >= MaxRows {
		return c.errorAt(r.line, "", "more than %d jobs, which is the limit; replay a part of the time", MaxRows)
	}
	// Copy the strings, because a cell would keep its whole line in memory.
	r.Name = strings.Clone(toDNSLabel(jobName))
	r.GPUType = unique.Make(r.GPUType).Value()
	r.Namespace, err = c.namespaceOf(tenantName)
	if err != nil {
		return c.errorAt(r.line, tenant, "%v", err)
	}
	from, field := r.start, start
	if math.IsNaN(from) {
		from, field = r.submit, submit
	}
	if r.end < from {
		return c.errorAt(r.line, end, "it is %s before the job's %s; correct one of them, or check the step's units",
			report.Duration(from-r.end), field)
	}
	if len(c.rows) == cap(c.rows) {
		// Rows are large, and append would copy them all each time that a quarter more have been read.
		c.rows = slices.Grow(c.rows, min(len(c.rows), MaxRows-len(c.rows)))
	}
	c.rows = append(c.rows, r)
	return nil
}

// namespaceOf returns the namespace for a tenant. It fails if the name gives an empty DNS label, or the same label as
// another tenant's.
func (c *collector) namespaceOf(tenantName string) (string, error) {
	tenantName = norm.NFKC.String(tenantName)
	if known, found := c.namespaces[tenantName]; found {
		return known, nil
	}
	tenantName = strings.Clone(tenantName)
	namespace := toDNSLabel(tenantName)
	if namespace == "" {
		return "", fmt.Errorf("%q makes no namespace's name; give it a letter from a to z or a digit", tenantName)
	}
	if other, taken := c.tenants[namespace]; taken {
		return "", fmt.Errorf("%q and %q would both be the namespace %s; write them alike, or rename one",
			other, tenantName, namespace)
	}
	c.namespaces[tenantName] = namespace
	c.tenants[namespace] = tenantName
	return namespace, nil
}

// finish returns the Trace, with times relative to the file's earliest and the jobs sorted by submission. A job with no
// submit time is submitted first, and one with no duration or end runs until the file's latest time.
func (c *collector) finish() (*Trace, error) {
	var notes []string
	for _, why := range slices.Sorted(maps.Keys(c.skipped)) {
		names := c.skipped[why]
		text := fmt.Sprintf("rows that %s are left out: %d, such as %s",
			why, len(names), strings.Join(names[:min(len(names), 3)], ", "))
		if why == areComments {
			c.warn(text)
		} else {
			notes = append(notes, c.path+": "+text)
		}
	}
	if len(c.rows) == 0 {
		causes := slices.Concat([]string{"it has no job"}, c.warnings, notes)
		return nil, c.errorAt(0, "", "%s", strings.Join(causes, "; "))
	}
	first, last := c.span()
	t := &Trace{Jobs: make([]Job, len(c.rows)), Namespaces: slices.Sorted(maps.Keys(c.tenants))}
	var maxMemory int64
	for i, r := range c.rows {
		submitted := orElse(r.submit, first)
		runTime := orElse(r.duration, orElse(r.end, last)-orElse(r.start, submitted))
		if reach := submitted - first + runTime; reach > maxSpan.Seconds() {
			const format = "the job ends %.0f years after the trace's first time, and the limit is 10; " +
				"if the numbers are not seconds, write units such as {submit: ms} in the step"
			return nil, c.errorAt(r.line, "", format, reach/3600/24/365)
		}
		r.Submit = asDuration(submitted - first)
		r.Duration = asDuration(runTime)
		t.Jobs[i] = r.Job
		for _, part := range r.AllParts() {
			maxMemory = max(maxMemory, part.Memory)
		}
	}
	if maxMemory > 0 && maxMemory < 4<<20 {
		const format = "no pod asks for more than %d bytes; write units such as {memory: Gi} in the step"
		c.warn(fmt.Sprintf(format, maxMemory))
	}
	slices.SortStableFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	t.Warnings = c.warnings
	t.Notes = notes
	t.Unplayed = c.unplayed
	return t, nil
}

// span returns the earliest and the latest time in the rows, or zeros if they have none.
func (c *collector) span() (first, last float64) {
	first, last = math.Inf(1), math.Inf(-1)
	for i := range c.rows {
		r := &c.rows[i]
		for _, at := range []float64{r.submit, r.start, r.end} {
			first = min(first, orElse(at, first))
			last = max(last, orElse(at, last))
		}
	}
	if first > last {
		return 0, 0
	}
	return first, last
}

// orElse returns value, or ifMissing if value is NaN.
func orElse(value, ifMissing float64) float64 {
	if math.IsNaN(value) {
		return ifMissing
	}
	return value
}

// asDuration converts seconds, rounded to microseconds: a float64 holds a Unix time no more exactly than that.
func asDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond
}
