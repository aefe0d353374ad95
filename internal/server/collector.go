package server

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/quotaguard"
)

// providerCollector is a prometheus.Collector that evaluates the cluster at each scrape, so its gauges stay current
// even if no autoscaler calls.
type providerCollector struct {
	provider *cloudprovider.Provider
	leading  func() bool
}

var (
	quotaLabels = []string{"kind", "namespace", "quota", "resource"}
	queueLabels = []string{"kind", "queue", "flavor", "resource"}

	sizeGauge = prometheus.NewDesc("quotamark_group_size",
		"Nodes that are ordered, starting or running.", []string{"group"}, nil)
	headroomGauge = prometheus.NewDesc("quotamark_group_headroom",
		"Nodes that would be granted now.", []string{"group"}, nil)
	footprintGauge = prometheus.NewDesc("quotamark_quota_footprint",
		"What a quota that owns groups is charged, in cores, bytes or units.", quotaLabels, nil)
	limitGauge = prometheus.NewDesc("quotamark_quota_limit",
		"The hard limit of a quota that owns groups, in cores, bytes or units.", quotaLabels, nil)
	queueFootprintGauge = prometheus.NewDesc("quotamark_queue_footprint",
		"What a ClusterQueue that owns groups, a cohort above it, or a Queue of Volcano or KAI is charged.",
		queueLabels, nil)
	queueLimitGauge = prometheus.NewDesc("quotamark_queue_limit",
		"The most that such a queue or cohort can use, with all that it may borrow.", queueLabels, nil)
	sourceGauge = prometheus.NewDesc("quotamark_source_up",
		"1 if the source could be read or is not installed.", []string{"source"}, nil)
	leaderGauge = prometheus.NewDesc("quotamark_leader", "1 if this replica may grant.", nil, nil)
)

func (c providerCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		sizeGauge, headroomGauge, footprintGauge, limitGauge, queueFootprintGauge, queueLimitGauge,
		sourceGauge, leaderGauge,
	} {
		out <- desc
	}
}

func (c providerCollector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	gauge(leaderGauge, boolValue(c.leading()))
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	reading, err := c.provider.Peek(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(sizeGauge, err)
		return
	}
	for source, err := range reading.Health {
		gauge(sourceGauge, boolValue(err == nil), source)
	}
	for _, group := range reading.Groups {
		gauge(sizeGauge, float64(group.Size), group.Name)
		gauge(headroomGauge, float64(group.Headroom), group.Name)
	}
	collectFootprints(out, reading.Footprints())
}

// boolValue returns 1 for true and 0 for false.
func boolValue(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// collectFootprints exports each limit and its footprint: a queue's in the queue gauges, any other in the quota gauges.
func collectFootprints(out chan<- prometheus.Metric, footprints []quotaguard.Footprint) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	for _, f := range footprints {
		quota := f.Quota.Object
		if kind := f.Quota.QueueKind(); kind != "" {
			labels := []string{kind, quota.Name, f.Flavor, string(f.Key)}
			gauge(queueFootprintGauge, f.Used.AsApproximateFloat64(), labels...)
			gauge(queueLimitGauge, f.Hard.AsApproximateFloat64(), labels...)
			continue
		}
		labels := []string{quota.GroupVersionKind().GroupKind().String(), quota.Namespace, quota.Name, string(f.Key)}
		gauge(footprintGauge, f.Used.AsApproximateFloat64(), labels...)
		gauge(limitGauge, f.Hard.AsApproximateFloat64(), labels...)
	}
}
