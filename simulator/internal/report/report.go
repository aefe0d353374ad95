// Package report defines the outcome of a run or a sweep, and renders it as JSON, HTML, JUnit XML and text. It also
// reads reports back, and compares them.
package report

import (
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

// Report is the content of report.json, whose fields must stay compatible. Times are seconds since Started, which is
// when the first step began.
type Report struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// SweepRun is the run's number, if it is one of a sweep.
	SweepRun int    `json:"sweepRun,omitempty"`
	Scenario string `json:"scenario"`
	Passed   bool   `json:"passed"`
	Failure  string `json:"failure,omitempty"`
	// Engine is Live or Virtual. It is empty in an older report, which has no jobs and no costs.
	Engine          string   `json:"engine"`
	Autoscaler      string   `json:"autoscaler"`
	AutoscalerFlags []string `json:"autoscalerFlags"`
	// AutoscalerStats is nil in an older report.
	AutoscalerStats *AutoscalerStats `json:"autoscalerStats,omitempty"`
	// Timers names the autoscaler's set of timers: short or stock. It is empty in an older report.
	Timers  string    `json:"timers,omitempty"`
	Guard   bool      `json:"guard"`
	Started time.Time `json:"started"`
	Seconds float64   `json:"seconds"`
	// Seed is the one that broke the ties.
	Seed uint64 `json:"seed,omitempty"`
	// Window, if set, is the part of the run that the costs and the jobs are of.
	Window *Window `json:"window,omitempty"`
	// Cost is that of all nodes. IdleCost is the part that no pod pays.
	Cost     float64 `json:"cost"`
	IdleCost float64 `json:"idleCost"`
	Jobs     Jobs    `json:"jobs"`
	// LongestWaits has the jobs that never started, and then those that waited longest.
	LongestWaits    []JobWait `json:"longestWaits"`
	IncompleteGangs []string  `json:"incompleteGangs"`
	Goals           []Goal    `json:"goals"`
	// GPUs is the number of GPUs that are paid for, over time.
	GPUs Series `json:"gpus,omitempty"`
	// PeakNodes is the most nodes that all groups had at once.
	PeakNodes  int         `json:"peakNodes"`
	Violations []Violation `json:"violations"`
	Groups     []*Group    `json:"groups"`
	Tenants    []*Tenant   `json:"tenants"`
	// Waits summarizes the waits of all tenants' pods.
	Waits Waits `json:"waits"`
	// Pending counts the waiting pods over time, by reason.
	Pending map[string]Series `json:"pending"`
	Steps   []Step            `json:"steps"`
	Events  []Event           `json:"events"`
	// EventsLeftOut counts the events that a long run omits from Events.
	EventsLeftOut int      `json:"eventsLeftOut,omitempty"`
	Warnings      []string `json:"warnings"`
	// Skipped lists the objects that were not applied, and Created those that the simulator created because the files
	// assume that they exist.
	Skipped []string `json:"skipped"`
	Created []string `json:"created"`
	// Unplayed counts, by name, what could have changed the result and was not simulated.
	Unplayed map[string]int `json:"unplayed,omitempty"`
	// BadInput repeats the warnings that are about a mistake in the input.
	BadInput []string `json:"badInput,omitempty"`
}

// Violation is a grant or a node that broke one of the guard's rules, as found by the auditor.
type Violation struct {
	At       float64 `json:"at"`
	Rule     string  `json:"rule"`
	Group    string  `json:"group"`
	Node     string  `json:"node"`
	Quota    string  `json:"quota,omitempty"`
	Resource string  `json:"resource,omitempty"`
	Message  string  `json:"message"`
}

// Group holds the results of one node group.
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
	// WithheldNodes counts the nodes that were granted only because the mode is observe.
	WithheldNodes int `json:"withheldNodes,omitempty"`
}

// Totals is the sum over all groups.
type Totals struct {
	NodeHours    float64 `json:"nodeHours"`
	GPUHours     float64 `json:"gpuHours"`
	IdleGPUHours float64 `json:"idleGpuHours"`
	Refusals     int     `json:"refusals"`
	Backoffs     int     `json:"backoffs"`
}

// Totals adds the groups up.
func (r *Report) Totals() (t Totals) {
	for _, g := range r.Groups {
		t.NodeHours += g.NodeHours
		t.GPUHours += g.GPUHours
		t.IdleGPUHours += g.IdleGPUHours
		t.Refusals += g.Refusals
		t.Backoffs += g.Backoffs
	}
	return t
}

// Tenant holds the results of one namespace, cluster quota or ClusterQueue.
type Tenant struct {
	Name string `json:"name"`
	// Kind is namespace, clusterQuota or clusterQueue.
	Kind string `json:"kind"`
	Jobs Jobs   `json:"jobs"`
	// GPUHours is what its bound pods have requested, and Cost their share of their nodes.
	GPUHours float64 `json:"gpuHours"`
	Cost     float64 `json:"cost"`
	// Bill is its part of the whole cost, idle time included. The namespaces' bills add up to that cost.
	Bill float64 `json:"bill"`
	// GPUs is what a namespace's bound pods request, over time.
	GPUs   Series   `json:"gpus,omitempty"`
	Limits []*Limit `json:"limits"`
	// Stranded is the most quota that a group at its ceiling left unused.
	Stranded map[string]string `json:"stranded,omitempty"`
	Waits    Waits             `json:"waits"`
	// P95ScaleUpSeconds is as in AutoscalerStats, for its pods.
	P95ScaleUpSeconds *float64 `json:"p95ScaleUpSeconds,omitempty"`
	// Waiting is the pods that still waited at the end.
	Waiting []Waiting `json:"waiting"`
	// PeakWaiting is the most pods that waited at once, by reason.
	PeakWaiting map[string]int `json:"peakWaiting,omitempty"`
}

// The values of Tenant.Kind.
const (
	namespaceKind    = "namespace"
	clusterQuotaKind = "clusterQuota"
	clusterQueueKind = "clusterQueue"
)

// IsNamespace reports whether the tenant is a namespace. Other tenants repeat the figures of their namespaces, so sums
// must skip them.
func (t *Tenant) IsNamespace() bool { return t.Kind == namespaceKind }

// Label returns the name to display. A cluster quota or a queue gets a prefix, to tell it from a namespace of the same
// name.
func (t *Tenant) Label() string {
	switch t.Kind {
	case clusterQuotaKind:
		return "quota " + t.Name
	case clusterQueueKind:
		return "queue " + t.Name
	}
	return t.Name
}

// Limit is one key of one quota.
type Limit struct {
	Quota    string `json:"quota"`
	Resource string `json:"resource"`
	// Limit is its last value.
	Limit string `json:"limit"`
	// PeakUsed is the most that Kubernetes charged, pending pods included. For a queue, it counts bound pods.
	PeakUsed string `json:"peakUsed"`
	// PeakFootprint is the most that the guard charged. It is set if the quota owns a group.
	PeakFootprint string `json:"peakFootprint,omitempty"`
	// Hard, Used and Footprint are the same over time, in cores, bytes or counts.
	Hard      Series `json:"hard"`
	Used      Series `json:"used"`
	Footprint Series `json:"footprint,omitempty"`
	// NominalQuota is what a queue has before it borrows, and Nominal is the same over time.
	NominalQuota string `json:"nominalQuota,omitempty"`
	Nominal      Series `json:"nominal,omitempty"`
}

// Waits sums up how long pods took from their creation to running.
type Waits struct {
	Pods   int     `json:"pods"`
	Median float64 `json:"medianSeconds"`
	P95    float64 `json:"p95Seconds"`
	Max    float64 `json:"maxSeconds"`
	// NeverStarted counts the pods that still waited at the end or were deleted first, which the other fields
	// leave out.
	NeverStarted int `json:"neverStarted,omitempty"`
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
		rows[i] = display.Waiting{
			Namespace: w.Namespace, Pod: w.Pod, Count: w.Count, Reason: w.Reason, Detail: w.Detail,
		}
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
	Grant       = "grant"
	Refusal     = "refusal"
	Observation = "observation"
	Backoff     = "backoff"
	Preemption  = "preemption"
	Eviction    = "eviction"
)

// Event is a decision about a group, or an eviction. That has a Group only if a node is its cause.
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
		AutoscalerStats: &AutoscalerStats{},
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
