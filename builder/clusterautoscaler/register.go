// Package clusterautoscaler registers --cloud-provider=quotamark inside cluster-autoscaler 1.37, whose core is the
// module sigs.k8s.io/cluster-autoscaler. Add a blank import of it to cluster-autoscaler's main package.
//
// It only translates types. This project's CI cannot build it, so all logic belongs in the main module.
package clusterautoscaler

import (
	"maps"
	"slices"

	"k8s.io/client-go/informers"
	ca "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider"
	registry "sigs.k8s.io/cluster-autoscaler/pkg/cloudprovider/builder"
	"sigs.k8s.io/cluster-autoscaler/pkg/core/options"
	"sigs.k8s.io/cluster-autoscaler/pkg/processors/nodegroupset"
	kubeutil "sigs.k8s.io/cluster-autoscaler/pkg/utils/kubernetes"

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
		buildUpstream, _ := registry.GetCloudProviderBuilder(upstream.Provider)
		return newGuardedProvider(config, buildUpstream(opts, discovery, limiter, informerFactory))
	}
	// The core's default comparator ignores --balancing-ignore-label and the ratios: each provider must apply them.
	opts.Processors.NodeGroupSetProcessor = nodegroupset.NewDefaultNodeGroupSetProcessor(
		opts.BalancingExtraIgnoredLabels, opts.NodeGroupSetRatios)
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
