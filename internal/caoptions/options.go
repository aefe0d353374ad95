// Package caoptions holds the settings of cluster-autoscaler that change which
// pods it acts on and which nodes it asks for.
package caoptions

import "time"

// Options holds the values of cluster-autoscaler's flags. flagSet shows which flag sets each field.
type Options struct {
	// ExpendablePodsPriorityCutoff is the lowest priority of a pod that can trigger a scale-up.
	ExpendablePodsPriorityCutoff int
	// NewPodScaleUpDelay is the age that a pod must exceed to trigger a scale-up.
	NewPodScaleUpDelay time.Duration
	// BypassedSchedulers names the schedulers whose pods count before they are marked unschedulable.
	BypassedSchedulers []string
	// AllowedSchedulers, if not empty, names the only schedulers whose pods count.
	AllowedSchedulers []string
	// ForceDaemonSets assumes that a new node runs every DaemonSet that matches it.
	ForceDaemonSets bool
	// ProvisioningRequests and CapacityBuffers let objects of those kinds trigger a scale-up.
	ProvisioningRequests, CapacityBuffers bool

	// These name the taints that a node has only while it starts, or only at times.
	StartupTaints, StartupTaintPrefixes, StatusTaints []string

	// BalanceSimilarNodeGroups spreads a scale-up over similar groups. The fields below define what is similar.
	BalanceSimilarNodeGroups                          bool
	BalancingLabels, BalancingIgnoredLabels           []string
	MemoryDifferenceRatio, AllocatableDifferenceRatio float64
}

// Default returns the options of a cluster-autoscaler that is given no flags.
func Default() *Options {
	return &Options{
		ExpendablePodsPriorityCutoff: -10,
		MemoryDifferenceRatio:        0.015,
		AllocatableDifferenceRatio:   0.05,
	}
}
