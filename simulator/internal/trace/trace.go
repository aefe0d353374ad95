// Package trace reads a cluster's history of jobs: a table such as a CSV file, the output of Slurm's sacct,
// a log in the Standard Workload Format, or a dump of Kubernetes Jobs.
package trace

import (
	"bufio"
	"bytes"
	"os"
	"regexp"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/internal/yamlfile"
)

// The limits on one trace.
const (
	MaxRows = 2_000_000
	maxPods = 10_000
	maxGPUs = 1_000_000
	// maxPriority is the highest that a user's PriorityClass can have.
	maxPriority = 1_000_000_000
	maxSpan     = 10 * 365 * 24 * time.Hour
)

// Job is one job of a trace.
type Job struct {
	Namespace, Name string
	// Submit counts from the trace's earliest time.
	Submit, Duration time.Duration
	Pods             int
	// MilliCPU and Memory are each pod's. GPUs is the whole job's, since its pods may not have equal parts.
	MilliCPU, Memory, GPUs int64
	GPUType                string
	Priority               int32
	// GPUResource is the resource name of its GPUs. Only a dump of Kubernetes Jobs gives one.
	GPUResource corev1.ResourceName
	// Parts is set only for a heterogeneous job, whose parts have sizes of their own and start together. Pods and GPUs
	// are then their sums, and MilliCPU, Memory and GPUType are not set.
	Parts []Part
}

// Part is some pods of a job that have one size, apart from GPUs that do not divide evenly among them.
type Part struct {
	Pods int
	// MilliCPU and Memory are each pod's, and GPUs is the whole part's.
	MilliCPU, Memory, GPUs int64
	GPUType                string
}

// AllParts returns the parts of a heterogeneous job, or any other job as its only part.
func (j *Job) AllParts() []Part {
	if len(j.Parts) > 0 {
		return j.Parts
	}
	return []Part{{Pods: j.Pods, MilliCPU: j.MilliCPU, Memory: j.Memory, GPUs: j.GPUs, GPUType: j.GPUType}}
}

// Trace is the jobs of one file. It never changes once it is read, so runs may share it.
type Trace struct {
	// Jobs is in order of submission, and then of the file.
	Jobs       []Job
	Namespaces []string
	// Warnings describe likely mistakes in the file. Notes describe rows that are skipped as expected.
	Warnings, Notes []string
	// Unplayed lists the columns and the features of jobs that could affect a run, and are not simulated.
	Unplayed []support.Finding
}

// Options say how to read a trace.
type Options struct {
	// Columns maps a standard column's name to its heading in the file, and Units maps it to its unit.
	Columns, Units map[string]string
	// Totals is set if cpu, memory and gpus are the whole job's.
	Totals bool
	// GPULabel is the node label by which a Job of a dump selects its type of GPU.
	GPULabel string
	// NodeCores and NodeMemory are the size of a node. A job of a log that counts only processors is split into
	// pods that fit it.
	NodeCores, NodeMemory int64
}

// Read reads a trace, and detects its format from its name and first bytes. The options must have passed Check.
func Read(path string, options Options) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, yamlfile.FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxLine)
	jobs := newCollector(path)
	start, _ := text.Peek(maxLine) // an error comes again with the next read
	switch {
	case sacctJSONStart.Match(start):
		err = readSacctJSON(jobs, text, options)
	case isSWF(path, start):
		err = readSWF(jobs, text, options)
	case dumpStart.Match(start):
		err = readDump(jobs, options)
	case endsLinesWithCR(start[:min(len(start), 4096)]):
		// Excel's "CSV (Macintosh)" ends its lines with CR alone.
		err = readTable(jobs, bufio.NewReaderSize(transform.NewReader(text, crToLF), maxLine), options)
	default:
		err = readTable(jobs, text, options)
	}
	if err != nil {
		return nil, err
	}
	return jobs.finish()
}

func endsLinesWithCR(start []byte) bool {
	return bytes.ContainsRune(start, '\r') && !bytes.ContainsRune(start, '\n')
}

var crToLF = runes.Map(func(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
})

// dumpStart matches the start of a Kubernetes object in YAML or JSON.
var dumpStart = regexp.MustCompile(`^(\s|---|[#%][^\r\n]*[\r\n])*(\{|(apiVersion|kind|items|metadata):)`)
