package trace

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
)

const sacctCommand = "sacct -a -X -D -P " +
	"-o JobID,Account,Submit,Eligible,Start,End,ElapsedRaw,NNodes,ReqTRES,AllocTRES,State"

// The columns that only sacct has. TRES are a job's trackable resources. The last three give its size where
// the TRES do not, as on an older Slurm or at a site that does not track GPUs.
const (
	eligible        = "Eligible"
	allocated       = "AllocTRES"
	requested       = "ReqTRES"
	allocatedGRES   = "AllocGRES"
	cpuCount        = "NCPUS"
	requestedMemory = "ReqMem"
)

var sacctColumns = []string{
	tenant, name, submit, eligible, start, end, duration, pods,
	allocated, requested, allocatedGRES, cpuCount, requestedMemory,
}

// sacctHeadings holds those that differ from the columns' names, the best first.
var sacctHeadings = map[string][]string{
	tenant: {"Account"}, name: {"JobID", "JobIDRaw"}, submit: {"Submit", eligible}, duration: {"ElapsedRaw", "Elapsed"},
	pods: {"NNodes", "AllocNodes", "ReqNodes"}, cpuCount: {cpuCount, "AllocCPUS", "ReqCPUS"},
}

func isSacctHeading(heading string) bool {
	isIt := func(usual string) bool { return fold(usual) == fold(heading) }
	for _, usual := range sacctHeadings {
		if slices.ContainsFunc(usual, isIt) {
			return true
		}
	}
	return false
}

// isSacct takes a table that has no TRES as an ordinary one if the step says which columns give a job's size.
func isSacct(headings []string, options Options) bool {
	hasAny := func(wanted ...string) bool {
		return slices.ContainsFunc(headings, func(heading string) bool {
			heading = strings.TrimSpace(heading)
			return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(heading, w) })
		})
	}
	namesSizes := options.Columns[cpu]+options.Columns[memory]+options.Columns[gpus] != ""
	hasSizes := hasAny(allocatedGRES, requestedMemory) || hasAny(sacctHeadings[cpuCount]...)
	return hasAny(allocated, requested) || (hasAny(sacctHeadings[name]...) && hasSizes && !namesSizes)
}

var (
	// jobStep is an id such as 12.batch or 12_3.0, and jobPart one such as 12+1.
	jobStep = regexp.MustCompile(`^\d[\d_+]*\.\w+`)
	jobPart = regexp.MustCompile(`^\d+\+\d+$`)
	// sacctRow is a line of sacct -P that has a time in it.
	sacctRow = regexp.MustCompile(`(^|\|)\d{4}-\d\d-\d\dT[\d:]+\|`)
)

func (t *table) readSacctRow() {
	id := t.cell(name)
	if i := slices.Index(t.headings, "JobID"); i >= 0 && i < len(t.cells) {
		id = t.cells[i]
	}
	if jobStep.MatchString(id) {
		t.leaveOut(areSteps, id)
		return
	}
	r := t.readTimes()
	r.duration = t.duration(duration)
	if (t.has(start) && math.IsNaN(r.start)) || (t.has(allocated) && t.text(allocated) == "" && r.duration <= 0) {
		t.leaveOut(neverRan, id)
		return
	}
	// Until it is eligible, a job waits for another job, for its place in an array or for its own start time.
	r.submit = orElse(t.instant(eligible), r.submit)
	size := t.sacctSize()
	if size.hasOther {
		t.count(support.OtherResource, "job "+id)
	}
	if jobPart.MatchString(id) {
		t.count(support.HeterogeneousJob, "job "+id)
	}
	r.Priority = int32(t.whole(priority, 0, -maxPriority, maxPriority))
	size.fill(&r)
	t.keep(r)
}

// sacctSize takes each part of a job's size from the first column that has it: one that the step names,
// the TRES, or an older column.
func (t *table) sacctSize() tres {
	column := allocated
	if t.text(column) == "" {
		column = requested
	}
	size, err := parseTRES(t.text(column))
	if err != nil {
		t.fail(column, "%v", err)
	}
	gres, err := parseGRES(t.text(allocatedGRES))
	if err != nil {
		t.fail(allocatedGRES, "%v", err)
	}
	size.nodes = t.whole(pods, max(size.nodes, 1), 1, maxPods)
	size.cores = cmp.Or(t.quantity(cpu), size.cores, float64(t.whole(cpuCount, 0, 0, 1e9)))
	size.gpus = cmp.Or(t.whole(gpus, 0, 0, maxGPUs), size.gpus, gres.gpus)
	size.gpuType, size.hasOther = cmp.Or(t.text(gpuType), size.gpuType, gres.gpuType), size.hasOther || gres.hasOther
	if size.bytes = cmp.Or(t.quantity(memory), size.bytes); size.bytes == 0 {
		if size.bytes, err = parseReqMem(t.text(requestedMemory), size); err != nil {
			t.fail(requestedMemory, "%v", err)
		}
	}
	return size
}
