// Package caoptions holds the settings of cluster-autoscaler that change which
// pods it acts on and which nodes it asks for.
package caoptions

import "time"

// Options has cluster-autoscaler's names and meanings.
type Options struct {
	ExpendablePodsPriorityCutoff int
	NewPodScaleUpDelay           time.Duration
	BypassedSchedulers           []string
	// AllowedSchedulers, if not empty, names the only schedulers whose pods it sees.
	AllowedSchedulers []string
	ForceDaemonSets   bool
	// These two make it act on objects that are not pods.
	ProvisioningRequests, CapacityBuffers bool

	StartupTaints, StartupTaintPrefixes, StatusTaints []string

	BalanceSimilarNodeGroups                          bool
	BalancingLabels, BalancingIgnoredLabels           []string
	MemoryDifferenceRatio, AllocatableDifferenceRatio float64
}

// Default is a cluster-autoscaler that is given no flags.
func Default() *Options {
	return &Options{
		ExpendablePodsPriorityCutoff: -10,
		MemoryDifferenceRatio:        0.015,
		AllocatableDifferenceRatio:   0.05,
	}
}
