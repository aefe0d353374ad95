package trace

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// tres is the totals of a Slurm job's trackable resources.
type tres struct {
	cores, bytes float64
	nodes, gpus  int64
	// gpuType lists the alternatives, if the job had GPUs of several types.
	gpuType string
	// hasOther is set if it has a generic resource that is no whole GPU, such as a shard of one.
	hasOther bool
}

// fill sets a row's size, with one pod for each node.
func (size tres) fill(r *row) {
	r.Pods = int(max(size.nodes, 1))
	r.GPUType = size.gpuType
	r.setSize(size.cores, size.bytes, size.gpus, true)
}

// parseTRES reads a text such as cpu=16,mem=208G,node=2,gres/gpu=4,gres/gpu:a100=4.
func parseTRES(text string) (size tres, _ error) {
	// These are the same GPUs as those of gres/gpu, which an older Slurm leaves out.
	var typedGPUs int64
	for entry := range strings.SplitSeq(text, ",") {
		key, value, _ := strings.Cut(entry, "=")
		var amount float64
		var ok bool
		gpuType, isTyped := strings.CutPrefix(key, "gres/gpu:")
		switch {
		case key == "cpu":
			size.cores, ok = parseAmount(value, 1, 1e9)
		case key == "mem":
			size.bytes, ok = parseAmount(value, 1<<20, 1e17)
		case key == "node":
			amount, ok = parseAmount(value, 1, maxPods)
			size.nodes = int64(amount)
		case key == "gres/gpu":
			amount, ok = parseAmount(value, 1, maxGPUs)
			size.gpus = int64(amount)
		case isTyped:
			amount, ok = parseAmount(value, 1, maxGPUs)
			typedGPUs += int64(amount)
			size.gpuType = strings.TrimPrefix(size.gpuType+"|"+gpuType, "|")
		default:
			// gpumem and gpuutil record what a job has used of its GPUs.
			isUsage := key == "gres/gpumem" || key == "gres/gpuutil"
			if strings.HasPrefix(key, "gres/") && !isUsage && value != "0" {
				size.hasOther = true
			}
			ok = true
		}
		if !ok {
			return size, fmt.Errorf("%.60q is not an amount such as cpu=16 or mem=208G, or is too large", entry)
		}
	}
	size.gpus = cmp.Or(size.gpus, typedGPUs)
	return size, nil
}

// parseAmount parses a number that may end in K, M, G, T or P, which are powers of 1024. One with no suffix is
// multiplied by bareUnit. ok is false unless the result is from 0 to maxValue.
func parseAmount(text string, bareUnit, maxValue float64) (_ float64, ok bool) {
	digits, unit := strings.TrimRight(text, "KMGTP"), bareUnit
	if digits != text {
		unit = math.Pow(1024, float64(strings.IndexByte("KMGTP", text[len(digits)])+1))
	}
	value, err := strconv.ParseFloat(digits, 64)
	value *= unit
	return value, err == nil && value >= 0 && value <= maxValue
}

var (
	gresEntry = regexp.MustCompile(`^(?:gres[:/])?([^:]+(?::[^:]*[^\d:][^:]*)??)(?::(\d+[KMGTP]?))?$`)
	// gresDetail matches a remark such as (IDX:0,1).
	gresDetail = regexp.MustCompile(`\([^)]*\)`)
)

// gpuPluginID stands for gpu in the records of a Slurm that had lost the resource's name.
const gpuPluginID = "7696487"

// parseGRES reads a job's generic resources, such as gpu:a100:4 or gpu:2,shard:8.
func parseGRES(text string) (tres, error) {
	var entries []string
	for entry := range strings.SplitSeq(gresDetail.ReplaceAllString(text, ""), ",") {
		if m := gresEntry.FindStringSubmatch(entry); m != nil {
			entries = append(entries, "gres/"+strings.Replace(m[1], gpuPluginID, "gpu", 1)+"="+cmp.Or(m[2], "1"))
		} else if entry != "" {
			return tres{}, fmt.Errorf("%.60q is not a resource such as gpu:4 or gpu:a100:4", entry)
		}
	}
	return parseTRES(strings.Join(entries, ","))
}

// parseReqMem converts sacct's ReqMem to the whole job's bytes. Before Slurm 21.08 the amount ends in c if it is per
// core, or n if per node.
func parseReqMem(text string, size tres) (float64, error) {
	amount, times := strings.TrimSuffix(text, "?"), 1.0
	if each, isPerCore := strings.CutSuffix(amount, "c"); isPerCore {
		amount, times = each, size.cores
	} else if each, isPerNode := strings.CutSuffix(amount, "n"); isPerNode {
		amount, times = each, float64(size.nodes)
	}
	bytes, ok := parseAmount(cmp.Or(amount, "0"), 1<<20, 1e17/max(times, 1))
	switch {
	case !ok:
		return 0, fmt.Errorf("%.60q is not an amount such as 64G, 64Gn or 4000Mc, or is too large", text)
	case bytes > 0 && times == 0:
		return 0, fmt.Errorf("%q is per core, and no column has the job's cores; add NCPUS to sacct's -o", text)
	}
	return bytes * times, nil
}
