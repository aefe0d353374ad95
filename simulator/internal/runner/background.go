package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/quotamark/quotamark/internal/manifest"
)

// repetition is a part of a step with every.
type repetition struct {
	due     time.Time
	step    int
	objects []*manifest.Object
}

func (r *Runner) schedule(step int) {
	due := r.Cluster.Now()
	for _, objects := range r.Scenario.Repetitions(step) {
		r.background = append(r.background, repetition{due, step, objects})
		due = due.Add(r.Scenario.Steps[step].Every.Duration)
	}
	slices.SortStableFunc(r.background, func(a, b repetition) int { return a.due.Compare(b.due) })
}

// await lets time pass until anything may have changed, and at the latest until the given time.
func (r *Runner) await(ctx context.Context, until time.Time) error {
	if len(r.background) > 0 && r.background[0].due.Before(until) {
		until = r.background[0].due
	}
	if err := r.Cluster.Await(ctx, until); err != nil {
		return err
	}
	return r.sleep(ctx, 0)
}

func (r *Runner) sleep(ctx context.Context, d time.Duration) error {
	return r.sleepUntil(ctx, r.Cluster.Now().Add(d))
}

// sleepUntil takes the repetitions that fall due meanwhile.
func (r *Runner) sleepUntil(ctx context.Context, end time.Time) error {
	for len(r.background) > 0 && !r.background[0].due.After(end) {
		next := r.background[0]
		r.background = r.background[1:]
		if err := r.Cluster.Sleep(ctx, next.due.Sub(r.Cluster.Now())); err != nil {
			return err
		}
		if err := r.change(ctx, next.step, next.objects); err != nil {
			return fmt.Errorf("a repetition of step %d: %w", next.step+1, err)
		}
	}
	return r.Cluster.Sleep(ctx, end.Sub(r.Cluster.Now()))
}
