// Package autoscaler registers --cloud-provider=quotamark inside cluster-autoscaler 1.36.
// Add a blank import of it to cluster-autoscaler's main package.
//
// It only translates types. This project's CI cannot build it, so all logic
// belongs in the main module. It was checked against cluster-autoscaler 1.36.1.
package autoscaler

import (
	"maps"
	"slices"

	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	registry "k8s.io/autoscaler/cluster-autoscaler/cloudprovider/builder"
	"k8s.io/autoscaler/cluster-autoscaler/core/options"
	kubeutil "k8s.io/autoscaler/cluster-autoscaler/utils/kubernetes"
	"k8s.io/client-go/informers"

	"github.com/quotamark/quotamark/builder/internal/compiledin"
	"github.com/quotamark/quotamark/cloudprovider"
	"github.com/quotamark/quotamark/internal/caoptions"
)

func init() {
	registry.RegisterCloudProvider(cloudprovider.Name, build)
}

// build starts the provider, and exits on an error. Only an upstream provider uses the shared informers, which start
// after build returns.
func build(
	opts *options.AutoscalerOptions, discovery ca.NodeGroupDiscoveryOptions, limiter *ca.ResourceLimiter,
	informerFactory informers.SharedInformerFactory,
) ca.CloudProvider {
	autoscaler := compiledin.Autoscaler{
		CloudConfig: opts.CloudConfig,
		Nodes:       discovery.NodeGroupSpecs,
		Options:     guardOptions(opts),
		Cluster:     kubeutil.GetKubeConfig(opts.KubeClientOpts),
		Providers:   registry.AvailableCloudProviders(),
	}
	config := autoscaler.MustLoad()
	if upstream := config.Upstream; upstream != nil {
		// The upstream provider must see the options that it would see without Quotamark.
		opts.CloudProviderName, opts.CloudConfig = upstream.Provider, upstream.CloudConfig
		restoreProcessors(opts)
		buildUpstream, _ := registry.GetCloudProviderBuilder(upstream.Provider)
		return newGuardedProvider(config, buildUpstream(opts, discovery, limiter, informerFactory))
	}
	return &provider{compiledin.Start(config), limiter}
}

// guardOptions returns the autoscaler's options that affect the guard.
func guardOptions(opts *options.AutoscalerOptions) caoptions.Options {
	return caoptions.Options{
		ExpendablePodsPriorityCutoff: opts.ExpendablePodsPriorityCutoff,
		NewPodScaleUpDelay:           opts.NewPodScaleUpDelay,
		BypassedSchedulers:           slices.Sorted(maps.Keys(opts.BypassedSchedulers)),
		AllowedSchedulers:            slices.Sorted(maps.Keys(opts.AllowedSchedulers)),
		ForceDaemonSets:              opts.ForceDaemonSets,
		ProvisioningRequests:         opts.ProvisioningRequestEnabled,
		CapacityBuffers:              opts.CapacitybufferPodInjectionEnabled,
		StartupTaints:                opts.StartupTaints,
		StartupTaintPrefixes:         opts.StartupTaintPrefixes,
		StatusTaints:                 opts.StatusTaints,
		BalanceSimilarNodeGroups:     opts.BalanceSimilarNodeGroups,
		BalancingLabels:              opts.BalancingLabels,
		BalancingIgnoredLabels:       opts.BalancingExtraIgnoredLabels,
		MemoryDifferenceRatio:        opts.NodeGroupSetRatios.MaxCapacityMemoryDifferenceRatio,
		AllocatableDifferenceRatio:   opts.NodeGroupSetRatios.MaxAllocatableDifferenceRatio,
	}
}
