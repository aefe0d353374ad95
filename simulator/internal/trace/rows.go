package trace

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unique"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// row is a Job whose times are still the file's. They are in seconds, and NaN where they are missing.
type row struct {
	Job
	line                         int
	submit, start, end, duration float64
}

// setSize needs Pods. A total is rounded down, so that the pods together ask for no more than the job did.
func (r *row) setSize(cores, bytes float64, gpus int64, ofJob bool) {
	r.MilliCPU, r.Memory, r.GPUs = int64(math.Round(cores*1000)), int64(math.Round(bytes)), gpus
	if count := int64(r.Pods); ofJob {
		r.MilliCPU, r.Memory = r.MilliCPU/count, r.Memory/count
	} else {
		r.GPUs *= count
	}
}

// Why rows are left out.
const (
	areSteps    = "are steps of jobs, and not jobs"
	neverRan    = "never ran, and so have no run time"
	areNoJobs   = "are not Jobs"
	areTotals   = "sum up the others"
	areComments = "start with #"
)

// rows gathers a file's rows, whatever its form.
type rows struct {
	path string
	all  []row
	// namespaces is by tenant, and tenants the other way round.
	namespaces, tenants map[string]string
	// leftOut holds the rows' names, by the reason.
	leftOut  map[string][]string
	warnings []string
	unplayed []support.Finding
}

func newRows(path string) *rows {
	return &rows{
		path: path, namespaces: map[string]string{}, tenants: map[string]string{}, leftOut: map[string][]string{},
	}
}

func (all *rows) errorAt(line int, field, format string, args ...any) error {
	return &yamlfile.Error{File: all.path, Line: line, Field: field, Cause: fmt.Sprintf(format, args...)}
}

func (all *rows) warn(text string) { all.warnings = append(all.warnings, all.path+": "+text) }

// runs stands for both engines, which take the same of a trace.
var runs = support.Target{Engine: support.Virtual}

// count notes a case that one job is in.
func (all *rows) count(c support.Case, job string) {
	all.unplayed = append(all.unplayed, runs.Occurred(c, all.path+": "+job)...)
}

func (all *rows) leaveOut(why, name string) {
	all.leftOut[why] = append(all.leftOut[why], strings.Clone(name))
}

func (all *rows) add(r row, tenantName, jobName string) (err error) {
	if len(all.all) >= MaxRows {
		return all.errorAt(r.line, "", "more than %d jobs, which is the limit; replay a part of the time", MaxRows)
	}
	// A cell would keep its whole line in memory.
	r.Name, r.GPUType = strings.Clone(asName(jobName)), unique.Make(r.GPUType).Value()
	if r.Namespace, err = all.namespaceOf(tenantName); err != nil {
		return all.errorAt(r.line, tenant, "%v", err)
	}
	from, field := r.start, start
	if math.IsNaN(from) {
		from, field = r.submit, submit
	}
	if r.end < from {
		return all.errorAt(r.line, end, "it is %s before the job's %s; correct one of them, or check the step's units",
			report.Duration(from-r.end), field)
	}
	all.all = append(all.all, r)
	return nil
}

func (all *rows) namespaceOf(tenantName string) (string, error) {
	tenantName = norm.NFKC.String(tenantName)
	if known, found := all.namespaces[tenantName]; found {
		return known, nil
	}
	tenantName = strings.Clone(tenantName)
	namespace := asName(tenantName)
	if namespace == "" {
		return "", fmt.Errorf("%q makes no namespace's name; give it a letter from a to z or a digit", tenantName)
	}
	if other, taken := all.tenants[namespace]; taken {
		return "", fmt.Errorf("%q and %q would both be the namespace %s; write them alike, or rename one",
			other, tenantName, namespace)
	}
	all.namespaces[tenantName], all.tenants[namespace] = namespace, tenantName
	return namespace, nil
}

// asName makes a DNS label of a text. It is empty if the text has no letter or digit that one can hold.
func asName(text string) string {
	label := strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') {
			return r
		}
		return '-'
	}, withoutAccents(strings.ToLower(text)))
	label = strings.TrimLeft(label, "-")
	return strings.TrimRight(label[:min(len(label), validation.DNS1123LabelMaxLength)], "-")
}

// plainLetters holds the Latin letters that Unicode does not split into a base and an accent.
var plainLetters = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ð", "d", "þ", "th", "ı", "i")

func withoutAccents(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, plainLetters.Replace(norm.NFD.String(text)))
}

// finish puts the rows on one time line.
func (all *rows) finish() (*Trace, error) {
	var notes []string
	for _, why := range slices.Sorted(maps.Keys(all.leftOut)) {
		names := all.leftOut[why]
		text := fmt.Sprintf("rows that %s are left out: %d, such as %s",
			why, len(names), strings.Join(names[:min(len(names), 3)], ", "))
		if why == areComments {
			all.warn(text)
		} else {
			notes = append(notes, all.path+": "+text)
		}
	}
	if len(all.all) == 0 {
		causes := slices.Concat([]string{"it has no job"}, all.warnings, notes)
		return nil, all.errorAt(0, "", "%s", strings.Join(causes, "; "))
	}
	first, last := all.span()
	t := &Trace{Jobs: make([]Job, len(all.all)), Namespaces: slices.Sorted(maps.Keys(all.tenants))}
	var mostMemory int64
	for i, r := range all.all {
		submitted := orElse(r.submit, first)
		runTime := orElse(r.duration, orElse(r.end, last)-orElse(r.start, submitted))
		if reach := submitted - first + runTime; reach > maxSpan.Seconds() {
			const format = "the job ends %.0f years after the trace's first time, and the limit is 10; " +
				"if the numbers are not seconds, write units such as {submit: ms} in the step"
			return nil, all.errorAt(r.line, "", format, reach/3600/24/365)
		}
		r.Submit, r.Duration = asDuration(submitted-first), asDuration(runTime)
		t.Jobs[i], mostMemory = r.Job, max(mostMemory, r.Memory)
	}
	if mostMemory > 0 && mostMemory < 4<<20 {
		const format = "no pod asks for more than %d bytes; write units such as {memory: Gi} in the step"
		all.warn(fmt.Sprintf(format, mostMemory))
	}
	slices.SortStableFunc(t.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	t.Warnings, t.Notes, t.Unplayed = all.warnings, notes, all.unplayed
	return t, nil
}

// span is the earliest and the latest time that the rows give.
func (all *rows) span() (first, last float64) {
	first, last = math.Inf(1), math.Inf(-1)
	for i := range all.all {
		r := &all.all[i]
		for _, at := range []float64{r.submit, r.start, r.end} {
			first, last = min(first, orElse(at, first)), max(last, orElse(at, last))
		}
	}
	if first > last {
		return 0, 0
	}
	return first, last
}

func orElse(value, ifMissing float64) float64 {
	if math.IsNaN(value) {
		return ifMissing
	}
	return value
}

// asDuration keeps microseconds, which is all that a date in seconds holds exactly.
func asDuration(seconds float64) time.Duration {
	return time.Duration(math.Round(seconds*1e6)) * time.Microsecond
}
