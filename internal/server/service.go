package server

import (
	"context"

	"google.golang.org/grpc"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider/externalgrpc"
	"github.com/quotamark/quotamark/internal/proxy"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// service is what answers the gRPC calls: a provider of simulated nodes, or a proxy for one of real nodes.
type service struct {
	newServer func(...grpc.ServerOption) *grpc.Server
	peek      func(context.Context) (gate.Reading, error)
}

// startProvider starts a provider of simulated nodes, which Stop stops.
func (s *Server) startProvider(ctx context.Context, config *builder.Config, options builder.Options) (service, error) {
	provider, err := builder.Start(ctx, config, options)
	if err != nil {
		return service{}, err
	}
	s.Provider = provider
	s.stops = append(s.stops, func() { _ = provider.Cleanup() })
	for _, group := range config.Specs() {
		if group.Devices.Count > 0 && group.MinSize == 0 && !options.Passive {
			klog.FromContext(ctx).Info("Warning: gRPC cannot carry a template's devices, so cluster-autoscaler "+
				"does not grow this group from zero for a resource claim; set minSize to 1", "group", group.Name)
		}
	}
	newServer := func(options ...grpc.ServerOption) *grpc.Server {
		server := grpc.NewServer(options...)
		externalgrpc.Register(server, provider)
		return server
	}
	return service{newServer, provider.Peek}, nil
}

// startProxy starts a guard in front of the server at upstream.address, which Stop stops.
func (s *Server) startProxy(ctx context.Context, config *builder.Config, options builder.Options) (service, error) {
	p, err := proxy.Start(ctx, config, options)
	if err != nil {
		return service{}, err
	}
	s.stops = append(s.stops, p.Stop)
	return service{p.NewServer, p.Guard.Peek}, nil
}
