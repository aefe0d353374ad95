package resources

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// NodeSize is what a node offers to pods. It tells which share of the node a pod takes, and so has to pay for.
type NodeSize struct {
	Allocatable Amounts
	// GPUs is the number of physical GPUs. Each slice of a GPU adds its fraction.
	GPUs float64

	// gpuUnits holds the resources that GPUs counts, sorted by name so that a floating-point sum is the same in every
	// run.
	gpuUnits []gpuUnit
}

// gpuUnit is a resource of a node that stands for GPUs or slices of them.
type gpuUnit struct {
	resource corev1.ResourceName
	// gpus is what one unit of the resource counts as.
	gpus float64
}

// SizeOf measures a node. gpuLabel holds its type of GPU, and otherGPUs names the resources that count as GPUs
// although IsGPU does not know them.
func SizeOf(node *corev1.Node, gpuLabel string, otherGPUs ...corev1.ResourceName) *NodeSize {
	size := &NodeSize{Allocatable: From(node.Status.Allocatable)}
	for _, name := range slices.Sorted(maps.Keys(size.Allocatable)) {
		if !IsGPU(name) && !IsSlice(name) && !slices.Contains(otherGPUs, name) {
			continue
		}
		if slice := SliceOf(name, node.Labels, gpuLabel); slice == (Slice{}) {
			size.gpuUnits = append(size.gpuUnits, gpuUnit{name, 1})
		} else if slice.Fraction > 0 {
			size.gpuUnits = append(size.gpuUnits, gpuUnit{name, slice.Fraction})
		}
	}
	size.GPUs = size.GPUsIn(size.Allocatable)
	return size
}

// GPUsIn returns how many of this node's GPUs some requests come to.
func (s *NodeSize) GPUsIn(requests Amounts) (gpus float64) {
	for _, unit := range s.gpuUnits {
		gpus += unit.gpus * float64(requests[unit.resource])
	}
	return gpus
}

// LargestShare returns the largest fraction that the requests take of any of the node's resources. GPUs and their
// slices count as one resource, so the only instance of a small MIG profile does not count as the whole node.
func (s *NodeSize) LargestShare(requests Amounts) (share float64) {
	for name, amount := range requests {
		countsAsGPU := slices.ContainsFunc(s.gpuUnits, func(unit gpuUnit) bool { return unit.resource == name })
		if has := s.Allocatable[name]; has > 0 && !countsAsGPU {
			share = max(share, float64(amount)/float64(has))
		}
	}
	if s.GPUs > 0 {
		share = max(share, s.GPUsIn(requests)/s.GPUs)
	}
	return share
}
