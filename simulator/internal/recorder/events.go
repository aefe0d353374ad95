package recorder

import (
	"fmt"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Event is something that happened in a run.
type Event interface{ applyTo(*Recorder) }

type (
	// Progress is a line to print.
	Progress string
	// Warning is a warning for the report. Repeats of the same text are dropped.
	Warning string
	// BadInput is a Warning about a mistake in the input.
	BadInput string
	// Skipped names an object that was not applied.
	Skipped string
	// Created names an object that the simulator created because the files assume that it exists.
	Created string
	// AutoscalerFailing says why the autoscaler's loop keeps failing, or with "" that it works again.
	AutoscalerFailing string
	// DetailLines bounds the further progress lines about groups and pods.
	DetailLines int
)

// Violated reports a violation that the auditor found. Happened is when it occurred, which is before it was found.
type Violated struct {
	report.Violation
	Happened time.Time
}

// RunStarted marks the time from which the report's times count.
type RunStarted struct {
	// Window, if set, is the part of the run whose costs and jobs count.
	Window *report.Window
	// TraceJobs is how many jobs the run's traces will submit.
	TraceJobs int
}

// StepStarted is the start of a step.
type StepStarted struct{ Name string }

// StepEnded ends the step that started last.
type StepEnded struct{ Passed bool }

// Granted reports that the provider has granted nodes to a group. They are paid for from now on.
type Granted struct {
	Group string
	Nodes []string
	// OutOfStock is set if they will never exist, and so cost nothing.
	OutOfStock bool
}

// Removed reports that a node has been removed from its group, or that its grant has been cancelled.
type Removed struct{ Node string }

// Preempted reports that a step has preempted some nodes of a group.
type Preempted struct {
	Group string
	Nodes int
}

// Unplayed lists features of the input that could change the result and are not simulated.
type Unplayed []support.Finding

// WorkloadApplied makes a namespace a tenant, even if it never gets a pod.
type WorkloadApplied struct{ Namespace string }

// Refused is a scale-up that the provider refused.
type Refused struct{ Group, Why string }

// Withheld is the part of a scale-up that the provider granted only because its mode is observe.
type Withheld struct {
	Group, Why string
	Nodes      int
}

// BackedOff says that the autoscaler has stopped asking for a group.
type BackedOff struct{ Group, Why string }

func (e DetailLines) applyTo(r *Recorder) { r.detailLines = int(e) }

func (e Progress) applyTo(r *Recorder) { r.printf("%s", e) }
func (e Warning) applyTo(r *Recorder)  { r.addNote(&r.report.Warnings, "warning", string(e)) }
func (e Skipped) applyTo(r *Recorder)  { r.addNote(&r.report.Skipped, "skipped", string(e)) }
func (e Created) applyTo(r *Recorder)  { r.addNote(&r.report.Created, "created", string(e)) }

const (
	// maxPrinted is how many entries of each list are also printed as progress lines.
	maxPrinted = 10
	// maxKept bounds each of a report's lists, and each kind of its events.
	maxKept = 1000
)

// addNote appends a text to one of the report's lists, and prints the first few under a label. It drops a duplicate,
// and anything beyond maxKept.
func (r *Recorder) addNote(list *[]string, label, text string) {
	if len(*list) >= maxKept || slices.Contains(*list, text) {
		return
	}
	*list = append(*list, text)
	if len(*list) <= maxPrinted {
		r.printf("  %s: %s", label, text)
	}
}

func (e AutoscalerFailing) applyTo(r *Recorder) {
	if e != "" {
		Warning(e).applyTo(r)
	}
	r.autoscalerFailure = string(e)
}

func (e Violated) applyTo(r *Recorder) {
	if len(r.report.Violations) == maxKept {
		Warning(fmt.Sprintf("only the first %d violations are listed", maxKept)).applyTo(r)
		return
	}
	e.At = r.secondsAt(e.Happened)
	r.report.Violations = append(r.report.Violations, e.Violation)
	r.printDetailf("  VIOLATION: %s", e.Message)
}

func (e BadInput) applyTo(r *Recorder) {
	Warning(e).applyTo(r)
	if list := &r.report.BadInput; len(*list) < maxKept && !slices.Contains(*list, string(e)) {
		*list = append(*list, string(e))
	}
}

func (e Unplayed) applyTo(r *Recorder) {
	for _, warning := range r.unsimulated.Add(e...) {
		Warning(warning).applyTo(r)
	}
}

// Findings reports the guard's warnings. Those about a mistake in the input are recorded as BadInput.
type Findings struct {
	All []quotaguard.Finding
	// Last is set at the end of the run, when a tenant that is still missing is a mistake.
	Last bool
}

func (e Findings) applyTo(r *Recorder) {
	for _, finding := range e.All {
		if finding.Cause == quotaguard.BadInput || (finding.Cause == quotaguard.MissingTenant && e.Last) {
			BadInput(finding.Text).applyTo(r)
		} else {
			Warning(finding.Text).applyTo(r)
		}
	}
}

func (e WorkloadApplied) applyTo(r *Recorder) { r.tenant(nodegroup.Tenant{Namespace: e.Namespace}) }

func (e RunStarted) applyTo(r *Recorder) {
	r.report.Started = r.now
	r.report.Window = e.Window
	r.traceJobs = e.TraceJobs
}

func (e StepStarted) applyTo(r *Recorder) {
	r.stepStarted = r.now
	r.report.Steps = append(r.report.Steps, report.Step{Name: e.Name, At: r.seconds()})
	r.printf("Step %d: %s", len(r.report.Steps), e.Name)
}

func (e StepEnded) applyTo(r *Recorder) {
	step := &r.report.Steps[len(r.report.Steps)-1]
	step.Seconds = report.Round(r.now.Sub(r.stepStarted).Seconds())
	step.Passed = e.Passed
}

func (e Granted) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.Grants++
		r.nodeChanges++
		delete(r.backedOff, e.Group)
		r.noteGroupEvent(report.Grant, e.Group, "granted "+display.Plural(len(e.Nodes), "node"))
		if e.OutOfStock {
			return
		}
		for _, name := range e.Nodes {
			r.costs.open(name, e.Group)
			r.scaleUps.nodes[name] = grantedNode{granted: r.now}
		}
	}
}

func (e Removed) applyTo(r *Recorder) {
	r.nodeChanges++
	// A registered node is paid for until its Node is deleted.
	if r.nodes[e.Node] == nil {
		r.costs.close(e.Node)
		delete(r.scaleUps.nodes, e.Node)
	}
}

func (e Preempted) applyTo(r *Recorder) {
	r.noteGroupEvent(report.Preemption, e.Group, "lost "+display.Plural(e.Nodes, "node"))
}

func (e Refused) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.Refusals++
		r.noteGroupEvent(report.Refusal, e.Group, "refused: "+e.Why)
	}
}

func (e Withheld) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.WithheldNodes += e.Nodes
		r.noteGroupEvent(report.Observation, e.Group, "would have been refused: "+e.Why)
	}
}

func (e BackedOff) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.Backoffs++
		r.backedOff[e.Group] = e.Why
		r.noteGroupEvent(report.Backoff, e.Group, "backed off: "+e.Why)
	}
}

func (r *Recorder) noteGroupEvent(kind, group, message string) {
	r.noteEvent(report.Event{Kind: kind, Group: group, Message: message})
}

// noteEvent adds an event to the report and prints it. Grants are not printed if there are many groups.
func (r *Recorder) noteEvent(event report.Event) {
	event.At = r.seconds()
	r.eventCounts[event.Kind]++
	if r.eventCounts[event.Kind] <= maxKept {
		r.report.Events = append(r.report.Events, event)
	} else {
		r.report.EventsLeftOut++
	}
	switch {
	case event.Kind == report.Eviction:
		r.printDetailf("  %s", event.Message)
	case event.Kind != report.Grant || len(r.groups) <= maxSubjects:
		r.printDetailf("  %s: %s", event.Group, event.Message)
	}
}
