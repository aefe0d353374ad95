// Package runner takes a scenario's steps, on whichever engine plays the cluster.
package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/manifest"
	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/loop"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

// Cluster is what the steps need of an engine. The engine feeds the Recorder with what happens in it.
type Cluster interface {
	Now() time.Time
	// Sleep lets the cluster go on by itself for a time.
	Sleep(ctx context.Context, d time.Duration) error
	Apply(ctx context.Context, objects []*manifest.Object) error
	Delete(ctx context.Context, objects []*manifest.Object) error
	Provider() *cloudprovider.Provider
	// StartSampling is called when the first step starts, and TakeLastSample after the last has ended.
	StartSampling(ctx context.Context)
	TakeLastSample(ctx context.Context) error
}

// Runner plays one scenario.
type Runner struct {
	Scenario *scenario.Scenario
	// Settings are the autoscaler's.
	Settings loop.Settings
	Cluster  Cluster
	Recorder *recorder.Recorder
}

// Run takes the steps, up to the first that fails.
func (r *Runner) Run(ctx context.Context) error {
	err := r.takeSteps(ctx)
	if ctx.Err() != nil {
		return err
	}
	sampleErr := r.Cluster.TakeLastSample(ctx)
	if err == nil {
		err = cmp.Or(sampleErr, r.checkNotEmpty())
	}
	if waiting := r.Recorder.Waiting(); err != nil && len(waiting) > 0 {
		return fmt.Errorf("%w\nWhy pods wait:\n%s", err, report.Indent(plan.DescribeWaiting(waiting)))
	}
	return err
}

func (r *Runner) takeSteps(ctx context.Context) error {
	for i := range r.Scenario.Steps {
		step := &r.Scenario.Steps[i]
		r.record(recorder.StepStarted{Name: cmp.Or(step.Name, describe(step))})
		if i == 0 {
			r.Cluster.StartSampling(ctx)
		}
		err := r.take(ctx, step, r.Scenario.Objects[i])
		r.record(recorder.StepEnded{Passed: err == nil})
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

func (r *Runner) take(ctx context.Context, step *scenario.Step, objects []*manifest.Object) error {
	switch {
	case step.Wait != nil:
		return r.Cluster.Sleep(ctx, step.Wait.Duration)
	case step.Expect != nil:
		return r.expect(ctx, step)
	case step.Scale != nil:
		return r.scale(ctx, step.Scale)
	case step.Delete != nil:
		return r.Cluster.Delete(ctx, objects)
	}
	return r.Cluster.Apply(ctx, objects)
}

func (r *Runner) record(event recorder.Event) { r.Recorder.Record(r.Cluster.Now(), event) }

func (r *Runner) say(format string, args ...any) {
	r.record(recorder.Progress(fmt.Sprintf(format, args...)))
}

// checkNotEmpty fails a run that passed only because nothing happened. One that
// has no workloads, and is about nodes alone, needs a node.
func (r *Runner) checkNotEmpty() error {
	if r.Recorder.AnyPodRan() {
		return nil
	}
	result, err := r.Recorder.Report(r.Cluster.Now())
	if err != nil {
		return err
	}
	const empty = "no workload pod ever ran: "
	switch hasWorkload := slices.ContainsFunc(slices.Concat(r.Scenario.Objects...), applier.IsWorkload); {
	case len(result.Skipped) > 0:
		return fmt.Errorf("%sthese objects were skipped:\n%s", empty, report.Indent(result.Skipped))
	case hasWorkload:
		return errors.New(empty + "the scenario ended first; an expect step with running or succeeded waits for them")
	case result.PeakNodes == 0:
		return errors.New(empty + "the scenario applies no workload, and no node came up")
	}
	return nil
}

func describe(step *scenario.Step) string {
	var text string
	switch {
	case step.Wait != nil:
		return "wait " + step.Wait.Duration.String()
	case step.Expect != nil:
		return "expect " + wanted(step.Expect)
	case step.Scale != nil:
		return fmt.Sprintf("scale %s to %d", step.Scale.Group, *step.Scale.To)
	case step.Delete != nil:
		text = "delete " + strings.Join(step.Delete, ", ")
	default:
		text = "apply " + strings.Join(step.Apply, ", ")
	}
	if step.In != nil {
		text += " in " + strings.Join(step.In, ", ")
	}
	if step.Repeat != nil {
		text += ", " + plan.Plural(*step.Repeat, "time")
	}
	return text
}
