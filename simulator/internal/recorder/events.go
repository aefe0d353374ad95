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
	// Warning is noted once for each text.
	Warning string
	// BadInput is a Warning about a mistake in the input.
	BadInput string
	// Skipped is an object that was not applied.
	Skipped string
	// Created is an object that the files took for granted.
	Created string
	// AutoscalerFailing says why the autoscaler's loop keeps failing, or with "" that it works again.
	AutoscalerFailing string
	// DetailLines bounds the further progress lines about groups and pods.
	DetailLines int
)

// Violated is what the auditor found, some time after it happened.
type Violated struct {
	report.Violation
	Happened time.Time
}

// RunStarted is what the report's times count from.
type RunStarted struct{}

// StepStarted is the start of a step.
type StepStarted struct{ Name string }

// StepEnded ends the step that started last.
type StepEnded struct{ Passed bool }

// Granted is a grant.
type Granted struct {
	Group string
	Nodes []string
	// OutOfStock is set if they will never exist, and so cost nothing.
	OutOfStock bool
}

// Removed is a node that has been taken off its group, or off its grant.
type Removed struct{ Node string }

// Preempted is nodes that a step has taken away.
type Preempted struct {
	Group string
	Nodes int
}

// Unplayed is what could change the result, and is not simulated.
type Unplayed []support.Finding

// WorkloadApplied makes a namespace a tenant, even if it never gets a pod.
type WorkloadApplied struct{ Namespace string }

// Refused is a scale-up that the provider refused.
type Refused struct{ Group, Why string }

// BackedOff says that the autoscaler has stopped asking for a group.
type BackedOff struct{ Group, Why string }

func (e DetailLines) applyTo(r *Recorder) { r.detailLines = int(e) }

func (e Progress) applyTo(r *Recorder) { r.say("%s", e) }
func (e Warning) applyTo(r *Recorder)  { r.note(&r.report.Warnings, "warning", string(e)) }
func (e Skipped) applyTo(r *Recorder)  { r.note(&r.report.Skipped, "skipped", string(e)) }
func (e Created) applyTo(r *Recorder)  { r.note(&r.report.Created, "created", string(e)) }

// mostKept bounds each of a report's lists, and each kind of its events.
const mostPrinted, mostKept = 10, 1000

func (r *Recorder) note(list *[]string, label, text string) {
	if len(*list) >= mostKept || slices.Contains(*list, text) {
		return
	}
	*list = append(*list, text)
	if len(*list) <= mostPrinted {
		r.say("  %s: %s", label, text)
	}
}

func (e AutoscalerFailing) applyTo(r *Recorder) {
	if e != "" {
		Warning(e).applyTo(r)
	}
	r.autoscalerFailure = string(e)
}

func (e Violated) applyTo(r *Recorder) {
	if len(r.report.Violations) == mostKept {
		Warning(fmt.Sprintf("only the first %d violations are listed", mostKept)).applyTo(r)
		return
	}
	e.At = r.secondsAt(e.Happened)
	r.report.Violations = append(r.report.Violations, e.Violation)
	r.sayDetail("  VIOLATION: %s", e.Message)
}

func (e BadInput) applyTo(r *Recorder) {
	Warning(e).applyTo(r)
	if list := &r.report.BadInput; len(*list) < mostKept && !slices.Contains(*list, string(e)) {
		*list = append(*list, string(e))
	}
}

func (e Unplayed) applyTo(r *Recorder) {
	for _, warning := range r.unplayed.Add(e...) {
		Warning(warning).applyTo(r)
	}
}

// Findings is what the guard warns of.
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

func (RunStarted) applyTo(r *Recorder) { r.report.Started = r.now }

func (e StepStarted) applyTo(r *Recorder) {
	r.stepStarted = r.now
	r.report.Steps = append(r.report.Steps, report.Step{Name: e.Name, At: r.seconds()})
	r.say("Step %d: %s", len(r.report.Steps), e.Name)
}

func (e StepEnded) applyTo(r *Recorder) {
	step := &r.report.Steps[len(r.report.Steps)-1]
	step.Seconds, step.Passed = report.Round(r.now.Sub(r.stepStarted).Seconds()), e.Passed
}

func (e Granted) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.Grants++
		r.nodeChanges++
		delete(r.backedOff, e.Group)
		r.noteGroupEvent(report.Grant, e.Group, "granted "+display.Plural(len(e.Nodes), "node"))
		for i := 0; i < len(e.Nodes) && !e.OutOfStock; i++ {
			r.costs.open(e.Nodes[i], e.Group)
		}
	}
}

func (e Removed) applyTo(r *Recorder) {
	r.nodeChanges++
	if r.nodes[e.Node] == nil {
		r.costs.close(e.Node)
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

func (e BackedOff) applyTo(r *Recorder) {
	if group := r.groups[e.Group]; group != nil {
		group.Backoffs++
		r.backedOff[e.Group] = e.Why
		r.noteGroupEvent(report.Backoff, e.Group, "backed off: "+e.Why)
	}
}

func (r *Recorder) noteGroupEvent(kind, group, message string) {
	if r.eventCounts[kind]++; r.eventCounts[kind] <= mostKept {
		event := report.Event{At: r.seconds(), Kind: kind, Group: group, Message: message}
		r.report.Events = append(r.report.Events, event)
	} else {
		r.report.EventsLeftOut++
	}
	if kind != report.Grant || len(r.groups) <= maxSubjects {
		r.sayDetail("  %s: %s", group, message)
	}
}
