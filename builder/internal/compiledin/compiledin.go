// Package compiledin holds what the two compiled-in adapters, builder/autoscaler and builder/clusterautoscaler, have in
// common. It does not import cluster-autoscaler, so this project's CI builds and tests it.
package compiledin

import (
	"context"
	"time"

	"k8s.io/client-go/rest"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/caoptions"
)

// Autoscaler holds the options of the cluster-autoscaler that the provider runs in.
type Autoscaler struct {
	// CloudConfig and Nodes are the values of --cloud-config and --nodes.
	CloudConfig string
	Nodes       []string
	// Options are those that affect the guard.
	Options caoptions.Options
	// Cluster is the autoscaler's own client configuration.
	Cluster *rest.Config
}

// load reads the provider's configuration. The autoscaler's options replace the file's autoscalerFlags, and its cluster
// is the default.
func (a *Autoscaler) load() (*builder.Config, error) {
	config, err := builder.Load(a.CloudConfig, nil, a.Nodes...)
	if err != nil {
		return nil, err
	}
	config.AutoscalerFlags = a.Options.Flags()
	config.Cluster.UseDefault(a.Cluster)
	return config, nil
}

// Start starts the provider, which runs until its Cleanup is called.
func (a *Autoscaler) Start() (*cloudprovider.Provider, error) {
	config, err := a.load()
	if err != nil {
		return nil, err
	}
	return builder.Start(context.Background(), config, builder.Options{})
}

// callTimeout bounds a call that reaches the API server, because cluster-autoscaler sets no deadline of its own.
const callTimeout = 30 * time.Second

// Call runs a call of the provider with the autoscaler's context and a deadline.
func Call(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return call(ctx)
}

// CallWith is Call for a method that takes an argument.
func CallWith[T any](ctx context.Context, call func(context.Context, T) error, argument T) error {
	return Call(ctx, func(ctx context.Context) error { return call(ctx, argument) })
}
