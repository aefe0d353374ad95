package virtual

import (
	"context"
	"time"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
	"github.com/quotamark/quotamark/simulator/internal/virtual/timeline"
)

const (
	// firstWarningCheck is how long after a change of the policy the guard's warnings are first collected. The delay
	// keeps out those about a tenant that the next step sets up.
	firstWarningCheck = 3 * time.Second
	// maxWarningCheckInterval keeps the doubling interval from overflowing.
	maxWarningCheckInterval = 2 * 365 * 24 * time.Hour
)

// StartSampling does nothing, since the recorder is told of each change as it happens.
func (c *Cluster) StartSampling(context.Context) {}

// checkWarningsAfter collects the guard's warnings after a delay, and then at intervals that double.
func (c *Cluster) checkWarningsAfter(delay time.Duration) {
	c.timeline.Cancel(c.nextWarningCheck)
	c.nextWarningCheck = c.timeline.After(delay, timeline.Scan, func() {
		c.record(recorder.Findings{All: quotaguard.Evaluate(c.provider.FullSnapshot()).Findings()})
		c.checkWarningsAfter(min(2*delay, maxWarningCheckInterval))
	})
}

// TakeLastSample records the final warnings and limits, and the present reason of all that still waits.
func (c *Cluster) TakeLastSample(ctx context.Context) error {
	if err := c.Sleep(ctx, 0); err != nil {
		return err
	}
	c.auditor.Judge(c.Now().Add(time.Second))
	verdict := quotaguard.Evaluate(c.provider.FullSnapshot()).InEffect()
	c.record(recorder.Findings{All: verdict.Findings(), Last: true})
	c.record(recorder.LimitsOf(verdict))
	c.scanner.ApplyWaits(verdict)
	c.workloads.RefreshWaits()
	c.publish()
	return nil
}
