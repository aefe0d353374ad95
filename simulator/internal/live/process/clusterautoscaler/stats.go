package clusterautoscaler

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/component-base/metrics/testutil"
	"k8s.io/utils/ptr"

	"github.com/quotamark/quotamark/simulator/internal/report"
)

// Stats returns the autoscaler's version and what it has used since it started. If it no longer answers, its metrics
// are those of the last scrape. A figure that cannot be had is left unset.
func (a *Autoscaler) Stats(ctx context.Context) report.AutoscalerStats {
	_, _ = a.scrape(ctx)
	stats := ptr.Deref(a.lastScrape.Load(), nil).stats()
	stats.Version = ptr.Deref(a.version.Load(), "")
	if usage, err := a.child.Usage(); err == nil {
		stats.CPUSeconds = new(report.Round(usage.CPUSeconds))
		stats.PeakMemoryBytes = new(int64(usage.PeakMemoryBytes))
	}
	return stats
}

// stats returns the figures that come from the metrics.
func (m metrics) stats() (stats report.AutoscalerStats) {
	for name, series := range m.byLabel(durationsMetric, "function") {
		histogram := testutil.Histogram{Histogram: series.GetHistogram()}
		if histogram.GetSampleCount() == 0 || len(histogram.GetBucket()) < 2 {
			continue
		}
		function := report.Function{
			Name: name, Calls: int64(histogram.GetSampleCount()), TotalSeconds: histogram.GetSampleSum(),
			MeanSeconds: histogram.Average(), P99Seconds: histogram.Quantile(0.99),
		}
		stats.Functions = append(stats.Functions, function)
		if name == mainFunction {
			stats.Loops = &function.Calls
			stats.MeanLoopSeconds = &function.MeanSeconds
			stats.P99LoopSeconds = &function.P99Seconds
		}
	}
	slices.SortFunc(stats.Functions, func(a, b report.Function) int {
		return cmp.Or(cmp.Compare(b.TotalSeconds, a.TotalSeconds), cmp.Compare(a.Name, b.Name))
	})
	for _, series := range m[requestsMetric].GetMetric() {
		stats.APIRequests = new(ptr.Deref(stats.APIRequests, 0) + int64(series.GetCounter().GetValue()))
	}
	return stats
}
