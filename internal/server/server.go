// Package server runs a provider as a service that cluster-autoscaler calls.
package server

import (
	"context"
	"errors"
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
	"github.com/quotamark/quotamark/cloudprovider/externalgrpc"
)

// Options say how to serve.
type Options struct {
	Address string
	// MetricsAddress may be empty.
	MetricsAddress string
	TLS            TLS
	AllowPlaintext bool
	LeaderElect    bool
	LeaseDuration  time.Duration
	Provider       builder.Options
}

// Validate finds what is wrong with the options before anything starts.
func (o *Options) Validate() error {
	host, _, err := net.SplitHostPort(o.Address)
	if err != nil {
		return fmt.Errorf("--address: %w", err)
	}
	if _, _, err := net.SplitHostPort(o.MetricsAddress); o.MetricsAddress != "" && err != nil {
		return fmt.Errorf("--metrics-address: %w", err)
	}
	switch {
	case o.LeaderElect && o.LeaseDuration < 2*time.Second:
		return errors.New("--leader-elect-lease-duration must be at least 2s")
	case o.TLS != TLS{}:
		_, err := o.TLS.load()
		return err
	case !o.AllowPlaintext && host != "localhost" && !net.ParseIP(host).IsLoopback():
		return fmt.Errorf("--address=%s lets other machines order nodes; "+
			"give --tls-cert, --tls-key and --tls-client-ca, or pass --allow-plaintext", o.Address)
	}
	return nil
}

// Server is a provider that is being served.
type Server struct {
	Provider *cloudprovider.Provider
	// Address has the port that was bound.
	Address string

	leading func() bool
	serving atomic.Bool
	failed  chan error
	// stops holds the functions that Stop calls, in reverse order.
	stops []func()
}

// Start returns once calls are being answered. ctx bounds only the start: a
// Server runs until Stop, so that it can shut down in order.
func Start(ctx context.Context, config *builder.Config, options Options) (_ *Server, err error) {
	life, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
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
	metrics := newMetrics(config)
	if options.MetricsAddress != "" {
		if err := s.serveHTTP(ctx, options.MetricsAddress, metrics); err != nil {
			return nil, err
		}
	}
	if options.LeaderElect {
		e, err := elect(life, config, s.Address, options.LeaseDuration)
		if err != nil {
			return nil, err
		}
		s.leading = e.leading
		s.stops = append(s.stops, e.resign)
	}
	options.Provider.Leading = s.leading
	observer := cloudprovider.Observer{Decided: metrics.decided}
	options.Provider.Observers = append(slices.Clone(options.Provider.Observers), observer)
	if s.Provider, err = builder.Start(life, config, options.Provider); err != nil {
		return nil, err
	}
	s.stops = append(s.stops, func() { _ = s.Provider.Cleanup() })
	for _, group := range config.Specs() {
		if group.Devices.Count > 0 && group.MinSize == 0 && !options.Provider.Passive {
			klog.FromContext(ctx).Info("Warning: gRPC cannot carry a template's devices, so cluster-autoscaler "+
				"does not grow this group from zero for a resource claim; set minSize to 1", "group", group.Name)
		}
	}
	metrics.follow(s.Provider, s.leading)

	if err := s.serveGRPC(listener, options.TLS, metrics); err != nil {
		return nil, err
	}
	s.serving.Store(true)
	klog.FromContext(ctx).Info("Serving externalgrpc",
		"address", s.Address, "tls", options.TLS != TLS{}, "groups", len(config.NodeGroups))
	return s, nil
}

func (s *Server) listen(ctx context.Context, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err == nil {
		s.stops = append(s.stops, func() { _ = listener.Close() })
	}
	return listener, err
}

func (s *Server) serveGRPC(listener net.Listener, files TLS, metrics *metrics) error {
	options := []grpc.ServerOption{
		grpc.UnaryInterceptor(metrics.timeCall),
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
	server := grpc.NewServer(options...)
	externalgrpc.Register(server, s.Provider)
	reflection.Register(server)
	go func() { s.failed <- server.Serve(listener) }()
	s.stops = append(s.stops, func() {
		defer time.AfterFunc(10*time.Second, server.Stop).Stop()
		server.GracefulStop()
	})
	return nil
}

func (s *Server) serveHTTP(ctx context.Context, address string, metrics *metrics) error {
	listener, err := s.listen(ctx, address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", metrics.handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	// Only the leader is ready, so that a Service sends cluster-autoscaler to it.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !s.serving.Load():
			http.Error(w, "not serving", http.StatusServiceUnavailable)
		case !s.leading():
			http.Error(w, "not the leader", http.StatusServiceUnavailable)
		default:
			_, _ = fmt.Fprintln(w, "ok")
		}
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { s.failed <- server.Serve(listener) }()
	s.stops = append(s.stops, func() { _ = server.Close() })
	klog.FromContext(ctx).Info("Serving metrics and health", "address", listener.Addr().String())
	return nil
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
