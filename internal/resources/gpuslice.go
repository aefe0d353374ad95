package resources

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// The node labels by which NVIDIA's feature discovery and GKE say how a node's GPUs are divided.
const (
	productLabel      = "nvidia.com/gpu.product"
	replicasSuffix    = ".replicas"
	gkePartitionLabel = "cloud.google.com/gke-gpu-partition-size"
	gkeSharedByLabel  = "cloud.google.com/gke-max-shared-clients-per-gpu"
	timeSlicedSuffix  = ".shared"
)

// migProfileText finds a profile such as 3g.20gb in a label, a resource's name or a type of GPU.
var migProfileText = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])(([1-7])g[._-]\d+gb)`)

// Slice says what part of a GPU one unit of a node's resource is. The zero value is a whole GPU.
type Slice struct {
	// Profile is the MIG profile, such as 3g.20gb. It is empty if the GPU is not partitioned.
	Profile string
	// IsShared is set if several pods share one device by time-slicing.
	IsShared bool
	// Fraction is the part of a physical GPU that one unit stands for. It is 0 if the node's labels do not tell.
	Fraction float64
}

// IsSlice reports whether a resource's name alone shows that it counts parts of GPUs: MIG instances or time slices.
func IsSlice(name corev1.ResourceName) bool {
	whole, isShared := strings.CutSuffix(string(name), timeSlicedSuffix)
	return MIGComputeSlices(name) > 0 || (isShared && IsGPU(corev1.ResourceName(whole)))
}

// HasMIGProfile reports whether a text, such as a type of GPU, names a MIG profile.
func HasMIGProfile(text string) bool { return migProfileText.MatchString(text) }

// SliceOf returns what part of a GPU one unit of a node's resource is, or the zero Slice for a whole GPU. gpuLabel is
// the label that holds the node's type of GPU.
func SliceOf(name corev1.ResourceName, labels map[string]string, gpuLabel string) Slice {
	slice := Slice{Fraction: 1}
	model := labels[gpuLabel] + " " + labels[productLabel]
	// A node may offer instances of several profiles, so the resource's own name counts before the labels.
	described := string(name) + " " + labels[gkePartitionLabel] + " " + model
	if match := migProfileText.FindStringSubmatch(described); match != nil {
		computeSlices := float64(match[2][0] - '0')
		slice.Profile = match[1]
		slice.Fraction = min(computeSlices/computeSlicesOf(model), 1)
	}
	device, isRenamed := strings.CutSuffix(string(name), timeSlicedSuffix)
	// A label that is absent or not a number gives 0 clients.
	clients, _ := strconv.Atoi(cmp.Or(labels[device+replicasSuffix], labels[gkeSharedByLabel]))
	switch {
	case clients > 1:
		slice.IsShared = true
		slice.Fraction /= float64(clients)
	case isRenamed:
		slice.IsShared = true
		slice.Fraction = 0
	case slice.Profile == "":
		return Slice{}
	}
	return slice
}

var fourSliceModel = regexp.MustCompile(`(?i)a30\b|rtx.pro.6000`)

// computeSlicesOf returns how many compute slices MIG divides a model of GPU into.
func computeSlicesOf(model string) float64 {
	if fourSliceModel.MatchString(model) {
		return 4
	}
	return 7
}
