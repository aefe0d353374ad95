package clusterautoscaler

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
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
func (c *Config) followHealth(ctx context.Context, address string, lastError func() string) {
	// An empty Transport ignores any proxy that the environment sets.
	client := &http.Client{Transport: &http.Transport{}, Timeout: 5 * time.Second}
	defer client.CloseIdleConnections()
	var h health
	wasFailing := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		now, err := scrape(ctx, client, address)
		// A failed scrape is ignored: the process is starting, or it has died, which the sandbox reports.
		if err != nil || h.observe(now) == wasFailing {
			return
		}
		why := ""
		wasFailing = !wasFailing
		if wasFailing {
			why = "cluster-autoscaler's loop keeps failing with " + h.kind + lastError()
		}
		c.OnFailing(why)
	}, time.Second)
}

// scrape reads the counters from cluster-autoscaler's metrics endpoint.
func scrape(ctx context.Context, client *http.Client, address string) (counters, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/metrics", nil)
	if err != nil {
		return counters{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return counters{}, err
	}
	defer func() { _ = response.Body.Close() }()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		return counters{}, fmt.Errorf("cluster-autoscaler's metrics: %w", err)
	}
	c := counters{errors: map[string]float64{}}
	for _, metric := range families["cluster_autoscaler_errors_total"].GetMetric() {
		for _, label := range metric.GetLabel() {
			c.errors[label.GetValue()] = metric.GetCounter().GetValue()
		}
	}
	for _, metric := range families["cluster_autoscaler_function_duration_seconds"].GetMetric() {
		for _, label := range metric.GetLabel() {
			if label.GetValue() == "main" {
				c.loops = metric.GetHistogram().GetSampleCount()
			}
		}
	}
	return c, nil
}
