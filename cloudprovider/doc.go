// Package cloudprovider presents the node groups to cluster-autoscaler, with the
// method names and meanings of its CloudProvider and NodeGroup interfaces.
//
// It does not import cluster-autoscaler. Package externalgrpc serves it to a
// stock one, and the modules builder/autoscaler and builder/clusterautoscaler compile it in.
package cloudprovider
