package builder

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/cloudprovider/guarded"
	"github.com/quotamark/quotamark/internal/caoptions"
	"github.com/quotamark/quotamark/internal/kube/access"
	"github.com/quotamark/quotamark/nodegroup"
	"github.com/quotamark/quotamark/nodegroup/kubemark"
	"github.com/quotamark/quotamark/nodegroup/kwok"
	"github.com/quotamark/quotamark/quotaguard/gate"
)

// Options are the settings that the calling program chooses, as opposed to the configuration file.
type Options struct {
	// Leading reports whether this replica is the leader, which may grant and create nodes. If nil, it always is.
	Leading func() bool
	// Passive turns off background writes. Another provider then carries out the ledger's grants and removals.
	Passive bool
	// Observers are notified of each refresh and each scale-up decision.
	Observers []cloudprovider.Observer
}

// Start starts a provider of simulated nodes, and returns once its caches have synced and its first Refresh is done.
// The provider runs until ctx ends or its Cleanup is called.
func Start(ctx context.Context, config *Config, options Options) (_ *cloudprovider.Provider, err error) {
	if err := config.RequireSimulated("a provider of simulated nodes"); err != nil {
		return nil, err
	}
	b, err := newBackground(ctx, config, options)
	if err != nil {
		return nil, err
	}
	defer b.stopOnError(&err)
	groups := config.Specs()
	backends, err := config.backends(groups, b.cluster, b.host)
	if err != nil {
		return nil, err
	}
	guard, err := gate.New(gate.Config{
		Cluster: b.cluster.Config, Namespace: b.cluster.Namespace, Groups: groups, Backends: backends,
		Leading: options.Leading, Unguarded: config.Unguarded, Enforcement: config.Enforcement(),
		Withheld: b.observers.Withheld, AutoscalerFlags: config.AutoscalerFlags, Kueue: b.kueue,
	})
	if err != nil {
		return nil, err
	}
	if err := guard.Start(b.ctx); err != nil {
		return nil, err
	}
	if !options.Passive {
		b.running.Go(func() { guard.Run(b.ctx) })
	}
	provider := cloudprovider.New(cloudprovider.Config{
		Gate:         guard,
		GPULabel:     config.gpuLabel(),
		GPUResources: config.gpuResources(),
		Observers:    b.observers,
		Stop:         b.stop,
	})
	if err := provider.Refresh(b.ctx); err != nil {
		return nil, err
	}
	return provider, nil
}

// StartGuard starts the guard for a configuration with an Upstream, which the caller has connected to. parallelism is
// how many of its groups may be read at once. The guard runs until ctx ends or stop is called.
func StartGuard(
	ctx context.Context, config *Config, upstream guarded.Upstream, parallelism int, options Options,
) (_ *guarded.Guard, stop func(), err error) {
	b, err := newBackground(ctx, config, options)
	if err != nil {
		return nil, nil, err
	}
	defer b.stopOnError(&err)
	flags := slices.Concat(config.AutoscalerFlags, caoptions.FlagsImpliedBy(config.Upstream.Provider))
	cluster, err := access.Connect(b.cluster.Config, b.cluster.Namespace, flags, b.kueue)
	if err != nil {
		return nil, nil, err
	}
	guard := guarded.New(guarded.Config{
		Upstream: upstream, Parallelism: parallelism, Rules: config.Upstream.rules(), Budgets: config.Budgets,
		HoldTimeout: config.Upstream.holdTimeout(), Cluster: cluster, Observers: b.observers,
		Options: gate.GuardOptions{
			Leading: options.Leading, Unguarded: config.Unguarded, Enforcement: config.Enforcement(),
			AutoscalerFlags: flags,
		},
	})
	if err := guard.Start(b.ctx); err != nil {
		return nil, nil, err
	}
	return guard, b.stop, nil
}

// backends builds the backends that the groups use, keyed by name. Unused ones are not built, so they need no RBAC
// permissions.
func (c *Config) backends(
	groups []*nodegroup.Spec, cluster, host Endpoint,
) (_ map[string]nodegroup.Backend, err error) {
	served := map[string][]*nodegroup.Spec{}
	for _, group := range groups {
		served[group.Backend] = append(served[group.Backend], group)
	}
	backends := map[string]nodegroup.Backend{}
	if groups := served[Kubemark]; len(groups) > 0 {
		backends[Kubemark], err = kubemark.New(kubemark.Config{
			Host:        host.Config,
			Namespace:   host.Namespace,
			Cluster:     cluster.Config,
			Groups:      groups,
			PodTemplate: c.Kubemark.template(),
		})
		if err != nil {
			return nil, err
		}
	}
	if groups := served[Kwok]; len(groups) > 0 {
		backends[Kwok], err = kwok.New(kwok.Config{Cluster: cluster.Config, Groups: groups})
		if err != nil {
			return nil, err
		}
	}
	return backends, nil
}

// gpuResources lists the distinct resource names of the groups' GPUs.
func (c *Config) gpuResources() (names []corev1.ResourceName) {
	for _, group := range c.NodeGroups {
		if gpu := group.Node.GPU; gpu != nil && !slices.Contains(names, gpu.resource()) {
			names = append(names, gpu.resource())
		}
	}
	return names
}
