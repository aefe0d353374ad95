package live

import (
	"context"
	"fmt"
	"sync"

	"github.com/quotamark/quotamark/simulator/internal/live/applier"
	"github.com/quotamark/quotamark/simulator/internal/trace/replay"
)

// Replay applies a trace's PriorityClasses, and then submits its jobs in the background until the run stops.
func (c *Cluster) Replay(ctx context.Context, r *replay.Replay) error {
	classes, err := r.PriorityClasses()
	if err == nil {
		err = c.Apply(ctx, classes)
	}
	if err != nil {
		return err
	}
	// The replay has an Applier of its own, so that a slow step cannot delay a job.
	config := c.applier.Config
	config.Applied = c.recordAppliedJob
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

// submit applies each job of a trace when it is due. Jobs that are due together are applied in one batch.
func (c *Cluster) submit(ctx context.Context, r *replay.Replay, jobApplier *applier.Applier) error {
	const maxBatchSize = 100
	began := c.Now()
	jobs := r.Jobs
	for len(jobs) > 0 {
		if err := c.Sleep(ctx, jobs[0].Submit-c.clock.Since(began)); err != nil {
			return err
		}
		due := 1
		for due < min(len(jobs), maxBatchSize) && jobs[due].Submit <= c.clock.Since(began) {
			due++
		}
		objects, err := r.Manifests(jobs[:due])
		if err == nil {
			err = jobApplier.Apply(ctx, objects)
		}
		if err != nil {
			return err
		}
		jobs = jobs[due:]
	}
	return nil
}
