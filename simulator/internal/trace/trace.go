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
	maxSpan = 10 * 365 * 24 * time.Hour
)

// Job is one row.
type Job struct {
	Namespace, Name string
	// Submit counts from the trace's earliest time.
	Submit, Duration time.Duration
	Pods             int
	// MilliCPU and Memory are each pod's. GPUs is the whole job's, since its pods may not have equal parts.
	MilliCPU, Memory, GPUs int64
	GPUType                string
	Priority               int32
	// GPUResource is empty unless the trace names it.
	GPUResource corev1.ResourceName
}

// Trace never changes once it is read.
type Trace struct {
	// Jobs is in order of submission, and then of the file.
	Jobs       []Job
	Namespaces []string
	// Warnings are about what seems to be a mistake, and Notes about the rows that are rightly left out.
	Warnings, Notes []string
	// Unplayed holds the columns and the traits of jobs that could change a run, and that Jobs does not have.
	Unplayed []support.Finding
}

// Options say how to read a trace.
type Options struct {
	// Columns and Units are by the columns' standard names.
	Columns, Units map[string]string
	// Totals is set if cpu, memory and gpus are the whole job's.
	Totals bool
	// GPULabel is the node label by which a Job of a dump selects its type of GPU.
	GPULabel string
	// NodeCores and NodeMemory are the size of a node. A job of a log that counts only processors is split into
	// pods that fit it.
	NodeCores, NodeMemory int64
}

// Read reads a file in any of the forms. The options must have passed Check.
func Read(path string, options Options) (*Trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, yamlfile.FileError(path, err)
	}
	defer func() { _ = file.Close() }()
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxLine)
	rows := newRows(path)
	switch start, _ := text.Peek(maxLine); { // an error comes again with the next read
	case sacctJSONStart.Match(start):
		err = readSacctJSON(rows, text, options)
	case isSWF(path, start):
		err = readSWF(rows, text, options)
	case dumpStart.Match(start):
		err = readDump(rows, options)
	case endsLinesWithCR(start[:min(len(start), 4096)]):
		// Excel's "CSV (Macintosh)" ends its lines so.
		err = readTable(rows, bufio.NewReaderSize(transform.NewReader(text, crToLF), maxLine), options)
	default:
		err = readTable(rows, text, options)
	}
	if err != nil {
		return nil, err
	}
	return rows.finish()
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

var dumpStart = regexp.MustCompile(`^(\s|---|[#%][^\r\n]*[\r\n])*(\{|(apiVersion|kind|items|metadata):)`)
