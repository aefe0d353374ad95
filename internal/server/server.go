// Package server runs a provider as a service that cluster-autoscaler calls.
package server

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/externalgrpc"
)

// Options say how to serve.
type Options struct {
	Address  string
	Provider builder.Options
}

// Server is a provider that is being served.
type Server struct {
	Provider *cloudprovider.Provider
	// Address has the port that was bound.
	Address string

	grpc   *grpc.Server
	failed chan error
}

// Start returns once calls are being answered.
func Start(ctx context.Context, config *builder.Config, options Options) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", options.Address)
	if err != nil {
		return nil, err
	}
	s := &Server{Address: listener.Addr().String(), grpc: grpc.NewServer(), failed: make(chan error, 1)}
	if s.Provider, err = builder.Start(ctx, config, options.Provider); err != nil {
		_ = listener.Close()
		return nil, err
	}
	externalgrpc.Register(s.grpc, s.Provider)
	reflection.Register(s.grpc)
	go func() { s.failed <- s.grpc.Serve(listener) }()
	klog.FromContext(ctx).Info("Serving externalgrpc", "address", s.Address, "groups", len(config.NodeGroups))
	return s, nil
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

// Stop lets calls in progress finish, and then stops the provider.
func (s *Server) Stop() {
	defer time.AfterFunc(10*time.Second, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
	_ = s.Provider.Cleanup()
}
