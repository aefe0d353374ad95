// Package trace reads a cluster's history of jobs: a table such as a CSV file, the output of Slurm's sacct,
// or a dump of Kubernetes Jobs.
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
	Warnings   []string
}

// Options say how to read a trace.
type Options struct {
	// Columns and Units are by the columns' standard names.
	Columns, Units map[string]string
	// Totals is set if cpu, memory and gpus are the whole job's.
	Totals bool
	// GPULabel is the node label by which a Job of a dump selects its type of GPU.
	GPULabel string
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
	switch start, _ := text.Peek(4096); { // an error comes again with the next read
	case dumpStart.Match(start):
		err = readDump(rows, options)
	case bytes.ContainsRune(start, '\r') && !bytes.ContainsRune(start, '\n'):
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

var crToLF = runes.Map(func(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
})

var dumpStart = regexp.MustCompile(`^(\s|---|[#%][^\r\n]*[\r\n])*(\{|(apiVersion|kind|items|metadata):)`)
