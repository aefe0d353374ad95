package virtual

import (
	"context"
	"errors"
	"time"

	"github.com/quotamark/quotamark/internal/cli/interrupt"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

// Now returns the virtual time.
func (c *Cluster) Now() time.Time { return c.timeline.Now() }

// Since returns the virtual time that has passed since then.
func (c *Cluster) Since(then time.Time) time.Duration { return c.timeline.Since(then) }

// Sleep simulates all that happens in the given time.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	end := c.Now().Add(max(d, 0))
	return c.feed.RunBehind(func() error {
		for {
			if err := c.Await(ctx, end); err != nil || !c.Now().Before(end) {
				return err
			}
		}
	})
}

// Await simulates what is left of the present instant. If nothing is, it moves on to the next instant at which
// anything happens, but not past the given time, and simulates that.
func (c *Cluster) Await(ctx context.Context, until time.Time) error {
	if ctx.Err() != nil {
		return interrupt.ErrInterrupted
	}
	if c.timeline.Elapsed() >= timeline.Horizon && until.After(c.Now()) {
		return errors.New("the run has lasted 200 years, which is the limit; check its run times and its waits")
	}
	if !c.isUnsettled {
		c.timeline.Advance(until)
	}
	// Completions and submissions at one instant are all handled before any job starts.
	for c.timeline.FireDue() || c.isUnsettled {
		c.isUnsettled = false
		c.settle()
		c.publish()
	}
	c.showProgress()
	return c.workloads.Err()
}

// settle lets the components act on each other's changes until none has anything left to do. Admission and
// scheduling take no virtual time.
func (c *Cluster) settle() {
	for {
		c.queues.Admit()
		c.workloads.CreatePods()
		c.scheduler.Schedule()
		if !c.hasWork() {
			c.provider.UpdateReservations()
		}
		if !c.hasWork() {
			return
		}
	}
}

func (c *Cluster) hasWork() bool {
	return c.queues.HasWork() || c.workloads.HasWork() || c.scheduler.HasWork()
}

// publish tells the recorder what a settled cluster has come to: which pods are left pending, why workloads wait,
// and what is used of each quota.
func (c *Cluster) publish() {
	c.scheduler.MarkPending()
	c.scanner.EndInstant()
	c.queues.EndInstant()
	if waits := c.workloads.TakeWaits(); len(waits) > 0 {
		c.record(waits)
	}
	if changes := c.quotas.TakeChanges(); len(changes) > 0 {
		c.record(recorder.LimitsChanged{Quotas: changes})
	}
}
