package server

import (
	"context"
	"net/http"
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"
)

// registry holds the metrics that a Server exports.
type registry struct {
	*prometheus.Registry
	calls *prometheus.HistogramVec
}

// newRegistry registers the runtime's collectors and the histogram of gRPC calls.
func newRegistry() *registry {
	r := &registry{Registry: prometheus.NewRegistry()}
	r.MustRegister(collectors.NewGoCollector())
	r.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	r.calls = promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "quotamark_call_duration_seconds",
		Help:    "How long gRPC calls took.",
		Buckets: prometheus.ExponentialBuckets(0.0001, 3, 11),
	}, []string{"method", "code"})
	return r
}

// handler serves the metrics. If one collector fails, those of the others are still served.
func (r *registry) handler() http.Handler {
	return promhttp.HandlerFor(r, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 3})
}

// timeCall is a gRPC interceptor that records each call's duration, by method and status code.
func (r *registry) timeCall(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler,
) (any, error) {
	start := time.Now()
	response, err := handler(ctx, request)
	r.calls.WithLabelValues(path.Base(info.FullMethod), status.Code(err).String()).Observe(time.Since(start).Seconds())
	return response, err
}
