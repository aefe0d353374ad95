package trace

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// The fields of a line of the Standard Workload Format (SWF), in order. Each is a number, and -1 if it is missing.
// Times are in seconds, and memory is in KiB for each processor.
const (
	swfJob = iota
	swfSubmit
	swfWait
	swfRunTime
	swfProcessors
	swfCPUTime
	swfUsedMemory
	swfRequestedProcessors
	swfRequestedTime
	swfRequestedMemory
	swfStatus
	swfUser
	swfGroup
	swfExecutable
	swfQueue
	swfPartition
	swfPrecedingJob
	swfThinkTime
	swfFields
)

var swfStart = regexp.MustCompile(`^(\s|;[^\r\n]*[\r\n])*(-?[\d.]+[ \t]+){17}-?[\d.]+\s*([\r\n]|$)`)

// isSWF reports whether a file is in the Standard Workload Format, by its extension or its first job line.
func isSWF(path string, start []byte) bool {
	return strings.EqualFold(filepath.Ext(path), ".swf") || swfStart.Match(start)
}

// readSWF reads a log in the Standard Workload Format: one job a line, and comments after a semicolon.
func readSWF(into *collector, text io.Reader, options Options) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	for line := 1; lines.Scan(); line++ {
		content, _, _ := bytes.Cut(lines.Bytes(), []byte(";"))
		cells := strings.Fields(string(content))
		if len(cells) == 0 {
			continue
		}
		if len(cells) != swfFields {
			const format = "the line has %d fields, and a job in the Standard Workload Format has %d"
			return into.errorAt(line, "", format, len(cells), swfFields)
		}
		var job swfLine
		for i, cell := range cells {
			value, err := strconv.ParseFloat(cell, 64)
			if err != nil || !(math.Abs(value) < 1e12) {
				return into.errorAt(line, "field "+strconv.Itoa(i+1), "want a number, or -1 for none, got %.60q", cell)
			}
			job[i] = value
		}
		if err := job.addTo(into, line, options); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return yamlfile.FileError(into.path, err)
	}
	return nil
}

// The values of swfStatus that matter here. Those from swfFirstPartial to swfLastPartial mark partial executions.
const (
	swfFirstPartial = 2
	swfLastPartial  = 4
	swfCancelled    = 5
)

// swfLine holds the fields of one job.
type swfLine [swfFields]float64

// positive returns the first of two fields that is above 0, or else 0.
func (j *swfLine) positive(first, second int) float64 {
	return cmp.Or(max(j[first], 0), max(j[second], 0))
}

// label returns a name such as user-3 for a field's number, or "" if the field is missing.
func (j *swfLine) label(noun string, field int) string {
	if j[field] < 0 {
		return ""
	}
	return noun + "-" + strconv.FormatFloat(j[field], 'f', -1, 64)
}

// addTo adds the job as a row, or skips it if it never ran or is part of another. The format counts only processors, so
// the job is split into as few pods as fit the node size in the options.
func (j *swfLine) addTo(into *collector, line int, options Options) error {
	id := j.label("job", swfJob)
	cores := j.positive(swfProcessors, swfRequestedProcessors)
	status := j[swfStatus]
	switch {
	case status >= swfFirstPartial && status <= swfLastPartial:
		// These lines are the parts of a job that was swapped out. Another line has the whole job.
		into.skip(areSteps, id)
		return nil
	case j[swfRunTime] < 0 || cores == 0 || (status == swfCancelled && j[swfRunTime] == 0):
		into.skip(neverRan, id)
		return nil
	case j[swfSubmit] < 0:
		return into.errorAt(line, "field 2", "the job has no submit time; give it one, or remove the line")
	case j[swfPrecedingJob] > 0:
		into.addFinding(support.JobDependency, id)
	}
	memory := cores * j.positive(swfRequestedMemory, swfUsedMemory) * 1024
	nodes := math.Ceil(max(cores/float64(max(options.NodeCores, 1)), memory/float64(max(options.NodeMemory, 1))))
	nodes = min(nodes, math.Ceil(cores))
	if nodes > maxPods || memory > 1e17 {
		const format = "the job needs %.0f nodes of the largest group, and the limit is %d"
		return into.errorAt(line, "field 5", format, nodes, maxPods)
	}
	r := row{line: line, submit: j[swfSubmit], start: math.NaN(), end: math.NaN(), duration: j[swfRunTime]}
	tres{cores: cores, bytes: memory, nodes: int64(nodes)}.fill(&r)
	tenantName, err := pickTenant(options, "group", map[string]string{
		"group": cmp.Or(j.label("group", swfGroup), j.label("user", swfUser)), "user": j.label("user", swfUser),
		"queue": j.label("queue", swfQueue), "partition": j.label("partition", swfPartition),
	})
	if err != nil {
		return into.errorAt(0, "", "%v", err)
	}
	return into.add(r, cmp.Or(tenantName, "unknown"), id)
}
