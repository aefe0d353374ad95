package autoscaler

import (
	ca "k8s.io/autoscaler/cluster-autoscaler/cloudprovider"
	"k8s.io/autoscaler/cluster-autoscaler/core/options"
	"k8s.io/autoscaler/cluster-autoscaler/processors/nodegroupset"
	"k8s.io/autoscaler/cluster-autoscaler/processors/nodeinfosprovider"
)

// restoreProcessors sets the processors that cluster-autoscaler 1.36 chooses by the provider's name, which it has seen
// as quotamark. With --balancing-label it chooses none.
func restoreProcessors(opts *options.AutoscalerOptions) {
	if len(opts.BalancingLabels) > 0 {
		return
	}
	newComparator := nodegroupset.CreateGenericNodeInfoComparator
	switch opts.CloudProviderName {
	case ca.AzureProviderName:
		newComparator = nodegroupset.CreateAzureNodeInfoComparator
	case ca.AwsProviderName:
		newComparator = nodegroupset.CreateAwsNodeInfoComparator
		opts.Processors.TemplateNodeInfoProvider = nodeinfosprovider.NewAsgTagResourceNodeInfoProvider(
			&opts.NodeInfoCacheExpireTime, opts.ForceDaemonSets)
	case ca.GceProviderName:
		newComparator = nodegroupset.CreateGceNodeInfoComparator
		opts.Processors.TemplateNodeInfoProvider = nodeinfosprovider.NewAnnotationNodeInfoProvider(
			&opts.NodeInfoCacheExpireTime, opts.ForceDaemonSets)
	}
	opts.Processors.NodeGroupSetProcessor = &nodegroupset.BalancingNodeGroupSetProcessor{
		Comparator: newComparator(opts.BalancingExtraIgnoredLabels, opts.NodeGroupSetRatios),
	}
}
