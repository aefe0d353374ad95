package simulator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/quotamark/quotamark/internal/plan"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/applier"
	"github.com/quotamark/quotamark/simulator/internal/report"
	"github.com/quotamark/quotamark/simulator/internal/scenario"
)

func (r *run) takeSteps(ctx context.Context) (err error) {
	sampling, stopSampling := context.WithCancel(ctx)
	defer stopSampling()
	for i := range r.scenario.Steps {
		step := &r.scenario.Steps[i]
		done := r.recorder.Step(i+1, cmp.Or(step.Name, describe(step)))
		if i == 0 {
			go r.sampleUntilDone(sampling)
		}
		err = r.take(ctx, i)
		if done(err == nil); err != nil {
			err = fmt.Errorf("step %d: %w", i+1, err)
			break
		}
	}
	if ctx.Err() != nil {
		return err
	}
	r.awaitScheduler(ctx)
	r.auditor.Settle()
	stopSampling()
	waiting, sampleErr := r.recorder.Sample(ctx, r.sources(), true)
	if err == nil {
		err = cmp.Or(sampleErr, r.checkNotEmpty())
	}
	if err != nil && len(waiting) > 0 {
		err = fmt.Errorf("%w\nWhy pods wait:\n%s", err, report.Indent(plan.DescribeWaiting(waiting)))
	}
	return err
}

// awaitScheduler lets it try the newest pods, so that the report can say why they wait.
// Running out of time is no failure: a pod may name another scheduler.
func (r *run) awaitScheduler(ctx context.Context) {
	_ = wait.PollUntilContextTimeout(ctx, expectPeriod, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		reading, err := r.server.Provider.Look(ctx)
		return err == nil && !slices.ContainsFunc(reading.Waiting(), func(w quotaguard.Wait) bool { return w.Reason == quotaguard.NotYetTried }), err
	})
}

func (r *run) take(ctx context.Context, i int) error {
	step, objects := &r.scenario.Steps[i], r.scenario.Objects[i]
	switch {
	case step.Wait != nil:
		return sleep(ctx, step.Wait.Duration)
	case step.Expect != nil:
		return r.expect(ctx, step)
	case step.Scale != nil:
		return r.scale(ctx, step.Scale)
	}
	// A quota that is raised now must not excuse a grant that has just been made.
	r.auditor.Settle()
	if step.Delete != nil {
		return r.applier.Delete(ctx, objects)
	}
	for _, object := range objects {
		if object.Kind == "ReplicationController" && object.Namespace == r.host.Namespace {
			r.auditor.Adopt(object.Name)
		}
	}
	return r.applier.Apply(ctx, objects)
}

// checkNotEmpty fails a run that passed only because nothing happened. One that
// has no workloads, and is about nodes alone, needs a node.
func (r *run) checkNotEmpty() error {
	if r.recorder.AnyPodRan() {
		return nil
	}
	result, err := r.recorder.Finish()
	if err != nil {
		return err
	}
	const empty = "no workload pod ever ran: "
	switch hasWorkload := slices.ContainsFunc(slices.Concat(r.scenario.Objects...), applier.IsWorkload); {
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
