package live

import (
	"fmt"
	"io"

	"github.com/quotamark/quotamark/internal/support"
	"github.com/quotamark/quotamark/simulator/internal/recorder"
)

// record passes an event to the recorder, with the current time.
func (c *Cluster) record(event recorder.Event) { c.recorder.Record(c.Now(), event) }

// warn records a warning for the user.
func (c *Cluster) warn(text string) { c.record(recorder.Warning(text)) }

// badInput records an error in one of the user's objects.
func (c *Cluster) badInput(text string) { c.record(recorder.BadInput(text)) }

// progressf records a progress message.
func (c *Cluster) progressf(format string, args ...any) {
	c.record(recorder.Progress(fmt.Sprintf(format, args...)))
}

// print writes to the user's terminal directly, bypassing the recorder.
func (c *Cluster) print(text string) {
	_, _ = io.WriteString(c.Progress, text) // a closed terminal must not end the run
}

// target describes this engine, for the checks of what it cannot simulate.
func (c *Cluster) target() support.Target {
	return support.Target{Engine: support.Live, RealAutoscaler: c.Autoscaler != ""}
}

// recordRefusal records that the provider has refused to scale a group up.
func (c *Cluster) recordRefusal(group, why string) {
	c.record(recorder.Refused{Group: group, Why: why})
}

// recordWithheld records that the provider has granted some nodes only because it is observing.
func (c *Cluster) recordWithheld(group string, nodes int, why string) {
	c.record(recorder.Withheld{Group: group, Nodes: nodes, Why: why})
}

// recordBackoff records that the autoscaler has backed off from a group.
func (c *Cluster) recordBackoff(group, why string) {
	c.record(recorder.BackedOff{Group: group, Why: why})
}
