package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/manifest"
)

// repetition is one scheduled apply or delete of a step that has both repeat and every.
type repetition struct {
	due     time.Time
	step    int
	objects []*manifest.Object
}

// schedule queues all repetitions of a step, the first for now and the others at the step's interval.
func (r *Runner) schedule(step int) {
	due := r.Cluster.Now()
	for _, objects := range r.Scenario.Repetitions(step) {
		r.repetitions = append(r.repetitions, repetition{due, step, objects})
		due = due.Add(r.Scenario.Steps[step].Every.Duration)
	}
	slices.SortStableFunc(r.repetitions, func(a, b repetition) int { return a.due.Compare(b.due) })
}

// nextDue returns the earliest of a time, the next repetition and the next interruption.
func (r *Runner) nextDue(until time.Time) time.Time {
	if len(r.repetitions) > 0 && r.repetitions[0].due.Before(until) {
		until = r.repetitions[0].due
	}
	if in := r.nextInterruption(); in != nil && in.due.Before(until) {
		until = in.due
	}
	return until
}

// await waits until anything may have changed, and at the latest until the given time. It then does what is due.
func (r *Runner) await(ctx context.Context, until time.Time) error {
	if err := r.Cluster.Await(ctx, r.nextDue(until)); err != nil {
		return err
	}
	if err := r.checkGoals(); err != nil {
		return err
	}
	return r.sleep(ctx, 0)
}

// sleep waits for d, and does what falls due meanwhile. With d = 0 it does only what is already due.
func (r *Runner) sleep(ctx context.Context, d time.Duration) error {
	return r.sleepUntil(ctx, r.Cluster.Now().Add(d))
}

// sleepUntil waits until end, and carries out each repetition and each interruption that falls due meanwhile.
func (r *Runner) sleepUntil(ctx context.Context, end time.Time) error {
	for {
		due := r.nextDue(end)
		if err := r.Cluster.Sleep(ctx, due.Sub(r.Cluster.Now())); err != nil {
			return err
		}
		switch in := r.nextInterruption(); {
		case len(r.repetitions) > 0 && !r.repetitions[0].due.After(due):
			next := r.repetitions[0]
			r.repetitions = r.repetitions[1:]
			if err := r.applyOrDelete(ctx, next.step, next.objects); err != nil {
				return fmt.Errorf("a repetition of step %d: %w", next.step+1, err)
			}
		case in != nil && !in.due.After(due):
			if err := r.interrupt(ctx, in); err != nil {
				return err
			}
		default:
			return nil
		}
	}
}
