// Package server runs a provider as a gRPC service that cluster-autoscaler calls, with mutual TLS, leader election,
// metrics and health checks.
package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/metrics"
)

// Server is a provider that is being served.
type Server struct {
	// Provider is nil if the server is a proxy for an upstream provider.
	Provider *cloudprovider.Provider
	// Address is the gRPC listener's address, with the port that was actually bound.
	Address string

	leading func() bool
	// serving is set between the end of Start and the beginning of Stop.
	serving atomic.Bool
	// failed receives the error with which the gRPC or the HTTP server stops.
	failed chan error
	// stops holds the functions that Stop calls, in reverse order.
	stops []func()
}

// Start starts a provider and its listeners, and returns once calls are being answered. ctx bounds only the start: a
// Server runs until Stop, so that it can shut down in order.
func Start(ctx context.Context, config *builder.Config, options Options) (_ *Server, err error) {
	serverCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// Until Start returns, the end of ctx also cancels serverCtx.
	detach := context.AfterFunc(ctx, cancel)
	defer detach()
	s := &Server{leading: func() bool { return true }, failed: make(chan error, 2), stops: []func(){cancel}}
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()

	listener, err := s.listen(ctx, options.Address)
	if err != nil {
		return nil, err
	}
	s.Address = listener.Addr().String()
	registry := newRegistry()
	if options.MetricsAddress != "" {
		if err := s.serveHTTP(ctx, options.MetricsAddress, registry); err != nil {
			return nil, err
		}
	}
	if options.LeaderElect {
		e, err := elect(serverCtx, config, s.Address, options.LeaseDuration)
		if err != nil {
			return nil, err
		}
		s.leading = e.leading
		s.stops = append(s.stops, e.resign)
	}
	options.Provider.Leading = s.leading
	options.Provider.Observers = append(slices.Clone(options.Provider.Observers), metrics.RegisterCounters(registry))
	start := s.startProvider
	if config.Upstream != nil {
		start = s.startProxy
	}
	service, err := start(serverCtx, config, options.Provider)
	if err != nil {
		return nil, err
	}
	registry.MustRegister(metrics.Collector{
		Peek: service.peek, Leading: s.leading, IsObserving: config.Enforcement().Observe,
	})
	if err := s.serveGRPC(listener, service, options.TLS, registry); err != nil {
		return nil, err
	}
	s.serving.Store(true)
	klog.FromContext(ctx).Info("Serving externalgrpc", "address", s.Address, "tls", options.TLS != TLS{},
		"groups", len(config.NodeGroups), "proxy", config.Upstream != nil)
	return s, nil
}

// listen opens a TCP listener that Stop closes.
func (s *Server) listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		s.stops = append(s.stops, func() { _ = listener.Close() })
	}
	return listener, err
}

// serveGRPC serves a service in the background, with mutual TLS if files names any. Stop gives calls in progress ten
// seconds to finish.
func (s *Server) serveGRPC(listener net.Listener, service service, files TLS, registry *registry) error {
	options := []grpc.ServerOption{
		grpc.UnaryInterceptor(registry.timeCall),
		// Otherwise a client keeps its connection for ever, even to a replica that no longer leads.
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: time.Minute}),
	}
	if files != (TLS{}) {
		credentials, err := files.credentials()
		if err != nil {
			return err
		}
		options = append(options, grpc.Creds(credentials))
	}
	server := service.newServer(options...)
	reflection.Register(server)
	go func() { s.failed <- server.Serve(listener) }()
	s.stops = append(s.stops, func() {
		forceStop := time.AfterFunc(10*time.Second, server.Stop)
		defer forceStop.Stop()
		server.GracefulStop()
	})
	return nil
}

// serveHTTP serves /metrics, /healthz and /readyz in the background.
func (s *Server) serveHTTP(ctx context.Context, address string, registry *registry) error {
	listener, err := s.listen(ctx, address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", registry.handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.handleReadyz)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { s.failed <- server.Serve(listener) }()
	s.stops = append(s.stops, func() { _ = server.Close() })
	klog.FromContext(ctx).Info("Serving metrics and health", "address", listener.Addr().String())
	return nil
}

// handleReadyz answers the readiness probe. Only the leader is ready, so that a Service sends cluster-autoscaler to it.
func (s *Server) handleReadyz(w http.ResponseWriter, _ *http.Request) {
	switch {
	case !s.serving.Load():
		http.Error(w, "not serving", http.StatusServiceUnavailable)
	case !s.leading():
		http.Error(w, "not the leader", http.StatusServiceUnavailable)
	default:
		_, _ = fmt.Fprintln(w, "ok")
	}
}

// Wait serves until ctx ends or serving fails, and then shuts down.
func (s *Server) Wait(ctx context.Context) (err error) {
	select {
	case <-ctx.Done():
	case err = <-s.failed:
	}
	s.Stop()
	return err
}

// Stop lets calls in progress finish, stops the provider, and only then gives up the lease.
func (s *Server) Stop() {
	s.serving.Store(false)
	for _, stop := range slices.Backward(s.stops) {
		stop()
	}
}
