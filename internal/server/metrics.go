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
	reasonNotLeader = "notLeader"
	reasonError     = "error"
)

// metrics counts what the provider does. Users rely on the metrics' names, so do not change them.
type metrics struct {
	registry                *prometheus.Registry
	grants, nodes, refusals *prometheus.CounterVec
	calls                   *prometheus.HistogramVec
}

// newMetrics registers the runtime's collectors, the call histogram, and the counters of each configured group.
func newMetrics(config *builder.Config) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector())
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m.grants = counter("quotamark_grants_total", "Scale-ups that were granted.", "group")
	m.nodes = counter("quotamark_granted_nodes_total", "Nodes that were granted.", "group")
	m.refusals = counter("quotamark_refusals_total", "Scale-ups that were refused, by reason.", "group", "reason")
	m.calls = factory.NewHistogramVec(prometheus.HistogramOpts{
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
			reasonNotLeader, reasonError,
		} {
			m.refusals.WithLabelValues(group.Name, string(reason))
		}
	}
	return m
}

// handler serves the metrics. If one collector fails, those of the others are still served.
func (m *metrics) handler() http.Handler {
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 3}
	return promhttp.HandlerFor(m.registry, options)
}

// decided counts a scale-up request as granted, or as refused for the reason in err.
func (m *metrics) decided(group string, count int, err error) {
	refusal, refused := errors.AsType[*quotaguard.RefusalError](err)
	switch {
	case err == nil:
		m.grants.WithLabelValues(group).Inc()
		m.nodes.WithLabelValues(group).Add(float64(count))
	case refused:
		m.refusals.WithLabelValues(group, string(refusal.Limit.Rule)).Inc()
	case errors.Is(err, gate.ErrNotLeader):
		m.refusals.WithLabelValues(group, reasonNotLeader).Inc()
	default:
		m.refusals.WithLabelValues(group, reasonError).Inc()
	}
}

// timeCall is a gRPC interceptor that records each call's duration, by method and status code.
func (m *metrics) timeCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	start := time.Now()
	response, err := handler(ctx, request)
	m.calls.WithLabelValues(path.Base(info.FullMethod), status.Code(err).String()).Observe(time.Since(start).Seconds())
	return response, err
}

// registerProvider adds the gauges of a provider's groups, quotas and leadership.
func (m *metrics) registerProvider(provider *cloudprovider.Provider, leading func() bool) {
	m.registry.MustRegister(providerCollector{provider, leading})
}
