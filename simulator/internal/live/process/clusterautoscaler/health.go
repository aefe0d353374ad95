package clusterautoscaler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// failingLoops is how many loops in a row must fail before the failure is reported.
const failingLoops = 3

// counters holds what the autoscaler's metrics say about its loop. They are needed because its log does not have every
// error.
type counters struct {
	// loops counts the iterations of the main loop.
	loops uint64
	// errors counts the errors, by type.
	errors map[string]float64
}

// health tracks consecutive failures of the loop, from successive scrapes.
type health struct {
	last counters
	// failed counts the loops since the last that succeeded, and kind is the type of their errors.
	failed uint64
	kind   string
}

// observe takes a new scrape, and reports whether the loop keeps failing. The loops since the last scrape count as
// failed only if there was an error for each of them.
func (h *health) observe(now counters) bool {
	loops := now.loops - h.last.loops
	errors := 0.0
	if loops == 0 {
		return h.failed >= failingLoops
	}
	for kind, count := range now.errors {
		if count > h.last.errors[kind] {
			errors += count - h.last.errors[kind]
			h.kind = kind
		}
	}
	h.failed += loops
	if errors < float64(loops) {
		h.failed = 0
	}
	h.last = now
	return h.failed >= failingLoops
}

// followHealth scrapes the metrics every second until ctx ends. It calls OnFailing when the loop starts to fail, and
// when it recovers.
func (a *Autoscaler) followHealth(ctx context.Context) {
	defer a.client.CloseIdleConnections()
	var h health
	wasFailing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		scraped, err := a.scrape(ctx)
		// A failed scrape is ignored: the process is starting, or it has died, which the sandbox reports.
		if err != nil || h.observe(scraped.counters()) == wasFailing {
			return
		}
		why := ""
		wasFailing = !wasFailing
		if wasFailing {
			why = "cluster-autoscaler's loop keeps failing with " + h.kind + a.describeLastError()
		}
		a.config.OnFailing(why)
	}, time.Second)
}

// describeLastError returns the end of the sentence that says why the loop fails.
func (a *Autoscaler) describeLastError() string {
	if text := a.lastError.Load(); text != nil {
		return "; the last error in its log is: " + *text
	}
	return ", and its log has no error"
}

// counters returns the counts of loops and errors.
func (m metrics) counters() counters {
	c := counters{
		loops:  m.byLabel(durationsMetric, "function")[mainFunction].GetHistogram().GetSampleCount(),
		errors: map[string]float64{},
	}
	for kind, series := range m.byLabel(errorsMetric, "type") {
		c.errors[kind] = series.GetCounter().GetValue()
	}
	return c
}
