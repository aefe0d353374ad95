package trace

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
)

// sacctCommand is the command that error messages recommend.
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

// sacctHeadings holds sacct's headings for a column, the best first, where they differ from the column's name.
var sacctHeadings = map[string][]string{
	tenant: {"Account"}, name: {"JobID", "JobIDRaw"}, submit: {"Submit", eligible}, duration: {"ElapsedRaw", "Elapsed"},
	pods: {"NNodes", "AllocNodes", "ReqNodes"}, cpuCount: {cpuCount, "AllocCPUS", "ReqCPUS"},
}

// isSacctHeading reports whether a heading is one of sacct's that adds nothing to the columns that are read.
func isSacctHeading(heading string) bool {
	isIt := func(usual string) bool { return normalizeHeading(usual) == normalizeHeading(heading) }
	for _, usual := range sacctHeadings {
		if slices.ContainsFunc(usual, isIt) {
			return true
		}
	}
	// A job's tasks run within its CPUs, and add nothing to its size.
	return isIt("NTasks")
}

// isSacct reports whether a header is sacct's. A table with no TRES is an ordinary one if it has a standard column
// for a job's tenant or size, or if the step names one.
func isSacct(headings []string, options Options) bool {
	hasAny := func(wanted ...string) bool {
		return slices.ContainsFunc(headings, func(heading string) bool {
			heading = strings.TrimSpace(heading)
			return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(heading, w) })
		})
	}
	namesSizes := options.Columns[cpu]+options.Columns[memory]+options.Columns[gpus] != "" ||
		hasAny(tenant, cpu, memory, gpus)
	hasSizes := hasAny(allocatedGRES, requestedMemory) || hasAny(sacctHeadings[cpuCount]...)
	return hasAny(allocated, requested) || (hasAny(sacctHeadings[name]...) && hasSizes && !namesSizes)
}

var (
	// jobStep is an id such as 12.batch or 12_3.0, and jobPart one such as 12+1.
	jobStep = regexp.MustCompile(`^\d[\d_+]*\.\w+`)
	jobPart = regexp.MustCompile(`^\d+\+\d+$`)
	// sacctRow is a line of sacct that has a time in it, as a date or in seconds since 1970.
	sacctRow = regexp.MustCompile(`(^|[| ])\d{4}-\d\d-\d\dT[\d:]+[| ]|\|\d{10}\|`)
)

// readSacctRow adds the current row of sacct's output as a job, or as a part of one. It skips job steps, and jobs that
// never ran.
func (t *table) readSacctRow() {
	id := t.cell(name)
	if i := slices.Index(t.headings, "JobID"); i >= 0 && i < len(t.cells) {
		id = t.cells[i]
	}
	if jobStep.MatchString(id) {
		t.skip(areSteps, id)
		return
	}
	r := t.readTimes()
	r.duration = t.duration(duration)
	if (t.has(start) && math.IsNaN(r.start)) || (t.has(allocated) && t.text(allocated) == "" && r.duration <= 0) {
		t.skip(neverRan, id)
		return
	}
	// Until it is eligible, a job waits for another job, for its place in an array or for its own start time.
	r.submit = orElse(t.timestamp(eligible), r.submit)
	size := t.sacctSize()
	if size.hasOther {
		t.addFinding(support.OtherResource, "job "+id)
	}
	r.Priority = int32(t.integer(priority, 0, -maxPriority, maxPriority))
	size.fill(&r)
	if jobPart.MatchString(id) {
		t.addSacctPart(r, id)
	} else {
		t.addRow(r)
	}
}

// addSacctPart adds a row with an id such as 12+1 to the heterogeneous job 12, unless one of its cells was invalid. The
// job's name is 12, unless the names come from another column.
func (t *table) addSacctPart(r row, id string) {
	jobID, partID, _ := strings.Cut(id, "+")
	tenantName, jobName := t.cell(tenant), t.cell(name)
	if jobName == id {
		jobName = jobID
	}
	if t.err == nil {
		t.err = t.addPart(r, tenantName, jobName, jobID, partID)
	}
}

// sacctSize returns the current job's size. It takes each part from the first column that has it: one that the options
// name, the TRES, or a column of an older Slurm.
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
	size.nodes = cmp.Or(int64(t.sacctCount(pods, maxPods)), size.nodes, 1)
	size.cores = cmp.Or(t.quantity(cpu), size.cores, t.sacctCount(cpuCount, 1e9))
	size.gpus = cmp.Or(t.integer(gpus, 0, 0, maxGPUs), size.gpus, gres.gpus)
	size.gpuType = cmp.Or(t.text(gpuType), size.gpuType, gres.gpuType)
	size.hasOther = size.hasOther || gres.hasOther
	size.bytes = cmp.Or(t.quantity(memory), size.bytes)
	if size.bytes == 0 {
		size.bytes, err = parseReqMem(t.text(requestedMemory), size)
		if err != nil {
			t.fail(requestedMemory, "%v", err)
		}
	}
	return size
}

// sacctCount reads a number of nodes or CPUs, which sacct shortens as in 1.25K. It is 0 for an empty cell.
func (t *table) sacctCount(column string, maxValue int64) float64 {
	text := t.text(column)
	if count, ok := parseAmount(text, 1, float64(maxValue)); ok && strings.HasSuffix(text, "K") {
		return math.Round(count)
	}
	return float64(t.integer(column, 0, 0, maxValue))
}
