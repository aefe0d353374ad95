package trace

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const sacctCommand = "sacct -a -X -P -o JobID,Account,Submit,Start,End,ElapsedRaw,NNodes,ReqTRES,AllocTRES,State"

// The columns that only sacct has. TRES are a job's trackable resources.
const allocated, requested = "AllocTRES", "ReqTRES"

var sacctColumns = []string{tenant, name, submit, start, end, duration, pods, allocated, requested}

// sacctHeadings holds those that differ from the standard ones, the best first.
var sacctHeadings = map[string][]string{
	tenant: {"Account"}, name: {"JobID", "JobIDRaw"}, submit: {"Submit"}, duration: {"ElapsedRaw", "Elapsed"},
	pods: {"NNodes", "AllocNodes"},
}

func isSacct(headings []string) bool {
	has := func(wanted string) bool {
		return slices.ContainsFunc(headings, func(heading string) bool {
			return strings.EqualFold(strings.TrimSpace(heading), wanted)
		})
	}
	return has(allocated) || has(requested)
}

// jobStep is an id such as 12.batch or 12_3.0.
var jobStep = regexp.MustCompile(`^\d[\d_+]*\.\w+`)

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
	column := allocated
	if t.text(column) == "" {
		column = requested
	}
	size := t.parseTRES(column)
	r.Pods, r.GPUType = int(t.whole(pods, max(size.nodes, 1), 1, maxPods)), size.gpuType
	r.Priority = int32(t.whole(priority, 0, -maxPriority, maxPriority))
	r.setSize(size.cores, size.bytes, cmp.Or(size.gpus, size.typedGPUs), true)
	t.keep(r)
}

// tres is a job's totals.
type tres struct {
	cores, bytes float64
	// typedGPUs are the same ones as gpus, which an older Slurm leaves out.
	nodes, gpus, typedGPUs int64
	gpuType                string
}

func (t *table) parseTRES(column string) (size tres) {
	types := 0
	for entry := range strings.SplitSeq(t.text(column), ",") {
		key, text, _ := strings.Cut(entry, "=")
		amount := func(bareUnit, most float64) float64 {
			digits, unit := strings.TrimRight(text, "KMGTP"), bareUnit
			if digits != text {
				unit = math.Pow(1024, float64(strings.IndexByte("KMGTP", text[len(digits)])+1))
			}
			value, err := strconv.ParseFloat(digits, 64)
			if value *= unit; err != nil || !(value >= 0 && value <= most) {
				t.fail(column, "%.60q is not an amount such as cpu=16 or mem=208G, or is too large", entry)
			}
			return value
		}
		switch gpuType, isTyped := strings.CutPrefix(key, "gres/gpu:"); {
		case key == "cpu":
			size.cores = amount(1, 1e9)
		case key == "mem":
			size.bytes = amount(1<<20, 1e17)
		case key == "node":
			size.nodes = int64(amount(1, maxPods))
		case key == "gres/gpu":
			size.gpus = int64(amount(1, maxGPUs))
		case isTyped:
			size.typedGPUs, size.gpuType, types = size.typedGPUs+int64(amount(1, maxGPUs)), gpuType, types+1
		}
	}
	// A job that had several types can run on any.
	if types > 1 {
		size.gpuType = ""
	}
	return size
}
