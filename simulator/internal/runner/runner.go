// Package runner executes a scenario's steps on either engine, and evaluates its goals.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/simulator/internal/autoscaler"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// Cluster is what the steps need of an engine. The engine feeds the Recorder with what happens in it.
type Cluster interface {
	Now() time.Time
	// Sleep lets the cluster run for d.
	Sleep(ctx context.Context, d time.Duration) error
	// Await lets the cluster run until anything may have changed, and at the latest until the given time.
	Await(ctx context.Context, until time.Time) error
	Apply(ctx context.Context, objects []*manifest.Object) error
	Delete(ctx context.Context, objects []*manifest.Object) error
	// Replay schedules each job of a trace for its submit time, counted from now, and returns at once.
	Replay(ctx context.Context, r *replay.Replay) error
	// Refresh brings the groups' MinSize and MaxSize up to date.
	Refresh(ctx context.Context) error
	NodeGroup(name string) NodeGroup
	// StockOut makes a group's new nodes fail as out of resources, until the given time.
	StockOut(ctx context.Context, group string, until time.Time) error
	// StartSampling is called when the first step starts, and TakeLastSample after the last has ended.
	StartSampling(ctx context.Context)
	TakeLastSample(ctx context.Context) error
}

// NodeGroup is what the steps need of a cloudprovider.NodeGroup.
type NodeGroup interface {
	MinSize() int
	MaxSize() int
	TargetSize() int
	Debug() string
	Nodes() []nodegroup.Instance
	IncreaseSize(ctx context.Context, delta int) error
	DeleteNodes(ctx context.Context, nodes []*corev1.Node) error
	ForceDeleteNodes(ctx context.Context, nodes []*corev1.Node) error
}

// Runner executes the steps of one scenario. Set its exported fields, and call Run once.
type Runner struct {
	Scenario *scenario.Scenario
	// Settings are the autoscaler's.
	Settings autoscaler.Settings
	Cluster  Cluster
	Recorder *recorder.Recorder
	// StopWhenGoalIsLost ends the run with ErrGoalLost as soon as it is sure to miss a goal.
	StopWhenGoalIsLost bool

	began time.Time
	// goalWatch is nil unless StopWhenGoalIsLost is set.
	goalWatch *goalWatch
	// interruptions holds at most one for each group.
	interruptions []*interruption
	// isWaitingForJobs is set while only the end of some jobs lets the run go on.
	isWaitingForJobs bool
	// repetitions holds those that are still to come, sorted by due time.
	repetitions []repetition
	// stockOutEnd is when the last stock-out ends.
	stockOutEnd time.Time
	// traceJobs counts the jobs, submitted or not, of the traces that have been started.
	traceJobs int
	// lastSubmission is when the last of them is submitted.
	lastSubmission time.Time
}

// Run executes the steps, up to the first that fails. It also fails if the run was empty. The error lists why pods are
// pending, if any are.
func (r *Runner) Run(ctx context.Context) error {
	err := r.runSteps(ctx)
	if ctx.Err() != nil || errors.Is(err, ErrGoalLost) {
		return err
	}
	sampleErr := r.Cluster.TakeLastSample(ctx)
	if err == nil {
		err = cmp.Or(sampleErr, r.checkNotEmpty())
	}
	if waiting := r.Recorder.Waiting(); err != nil && len(waiting) > 0 {
		return fmt.Errorf("%w\nWhy pods wait:\n%s", err, report.Indent(report.DescribeWaiting(waiting)))
	}
	return err
}

// runSteps executes the steps in order, and then waits for the repetitions and replays that they have started.
func (r *Runner) runSteps(ctx context.Context) error {
	r.began = r.Cluster.Now()
	if r.StopWhenGoalIsLost {
		r.goalWatch = newGoalWatch(r.Scenario)
	}
	r.record(recorder.RunStarted{Window: r.Scenario.Window.Seconds(), TraceJobs: r.Scenario.TraceJobs()})
	r.Cluster.StartSampling(ctx)
	for i := range r.Scenario.Steps {
		step := &r.Scenario.Steps[i]
		if err := r.sleepUntil(ctx, r.began.Add(ptr.Deref(step.At, metav1.Duration{}).Duration)); err != nil {
			return err
		}
		r.record(recorder.StepStarted{Name: cmp.Or(step.Name, describe(step))})
		err := r.runStep(ctx, i)
		r.record(recorder.StepEnded{Passed: err == nil})
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	if n := len(r.repetitions); n > 0 {
		r.progressf("Waiting for %s", display.Plural(n, "more repetition"))
		if err := r.sleepUntil(ctx, r.repetitions[n-1].due); err != nil {
			return err
		}
	}
	return r.finishReplays(ctx)
}

// runStep executes the action of step i.
func (r *Runner) runStep(ctx context.Context, i int) error {
	step := &r.Scenario.Steps[i]
	switch {
	case step.Wait != nil:
		return r.sleep(ctx, step.Wait.Duration)
	case step.Replay != nil:
		return r.replay(ctx, r.Scenario.Replays[i])
	case step.WaitFor != "":
		return r.waitForJobs(ctx, recorder.Awaited{Since: r.Cluster.Now()}, step.Within)
	case step.Expect != nil:
		return r.expect(ctx, step)
	case step.Scale != nil:
		return r.scale(ctx, step.Scale)
	case step.StockOut != nil:
		return r.stockOut(ctx, step.StockOut)
	case step.Preempt != nil:
		return r.preempt(ctx, step.Preempt)
	case step.Interrupt != nil:
		r.startInterruptions(i)
		return nil
	case step.Every != nil:
		r.schedule(i)
		return r.sleep(ctx, 0)
	}
	return r.applyOrDelete(ctx, i, r.Scenario.Objects[i])
}

// applyOrDelete applies or deletes the objects, whichever the step asks for.
func (r *Runner) applyOrDelete(ctx context.Context, step int, objects []*manifest.Object) error {
	if r.Scenario.Steps[step].Delete != nil {
		return r.Cluster.Delete(ctx, objects)
	}
	return r.Cluster.Apply(ctx, objects)
}

func (r *Runner) record(event recorder.Event) { r.Recorder.Record(r.Cluster.Now(), event) }

// progressf records a progress line.
func (r *Runner) progressf(format string, args ...any) {
	r.record(recorder.Progress(fmt.Sprintf(format, args...)))
}

// checkNotEmpty fails a run that passed only because nothing happened: no workload pod ever ran. A scenario with no
// workloads is about nodes alone, and passes if any node came up.
func (r *Runner) checkNotEmpty() error {
	if r.Recorder.AnyPodRan() {
		return nil
	}
	result, err := r.Recorder.Report(r.Cluster.Now())
	if err != nil {
		return err
	}
	const empty = "no workload pod ever ran: "
	hasWorkload := slices.ContainsFunc(r.Scenario.AllObjects(), manifest.HoldsPods)
	switch {
	case len(result.Skipped) > 0:
		return fmt.Errorf("%sthese objects were skipped:\n%s", empty, report.Indent(result.Skipped))
	case r.traceJobs > 0:
		return errors.New(empty + "no job of the trace could start")
	case hasWorkload:
		return errors.New(empty + "the scenario ended first; " +
			"waitFor: jobs, or an expect step with running or succeeded, waits for them")
	case result.PeakNodes == 0:
		return errors.New(empty + "the scenario applies no workload, and no node came up")
	}
	return nil
}

// describe returns the title of a step that has no name.
func describe(step *scenario.Step) string {
	var text string
	switch {
	case step.Wait != nil:
		return "wait " + step.Wait.Duration.String()
	case step.Expect != nil:
		return "expect " + describeExpectation(step.Expect)
	case step.Scale != nil:
		return fmt.Sprintf("scale %s to %d", step.Scale.Group, *step.Scale.To)
	case step.Replay != nil:
		return "replay " + step.Replay.Trace
	case step.WaitFor != "":
		return "wait for " + step.WaitFor
	case step.StockOut != nil:
		return fmt.Sprintf("stock-out in %s for %s", step.StockOut.Group, step.StockOut.For.Duration)
	case step.Preempt != nil:
		return fmt.Sprintf("preempt %s of %s", display.Plural(step.Preempt.Nodes, "node"), step.Preempt.Group)
	case step.Interrupt != nil:
		return fmt.Sprintf("interrupt the nodes of %s, which last %s on average",
			step.Interrupt.Group, step.Interrupt.MeanLifetime.Duration)
	case step.Delete != nil:
		text = "delete " + strings.Join(step.Delete, ", ")
	default:
		text = "apply " + strings.Join(step.Apply, ", ")
	}
	if step.In != nil {
		text += " in " + strings.Join(step.In, ", ")
	}
	if step.Repeat != nil {
		text += ", " + display.Plural(*step.Repeat, "time")
	}
	if step.Every != nil {
		text += ", every " + step.Every.Duration.String()
	}
	return text
}
