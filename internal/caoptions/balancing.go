package caoptions

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
)

// alwaysIgnored are the labels in which similar groups may differ without a flag.
var alwaysIgnored = []string{
	corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	corev1.LabelFailureDomainBetaZone, corev1.LabelFailureDomainBetaRegion,
	"beta.kubernetes.io/fluentd-ds-ready", "kops.k8s.io/instancegroup",
}

// SimilarSets partitions groups, by index, so that those which cluster-autoscaler
// may balance are in one set. It leaves out sets of one. Each view has a node of
// every group, and it is enough for two groups to be similar in one view.
//
// It does not compare what DaemonSets leave free, so a set may be too large. That
// is safe, whereas a set that is too small leads to a refusal.
func (o *Options) SimilarSets(views ...[]*corev1.Node) [][]int {
	if !o.BalanceSimilarNodeGroups {
		return nil
	}
	keys := map[*corev1.Node]string{}
	for _, node := range slices.Concat(views...) {
		if compared, ok := o.comparedLabels(node); ok {
			keys[node] = compared.String()
		}
	}
	similar := func(i, j int) bool {
		return slices.ContainsFunc(views, func(nodes []*corev1.Node) bool {
			a, hasA := keys[nodes[i]]
			b, hasB := keys[nodes[j]]
			return hasA && hasB && a == b && o.similarSize(nodes[i], nodes[j])
		})
	}
	var all [][]int
	done := make([]bool, len(views[0]))
	for first := range done {
		if done[first] {
			continue
		}
		set := []int{first}
		// Similarity is not transitive, so each new member may bring in more.
		for next := 0; next < len(set); next++ {
			for i := first + 1; i < len(done); i++ {
				if !done[i] && similar(set[next], i) {
					set = append(set, i)
					done[i] = true
				}
			}
		}
		if len(set) > 1 {
			slices.Sort(set)
			all = append(all, set)
		}
	}
	return all
}

// AreSimilar reports whether cluster-autoscaler would balance two groups that have these nodes.
func (o *Options) AreSimilar(a, b *corev1.Node) bool {
	return len(o.SimilarSets([]*corev1.Node{a, b})) > 0
}

// comparedLabels returns the labels that must be equal on similar nodes: the --balancing-label ones if there are any,
// or else all that are not ignored. ok is false if the node lacks a --balancing-label, which makes it similar to no
// other.
func (o *Options) comparedLabels(node *corev1.Node) (_ labels.Set, ok bool) {
	compared := labels.Set{}
	for key, value := range node.Labels {
		ignored := slices.Contains(alwaysIgnored, key) || slices.Contains(o.BalancingIgnoredLabels, key)
		if slices.Contains(o.BalancingLabels, key) || (len(o.BalancingLabels) == 0 && !ignored) {
			compared[key] = value
		}
	}
	return compared, !slices.ContainsFunc(o.BalancingLabels, func(key string) bool { return !compared.Has(key) })
}

// similarSize reports whether two nodes have the same capacity and allocatable resources, within the configured ratios.
// With --balancing-label, sizes are not compared.
func (o *Options) similarSize(a, b *corev1.Node) bool {
	if len(o.BalancingLabels) > 0 {
		return true
	}
	if len(a.Status.Capacity) != len(b.Status.Capacity) {
		return false
	}
	for name, capacity := range a.Status.Capacity {
		ratio := 0.0
		if name == corev1.ResourceMemory {
			ratio = o.MemoryDifferenceRatio
		}
		other, found := b.Status.Capacity[name]
		if !found || !within(ratio, capacity, other) ||
			!within(o.AllocatableDifferenceRatio, a.Status.Allocatable[name], b.Status.Allocatable[name]) {
			return false
		}
	}
	return true
}

// within reports whether two quantities differ by at most a ratio of the larger.
func within(ratio float64, a, b resource.Quantity) bool {
	x, y := a.AsApproximateFloat64(), b.AsApproximateFloat64()
	return a.Equal(b) || math.Abs(x-y) <= ratio*max(x, y)
}

// ignoredByProvider holds the further labels that cluster-autoscaler's comparator for a provider ignores.
var ignoredByProvider = map[string][]string{
	"aws": {
		"alpha.eksctl.io/instance-id", "alpha.eksctl.io/nodegroup-name", "eks.amazonaws.com/nodegroup",
		"k8s.amazonaws.com/eniConfig", "lifecycle", "topology.ebs.csi.aws.com/zone", "topology.k8s.aws/zone-id",
	},
	"azure": {
		"agentpool", "aksEngineVersion", "creationSource", "kubernetes.azure.com/agentpool",
		"kubernetes.azure.com/consolidated-additional-properties", "kubernetes.azure.com/node-image-version",
		"poolName", "resourceNameSuffix", "topology.disk.csi.azure.com/zone",
	},
	"gce": {"topology.gke.io/zone"},
}

// FlagsImpliedBy returns the flags that have the same effect on balancing as the choice of a provider.
func FlagsImpliedBy(provider string) (flags []string) {
	for _, label := range ignoredByProvider[provider] {
		flags = append(flags, "--balancing-ignore-label="+label)
	}
	return flags
}
