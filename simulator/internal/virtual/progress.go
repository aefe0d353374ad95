package virtual

import (
	"fmt"
	"time"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

const (
	// progressPeriod is the wall time between two progress lines.
	progressPeriod = 2 * time.Second
	// instantsPerClockRead saves reading the wall clock at each instant.
	instantsPerClockRead = 256
)

// progress paces the lines that show a long run to be alive.
type progress struct {
	// began is by the wall clock, and lastShown is how long after that the last line came.
	began     time.Time
	lastShown time.Duration
	instants  int
	// replayedJobs counts the jobs of all traces that have begun.
	replayedJobs int
}

// showProgress prints the cluster's size, if the last such line was long enough ago.
func (c *Cluster) showProgress() {
	p := &c.progress
	p.instants++
	if p.instants%instantsPerClockRead != 0 {
		return
	}
	elapsed := c.config.WallClock.Since(p.began)
	if elapsed < p.lastShown+progressPeriod {
		return
	}
	p.lastShown = elapsed
	nodes, pods := display.Plural(c.state.NodeCount(), "node"), display.Plural(c.state.PodCount(), "pod")
	text := fmt.Sprintf("  %s and %s", nodes, pods)
	if p.replayedJobs > 0 {
		c.feed.CatchUp()
		counts := c.recorder.JobCounts()
		text += fmt.Sprintf("; %d of %d replayed jobs have ended", counts.Replayed-counts.OpenReplayed, p.replayedJobs)
	}
	c.record(recorder.Progress(text))
}
