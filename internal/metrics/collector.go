package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Collector is a prometheus.Collector that applies the rules at each scrape, so its gauges stay current even if no
// autoscaler calls.
type Collector struct {
	Peek func(context.Context) (gate.Reading, error)
	// Leading reports whether this replica may grant.
	Leading     func() bool
	IsObserving bool
}

var (
	groupLabels  = []string{"group"}
	quotaLabels  = []string{"kind", "namespace", "quota", "resource"}
	queueLabels  = []string{"kind", "queue", "flavor", "resource"}
	budgetLabels = []string{"budget", "resource"}

	sizeGauge = prometheus.NewDesc("quotamark_group_size",
		"Nodes that are ordered, starting or running.", groupLabels, nil)
	headroomGauge = prometheus.NewDesc("quotamark_group_headroom",
		"Nodes that the rules would grant now.", groupLabels, nil)
	heldGauge = prometheus.NewDesc("quotamark_group_held_nodes",
		"Nodes that were granted, and that the upstream provider does not show.", groupLabels, nil)

	quotaGauges = limitGauges{
		used: prometheus.NewDesc("quotamark_quota_used",
			"What a quota's pods that have a node use of it, in cores, bytes or units.", quotaLabels, nil),
		footprint: prometheus.NewDesc("quotamark_quota_footprint",
			"What a quota is charged: its groups' whole nodes, and its pods on other nodes.", quotaLabels, nil),
		limit: prometheus.NewDesc("quotamark_quota_limit", "The hard limit of a quota.", quotaLabels, nil),
	}
	queueGauges = limitGauges{
		used: prometheus.NewDesc("quotamark_queue_used",
			"What the pods of a queue or a cohort that have a node use of it.", queueLabels, nil),
		footprint: prometheus.NewDesc("quotamark_queue_footprint",
			"What a queue or a cohort is charged: its groups' whole nodes, and its pods on other nodes.",
			queueLabels, nil),
		limit: prometheus.NewDesc("quotamark_queue_limit",
			"The most that a queue or a cohort can use, with all that it may borrow.", queueLabels, nil),
	}
	budgetUsedGauge = prometheus.NewDesc("quotamark_budget_used",
		"What the nodes of a budget's groups add up to.", budgetLabels, nil)
	budgetLimitGauge = prometheus.NewDesc("quotamark_budget_limit", "A limit of a budget.", budgetLabels, nil)

	sourceGauge = prometheus.NewDesc("quotamark_source_up",
		"1 if the source could be read or is not installed.", []string{"source"}, nil)
	leaderGauge    = prometheus.NewDesc("quotamark_leader", "1 if this replica may grant.", nil, nil)
	observingGauge = prometheus.NewDesc("quotamark_observing", "1 if the mode is observe.", nil, nil)
)

// limitGauges are the three gauges of a quota's or a queue's limit.
type limitGauges struct{ used, footprint, limit *prometheus.Desc }

// Describe sends every gauge's description.
func (c Collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		sizeGauge, headroomGauge, heldGauge, quotaGauges.used, quotaGauges.footprint, quotaGauges.limit,
		queueGauges.used, queueGauges.footprint, queueGauges.limit, budgetUsedGauge, budgetLimitGauge,
		sourceGauge, leaderGauge, observingGauge,
	} {
		out <- desc
	}
}

// Collect applies the rules, and sends the gauges. If that fails, it sends only those of the replica itself, because an
// error would fail cluster-autoscaler's whole scrape.
func (c Collector) Collect(metrics chan<- prometheus.Metric) {
	out := gauges(metrics)
	out.setBool(leaderGauge, c.Leading())
	out.setBool(observingGauge, c.IsObserving)
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	reading, err := c.Peek(ctx)
	if err != nil {
		klog.ErrorS(err, "Cannot apply the rules for the metrics")
		return
	}
	for source, err := range reading.Health {
		out.setBool(sourceGauge, err == nil, source)
	}
	for _, group := range reading.Groups {
		out.set(sizeGauge, float64(group.Size), group.Name)
		out.set(headroomGauge, float64(group.Headroom), group.Name)
	}
	for group, nodes := range reading.Held {
		out.set(heldGauge, float64(nodes), group)
	}
	out.setLimits(reading.Usage(), reading.Footprints())
	for _, budget := range reading.Budgets() {
		out.set(budgetUsedGauge, budget.Used.AsApproximateFloat64(), budget.Quota.Object.Name, string(budget.Key))
		out.set(budgetLimitGauge, budget.Hard.AsApproximateFloat64(), budget.Quota.Object.Name, string(budget.Key))
	}
}

// gauges receives the values of one scrape.
type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (out gauges) setBool(desc *prometheus.Desc, isTrue bool, labels ...string) {
	value := 0.0
	if isTrue {
		value = 1
	}
	out.set(desc, value, labels...)
}

// series identifies one limit of one quota or queue.
type series struct {
	limitGauges
	labels [4]string
}

func seriesOf(f quotaguard.Footprint) series {
	object := f.Quota.Object
	if kind := f.Quota.QueueKind(); kind != "" {
		return series{queueGauges, [4]string{kind, object.Name, f.Flavor, string(f.Key)}}
	}
	kind := object.GroupVersionKind().GroupKind().String()
	return series{quotaGauges, [4]string{kind, object.Namespace, object.Name, string(f.Key)}}
}

// setLimits exports each limit with its use and its footprint. The footprint of a limit that owns no group is its use.
func (out gauges) setLimits(usage, footprints []quotaguard.Footprint) {
	used := map[series]float64{}
	charged := map[series]quotaguard.Footprint{}
	for _, f := range usage {
		used[seriesOf(f)] = f.Used.AsApproximateFloat64()
		charged[seriesOf(f)] = f
	}
	for _, f := range footprints {
		charged[seriesOf(f)] = f
	}
	for s, f := range charged {
		out.set(s.used, used[s], s.labels[:]...)
		out.set(s.footprint, f.Used.AsApproximateFloat64(), s.labels[:]...)
		out.set(s.limit, f.Hard.AsApproximateFloat64(), s.labels[:]...)
	}
}
