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

// await waits until anything may have changed, and at the latest until the given time. It then runs the repetitions
// that are due.
func (r *Runner) await(ctx context.Context, until time.Time) error {
	if len(r.repetitions) > 0 && r.repetitions[0].due.Before(until) {
		until = r.repetitions[0].due
	}
	if err := r.Cluster.Await(ctx, until); err != nil {
		return err
	}
	return r.sleep(ctx, 0)
}

// sleep waits for d, and runs the repetitions that fall due meanwhile. With d = 0 it runs only those already due.
func (r *Runner) sleep(ctx context.Context, d time.Duration) error {
	return r.sleepUntil(ctx, r.Cluster.Now().Add(d))
}

// sleepUntil waits until end, and runs each repetition that falls due meanwhile at its time.
func (r *Runner) sleepUntil(ctx context.Context, end time.Time) error {
	for len(r.repetitions) > 0 && !r.repetitions[0].due.After(end) {
		next := r.repetitions[0]
		r.repetitions = r.repetitions[1:]
		if err := r.Cluster.Sleep(ctx, next.due.Sub(r.Cluster.Now())); err != nil {
			return err
		}
		if err := r.applyOrDelete(ctx, next.step, next.objects); err != nil {
			return fmt.Errorf("a repetition of step %d: %w", next.step+1, err)
		}
	}
	return r.Cluster.Sleep(ctx, end.Sub(r.Cluster.Now()))
}
