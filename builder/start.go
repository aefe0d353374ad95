package builder

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/quotamark/quotamark/builder/internal/events"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/platforms/kueue"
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

// Start starts a provider, and returns once its caches have synced and its first Refresh is done. The provider runs
// until ctx ends or its Cleanup is called.
func Start(ctx context.Context, config *Config, options Options) (_ *cloudprovider.Provider, err error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	kueueConfig := config.Kueue
	if kueueConfig == nil && config.KueueConfig != "" {
		kueueConfig, err = kueue.LoadConfiguration(config.KueueConfig, nil)
		if err != nil {
			return nil, err
		}
	}
	cluster, host, err := config.Endpoints()
	if err != nil {
		return nil, err
	}
	groups := config.Specs()
	backends, err := config.backends(groups, cluster, host)
	if err != nil {
		return nil, err
	}
	guard, err := gate.New(gate.Config{
		Cluster: cluster.Config, Namespace: cluster.Namespace, Groups: groups, Backends: backends,
		Leading: options.Leading, Unguarded: config.Unguarded, AutoscalerFlags: config.AutoscalerFlags,
		Kueue: kueueConfig,
	})
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	stop := func() {
		cancel()
		running.Wait()
	}
	defer func() {
		if err != nil {
			stop()
		}
	}()
	if err := guard.Start(ctx); err != nil {
		return nil, err
	}
	if !options.Passive {
		for _, warning := range config.Warnings() {
			klog.FromContext(ctx).Info("The configuration has a warning", "warning", warning)
		}
		client, err := kubernetes.NewForConfig(cluster.Config)
		if err != nil {
			return nil, err
		}
		announcer := events.New(client)
		observer := cloudprovider.Observer{Refreshed: announcer.Refreshed, Decided: announcer.Decided}
		options.Observers = append(slices.Clone(options.Observers), observer)
		running.Go(func() { guard.Run(ctx) })
		running.Go(func() { announcer.Run(ctx) })
	}
	provider := cloudprovider.New(cloudprovider.Config{
		Gate:         guard,
		GPULabel:     config.gpuLabel(),
		GPUResources: config.gpuResources(),
		Observers:    options.Observers,
		Stop:         stop,
	})
	if err := provider.Refresh(ctx); err != nil {
		return nil, err
	}
	return provider, nil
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
