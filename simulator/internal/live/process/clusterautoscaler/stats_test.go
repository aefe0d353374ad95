package clusterautoscaler

import (
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

const (
	// Of 200 loops, 196 took up to 1 s, so the 198th lies halfway through the next bucket.
	durations = `# TYPE @ histogram
@_bucket{function="main",le="1"} 196
@_bucket{function="main",le="3"} 200
@_bucket{function="main",le="+Inf"} 200
@_sum{function="main"} 50
@_count{function="main"} 200
@_bucket{function="scaleUp",le="1"} 0
@_bucket{function="scaleUp",le="+Inf"} 0
@_sum{function="scaleUp"} 0
@_count{function="scaleUp"} 0
`
	requests = `# TYPE rest_client_requests_total counter
rest_client_requests_total{code="200",method="GET"} 30
rest_client_requests_total{code="409",method="PUT"} 2
`
)

func TestAMissingMetricGivesNoFigure(t *testing.T) {
	for name, tc := range map[string]struct {
		text string
		want report.AutoscalerStats
	}{
		"nothing":       {"", report.AutoscalerStats{}},
		"only requests": {requests, report.AutoscalerStats{APIRequests: new(int64(32))}},
		"only durations": {durations, report.AutoscalerStats{
			Loops: new(int64(200)), MeanLoopSeconds: new(0.25), P99LoopSeconds: new(2.0),
			Functions: []report.Function{{Name: "main", Calls: 200, TotalSeconds: 50, MeanSeconds: 0.25,
				P99Seconds: 2}},
		}},
	} {
		scraped, err := parseMetrics(strings.NewReader(strings.ReplaceAll(tc.text, "@", durationsMetric)))
		testcheck.NoError(t, err)
		testcheck.Equal(t, name, tc.want, scraped.stats())
	}
}
