package virtual

import (
	"fmt"
	"time"

	"github.com/quotamark/quotamark/internal/display"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// progress paces the lines that show a long run to be alive.
type progress struct {
	began time.Time
	// shown is how long after that the last line came. calls saves asking the clock at each instant.
	shown    time.Duration
	calls    int
	toReplay int
}

func (c *Cluster) showProgress() {
	const period = 2 * time.Second
	p := &c.progress
	if p.calls++; p.calls%256 != 0 || c.WallClock.Since(p.began) < p.shown+period {
		return
	}
	p.shown = c.WallClock.Since(p.began)
	text := fmt.Sprintf("  %s and %s", display.Plural(len(c.nodes), "node"), display.Plural(len(c.pods), "pod"))
	if counts := c.recorder.JobCounts(); p.toReplay > 0 {
		text += fmt.Sprintf("; %d of %d replayed jobs have ended", counts.Replayed-counts.OpenReplayed, p.toReplay)
	}
	c.record(recorder.Progress(text))
}
