package clusterautoscaler

import (
	"context"
	"fmt"
	"io"
	"net/http"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// The metrics of cluster-autoscaler that the simulator reads.
const (
	errorsMetric    = "cluster_autoscaler_errors_total"
	durationsMetric = "cluster_autoscaler_function_duration_seconds"
	requestsMetric  = "rest_client_requests_total"
	// mainFunction is the function label of the whole loop.
	mainFunction = "main"
)

// metrics is one scrape of cluster-autoscaler's metrics, by name.
type metrics map[string]*dto.MetricFamily

// scrape reads the metrics endpoint, and keeps the result for Stats.
func (a *Autoscaler) scrape(ctx context.Context) (metrics, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.MetricsURL, nil)
	if err != nil {
		return nil, err
	}
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	scraped, err := parseMetrics(response.Body)
	if err != nil {
		return nil, fmt.Errorf("cluster-autoscaler's metrics: %w", err)
	}
	a.lastScrape.Store(&scraped)
	return scraped, nil
}

func parseMetrics(text io.Reader) (metrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(text)
}

// byLabel returns the series of a metric, by their value of a label.
func (m metrics) byLabel(name, label string) map[string]*dto.Metric {
	series := map[string]*dto.Metric{}
	for _, metric := range m[name].GetMetric() {
		for _, pair := range metric.GetLabel() {
			if pair.GetName() == label {
				series[pair.GetValue()] = metric
			}
		}
	}
	return series
}
