// Package report holds the outcome of a run, and writes it for programs and people.
package report

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/quotaguard"
)

// APIVersion is the version of report.json's format.
const APIVersion = "quotamark/v1"

// The values of Report.Engine.
const (
	Live    = "live"
	Virtual = "virtual"
)

// The values of Report.Autoscaler.
const (
	Builtin      = "builtin"
	ExternalGRPC = "externalgrpc"
	CompiledIn   = "compiled-in"
)

// Report is report.json. Its fields are a promise to users. Times are seconds
// since Started, which is when the first step began.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// SweepRun is the run's number, if it is one of a sweep.
	SweepRun int    `json:"sweepRun,omitempty"`
	Scenario string `json:"scenario"`
	Passed   bool   `json:"passed"`
	Failure  string `json:"failure,omitempty"`
	// Engine is empty in an older report, which has no jobs and no costs.
	Engine          string   `json:"engine"`
	Autoscaler      string   `json:"autoscaler"`
	AutoscalerFlags []string `json:"autoscalerFlags"`
	// Timers is short or stock. It is empty in an older report.
	Timers  string    `json:"timers,omitempty"`
	Guard   bool      `json:"guard"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Cost is that of all nodes. IdleCost is the part that no pod pays.
	Cost     float64 `json:"cost"`
	IdleCost float64 `json:"idleCost"`
	Jobs     Jobs    `json:"jobs"`
	// LongestWaits has the jobs that never started, and then those that waited longest.
	LongestWaits    []JobWait `json:"longestWaits"`
	IncompleteGangs []string  `json:"incompleteGangs"`
	Goals           []Goal    `json:"goals"`
	// GPUs is how many are paid for.
	GPUs Series `json:"gpus,omitempty"`
	// PeakNodes is the most nodes that all groups had at once.
	PeakNodes  int         `json:"peakNodes"`
	Violations []Violation `json:"violations"`
	Groups     []*Group    `json:"groups"`
	Tenants    []*Tenant   `json:"tenants"`
	// Waits is over all tenants' pods.
	Waits Waits `json:"waits"`
	// Pending counts the waiting pods over time, by reason.
	Pending map[string]Series `json:"pending"`
	Steps   []Step            `json:"steps"`
	Events  []Event           `json:"events"`
	// EventsLeftOut counts those that a long run does not list.
	EventsLeftOut int      `json:"eventsLeftOut,omitempty"`
	Warnings      []string `json:"warnings"`
	// Skipped lists the objects that were not applied, and Created those that
	// the files took for granted.
	Skipped []string `json:"skipped"`
	Created []string `json:"created"`
	// Unplayed counts, by name, what could have changed the result and was not simulated.
	Unplayed map[string]int `json:"unplayed,omitempty"`
	// BadInput repeats the warnings that are about a mistake in the input.
	BadInput []string `json:"badInput,omitempty"`
}

// Violation is a broken promise that the auditor found.
type Violation struct {
	At       float64 `json:"at"`
	Rule     string  `json:"rule"`
	Group    string  `json:"group"`
	Node     string  `json:"node"`
	Quota    string  `json:"quota,omitempty"`
	Resource string  `json:"resource,omitempty"`
	Message  string  `json:"message"`
}

// Group is what became of a node group.
type Group struct {
	Name         string  `json:"name"`
	Tenant       string  `json:"tenant,omitempty"`
	PeakNodes    int     `json:"peakNodes"`
	FinalNodes   int     `json:"finalNodes"`
	Grants       int     `json:"grants"`
	Refusals     int     `json:"refusals"`
	Backoffs     int     `json:"backoffs"`
	NodeHours    float64 `json:"nodeHours"`
	GPUHours     float64 `json:"gpuHours"`
	IdleGPUHours float64 `json:"idleGpuHours"`
	Cost         float64 `json:"cost"`
	IdleCost     float64 `json:"idleCost"`
	Nodes        Series  `json:"nodes"`
}

// Tenant is what became of a namespace or a cluster quota.
type Tenant struct {
	Name string `json:"name"`
	// Kind is namespace, clusterQuota or clusterQueue.
	Kind string `json:"kind"`
	Jobs Jobs   `json:"jobs"`
	// GPUHours is what its bound pods have requested, and Cost their share of their nodes.
	GPUHours float64 `json:"gpuHours"`
	Cost     float64 `json:"cost"`
	// GPUs is what a namespace's bound pods request, over time.
	GPUs   Series   `json:"gpus,omitempty"`
	Limits []*Limit `json:"limits"`
	// Stranded is the most quota that a group at its ceiling left unused.
	Stranded map[string]string `json:"stranded,omitempty"`
	Waits    Waits             `json:"waits"`
	// Waiting is the pods that still waited at the end.
	Waiting []Waiting `json:"waiting"`
	// PeakWaiting is the most pods that waited at once, by reason.
	PeakWaiting map[string]int `json:"peakWaiting,omitempty"`
}

// IsNamespace is false for a tenant that repeats the figures of its namespaces.
func (t *Tenant) IsNamespace() bool { return t.Kind == "namespace" }

// Label tells a tenant from a namespace of the same name.
func (t *Tenant) Label() string {
	return map[string]string{"clusterQuota": "quota ", "clusterQueue": "queue "}[t.Kind] + t.Name
}

// Limit is one key of one quota.
type Limit struct {
	Quota    string `json:"quota"`
	Resource string `json:"resource"`
	// Limit is its last value.
	Limit string `json:"limit"`
	// PeakUsed is the most that Kubernetes charged, pending pods included.
	PeakUsed string `json:"peakUsed"`
	// PeakFootprint is the most that the guard charged. It is set if the quota owns a group.
	PeakFootprint string `json:"peakFootprint,omitempty"`
	// Hard, Used and Footprint are the same over time, in cores, bytes or counts.
	Hard      Series `json:"hard"`
	Used      Series `json:"used"`
	Footprint Series `json:"footprint,omitempty"`
}

// Waits sums up how long pods took from their creation to running.
type Waits struct {
	Pods   int     `json:"pods"`
	Median float64 `json:"medianSeconds"`
	P95    float64 `json:"p95Seconds"`
	Max    float64 `json:"maxSeconds"`
	// Percentiles has the 0th, 5th and so on to the 100th.
	Percentiles []float64 `json:"percentiles,omitempty"`
}

// Waiting is a pod that is not running, or several that do not exist yet.
type Waiting struct {
	Namespace string `json:"namespace"`
	// Pod is a pod's name, or a workload's kind and name.
	Pod    string            `json:"pod"`
	Count  int               `json:"count"`
	Reason quotaguard.Reason `json:"reason"`
	Detail string            `json:"detail"`
	// Job is the UID of the pods' job or controller, by which the recorder groups the rows.
	Job types.UID `json:"-"`
}

// DescribeWaiting returns a line for each namespace and cause, the one with the most pods first.
func DescribeWaiting(waiting []Waiting) []string {
	rows := make([]display.Waiting, len(waiting))
	for i, w := range waiting {
		rows[i] = display.Waiting{Namespace: w.Namespace, Pod: w.Pod, Count: w.Count, Reason: w.Reason, Detail: w.Detail}
	}
	return display.DescribeWaiting(rows)
}

// Step is one step that was begun.
type Step struct {
	Name    string  `json:"name"`
	At      float64 `json:"at"`
	Seconds float64 `json:"seconds"`
	Passed  bool    `json:"passed"`
}

// The values of Event.Kind.
const (
	Grant      = "grant"
	Refusal    = "refusal"
	Backoff    = "backoff"
	Preemption = "preemption"
)

// Event is a decision about a group.
type Event struct {
	At      float64 `json:"at"`
	Kind    string  `json:"kind"`
	Group   string  `json:"group"`
	Message string  `json:"message"`
}

// New returns a report whose lists are empty, not null.
func New() *Report {
	return &Report{
		APIVersion:      APIVersion,
		Kind:            "Report",
		AutoscalerFlags: []string{},
		LongestWaits:    []JobWait{},
		IncompleteGangs: []string{},
		Goals:           []Goal{},
		Violations:      []Violation{},
		Groups:          []*Group{},
		Tenants:         []*Tenant{},
		Pending:         map[string]Series{},
		Steps:           []Step{},
		Events:          []Event{},
		Warnings:        []string{},
		Skipped:         []string{},
		Created:         []string{},
	}
}

// Files holds the content of some files, by name.
type Files map[string][]byte

// Render returns report.json, report.html and junit.xml.
func (r *Report) Render() (Files, error) {
	return render(map[string]renderer{"report.json": r.json, "report.html": r.html, "junit.xml": r.junit})
}

// RenderJSON returns only the first of them.
func (r *Report) RenderJSON() (Files, error) {
	return render(map[string]renderer{"report.json": r.json})
}

func (r *Report) json() ([]byte, error) { return indented(r) }

func indented[T any](value T) ([]byte, error) {
	data, err := json.MarshalIndent(value, "", "  ")
	return append(point.ReplaceAll(data, []byte("[$1, $2]")), '\n'), err
}

// point is a pair of a Series, which would take four lines. No string can match, since it has no line break.
var point = regexp.MustCompile(`\[\n +([-+.e\d]+),\n +([-+.e\d]+)\n +\]`)

type renderer func() ([]byte, error)

func render(renderers map[string]renderer) (_ Files, err error) {
	files := Files{}
	for name, render := range renderers {
		if files[name], err = render(); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Write puts all of the files into a directory, or none. It never leaves half a file, and replaces none.
func (f Files) Write(dir string) (err error) {
	var written []string
	for _, name := range slices.Sorted(maps.Keys(f)) {
		path := filepath.Join(dir, name)
		if err = writeNew(path, f[name]); err != nil {
			for _, path := range written {
				err = errors.Join(err, os.Remove(path))
			}
			return err
		}
		written = append(written, path)
	}
	return nil
}

func writeNew(path string, data []byte) error {
	partial := path + "." + rand.Text() + ".partial"
	err := os.WriteFile(partial, data, 0o644)
	// A file may have been put there during the run.
	if _, missing := os.Lstat(path); missing == nil {
		err = &fs.PathError{Op: "write", Path: path, Err: fs.ErrExist}
	}
	if err != nil {
		_ = os.Remove(partial) // it may not exist
		return err
	}
	return os.Rename(partial, path)
}
