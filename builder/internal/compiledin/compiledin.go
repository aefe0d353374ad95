// Package compiledin holds what the two compiled-in adapters, builder/autoscaler and builder/clusterautoscaler, have in
// common. It does not import cluster-autoscaler, so this project's CI builds and tests it.
package compiledin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/metrics"
	"github.com/quotamark/quotamark/quotaguard/gate"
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
	// Providers names the providers that are compiled in.
	Providers []string
}

// Load reads the provider's configuration. The autoscaler's options replace the file's autoscalerFlags, and its cluster
// is the default.
func (a *Autoscaler) Load() (*builder.Config, error) {
	config, err := builder.Load(a.CloudConfig, nil, a.Nodes...)
	if err != nil {
		return nil, err
	}
	switch u := config.Upstream; {
	case u == nil:
	case u.Address != "":
		return nil, config.Errorf("upstream.address", "is for quotamark serve; compiled in, give a provider, "+
			"which may be externalgrpc")
	case !slices.Contains(a.Providers, u.Provider):
		isOwn := func(name string) bool { return name == cloudprovider.Name }
		others := slices.DeleteFunc(slices.Clone(a.Providers), isOwn)
		return nil, config.Errorf("upstream.provider", "unknown provider %q; this cluster-autoscaler has %s",
			u.Provider, cmp.Or(strings.Join(others, ", "), "no other"))
	}
	config.AutoscalerFlags = a.Options.Flags()
	config.Cluster.UseDefault(a.Cluster)
	return config, nil
}

// MustLoad is like Load, but exits with code 2 on an error.
func (a *Autoscaler) MustLoad() *builder.Config {
	config, err := a.Load()
	if err != nil {
		klog.Errorf("quotamark: %v", err)
		klog.FlushAndExit(klog.ExitFlushTimeout, 2)
	}
	return config
}

// Start starts a provider of simulated nodes, which runs until its Cleanup is called. It exits on an error.
func Start(config *builder.Config) *cloudprovider.Provider {
	provider, err := builder.Start(context.Background(), config, optionsWithCounters())
	if err != nil {
		klog.Exitf("quotamark: %v", err)
	}
	registerGauges(config, provider.Peek)
	return provider
}

// StartGuard starts a guard in front of another provider, which runs until stop is called. It exits on an error.
func StartGuard(config *builder.Config, upstream guarded.Upstream) (_ *guarded.Guard, stop func()) {
	// Groups are read one at a time, as cluster-autoscaler does, since not every provider locks its state.
	guard, stop, err := builder.StartGuard(context.Background(), config, upstream, 1, optionsWithCounters())
	if err != nil {
		klog.Exitf("quotamark: %v", err)
	}
	registerGauges(config, guard.Peek)
	return guard, stop
}

// optionsWithCounters returns options that count the scale-ups in cluster-autoscaler's own metrics.
func optionsWithCounters() builder.Options {
	return builder.Options{Observers: []cloudprovider.Observer{metrics.RegisterCounters(legacyregistry.Registerer())}}
}

// registerGauges adds the gauges to cluster-autoscaler's own metrics. Only its leader builds a provider.
func registerGauges(config *builder.Config, peek func(context.Context) (gate.Reading, error)) {
	legacyregistry.Registerer().MustRegister(metrics.Collector{
		Peek: peek, Leading: func() bool { return true }, IsObserving: config.Enforcement().Observe,
	})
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
