package live

import (
	"context"
	"fmt"
	"sync"

	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// Replay submits the jobs in the background, until the run stops.
func (c *Cluster) Replay(ctx context.Context, r *replay.Replay) error {
	classes, err := r.PriorityClasses()
	if err == nil {
		err = c.Apply(ctx, classes)
	}
	if err != nil {
		return err
	}
	config := c.applier.Config
	config.Applied = c.noteJob
	var submitting sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	c.onStop(func() {
		stop()
		submitting.Wait()
	})
	submitting.Go(func() {
		if err := c.submit(ctx, r, applier.New(config)); err != nil && ctx.Err() == nil {
			c.sandbox.Fail(fmt.Errorf("replay: %w", err))
		}
	})
	return nil
}

// submit has an Applier of its own, so that no step holds a job up.
func (c *Cluster) submit(ctx context.Context, r *replay.Replay, to *applier.Applier) error {
	const mostAtOnce = 100
	for began, jobs := c.Now(), r.Jobs; len(jobs) > 0; {
		if err := c.Sleep(ctx, jobs[0].Submit-c.clock.Since(began)); err != nil {
			return err
		}
		due := 1
		for due < min(len(jobs), mostAtOnce) && jobs[due].Submit <= c.clock.Since(began) {
			due++
		}
		objects, err := r.Manifests(jobs[:due])
		if err == nil {
			err = to.Apply(ctx, objects)
		}
		if err != nil {
			return err
		}
		jobs = jobs[due:]
	}
	return nil
}
