package server

import (
	"context"
	"errors"
	"net/http"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/quotaguard"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// The reasons for a refusal that are not a quotaguard.Rule.
const (
	notLeader = "notLeader"
	failed    = "error"
)

// metrics counts what the provider does. Users rely on the metrics' names, so do not change them.
type metrics struct {
	registry                *prometheus.Registry
	grants, nodes, refusals *prometheus.CounterVec
	calls                   *prometheus.HistogramVec
}

func newMetrics(config *builder.Config) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.grants = counter("quotamark_grants_total", "Scale-ups that were granted.", "group")
	m.nodes = counter("quotamark_granted_nodes_total", "Nodes that were granted.", "group")
	m.refusals = counter("quotamark_refusals_total", "Scale-ups that were refused, by reason.", "group", "reason")
	m.calls = with.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "quotamark_call_duration_seconds",
		Help:    "How long gRPC calls took.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 3, 11),
	}, []string{"method", "code"})
	// A counter that appears only with its first event hides that event from rate().
	for _, group := range config.NodeGroups {
		m.grants.WithLabelValues(group.Name)
		m.nodes.WithLabelValues(group.Name)
		for _, reason := range []quotaguard.Rule{
			quotaguard.Ceiling, quotaguard.Demand, quotaguard.MaxSize, quotaguard.NoTenant, quotaguard.Unreadable,
			notLeader, failed,
		} {
			m.refusals.WithLabelValues(group.Name, string(reason))
		}
	}
	return m
}

func (m *metrics) handler() http.Handler {
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 3}
	return promhttp.HandlerFor(m.registry, options)
}

func (m *metrics) decided(group string, count int, err error) {
	switch refusal, refused := errors.AsType[*quotaguard.RefusalError](err); {
	case err == nil:
		m.grants.WithLabelValues(group).Inc()
		m.nodes.WithLabelValues(group).Add(float64(count))
	case refused:
		m.refusals.WithLabelValues(group, string(refusal.Limit.Rule)).Inc()
	case errors.Is(err, gate.ErrNotLeader):
		m.refusals.WithLabelValues(group, notLeader).Inc()
	default:
		m.refusals.WithLabelValues(group, failed).Inc()
	}
}

func (m *metrics) timeCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	start := time.Now()
	response, err := handler(ctx, request)
	m.calls.WithLabelValues(path.Base(info.FullMethod), status.Code(err).String()).Observe(time.Since(start).Seconds())
	return response, err
}

func (m *metrics) follow(provider *cloudprovider.Provider, leading func() bool) {
	m.registry.MustRegister(state{provider, leading})
}

// state reads the cluster at each scrape, so its gauges stay current even if no autoscaler calls.
type state struct {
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

func (s state) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{
		sizeGauge, headroomGauge, footprintGauge, limitGauge, queueFootprintGauge, queueLimitGauge,
		sourceGauge, leaderGauge,
	} {
		out <- desc
	}
}

func (s state) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	one := map[bool]float64{true: 1}
	gauge(leaderGauge, one[s.leading()])
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Second)
	defer cancel()
	reading, err := s.provider.Peek(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(sizeGauge, err)
		return
	}
	for source, err := range reading.Health {
		gauge(sourceGauge, one[err == nil], source)
	}
	for _, group := range reading.Groups {
		gauge(sizeGauge, float64(group.Size), group.Name)
		gauge(headroomGauge, float64(group.Headroom), group.Name)
	}
	collectFootprints(out, reading.Footprints())
}

// collectFootprints exports each limit and its use, as a queue's or as a quota's.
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
