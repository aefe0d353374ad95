package placement_test

import (
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quotamark/quotamark/internal/dra"
	"github.com/quotamark/quotamark/internal/placement"
)

const (
	// gpuDriver names both the driver and its DeviceClass, which provides the extended resource gpu.
	gpuDriver = "gpu.nvidia.com"

	gpu corev1.ResourceName = "nvidia.com/gpu"
)

// devices makes a node publish GPUs, named from gpu-0, in a pool that has the node's name.
func devices(count int) nodeOption {
	return func(n *placement.Node) {
		n.Object.Labels[dra.DriverLabel] = gpuDriver
		n.Object.Labels[dra.CountLabel] = strconv.Itoa(count)
		n.Slices = []*resourceapi.ResourceSlice{dra.SliceOf(n.Object, "A100")}
	}
}

func usesClaim(name string) podOption {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimName: &name}}
	}
}

func usesTemplate(name string) podOption {
	return func(p *corev1.Pod) {
		p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpus", ResourceClaimTemplateName: &name}}
	}
}

// deviceIndex holds the claims, and the templates "one" and "three" for that many GPUs and "fpga" for an unknown class.
func deviceIndex(claims ...*resourceapi.ResourceClaim) *dra.Index {
	template := func(name, class string, count int64) *resourceapi.ResourceClaimTemplate {
		return &resourceapi.ResourceClaimTemplate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
			Spec:       resourceapi.ResourceClaimTemplateSpec{Spec: *dra.SpecFor(class, count)},
		}
	}
	class := dra.DefaultClass(gpuDriver)
	// Compile the selector now, so that a slow machine does not spend the allocator's timeout on it.
	if err := dra.CheckClass(class); err != nil {
		panic(err)
	}
	return dra.NewIndex(dra.Objects{
		DeviceClasses: []*resourceapi.DeviceClass{class},
		Claims:        claims,
		Templates: []*resourceapi.ResourceClaimTemplate{
			template("one", gpuDriver, 1), template("three", gpuDriver, 3), template("fpga", "fpga.example.org", 1),
		},
		AllClaims: true,
	}, nil)
}

// gpuClaim returns the unallocated claim "model", for one GPU.
func gpuClaim() *resourceapi.ResourceClaim {
	return &resourceapi.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "model"},
		Spec:       *dra.SpecFor(gpuDriver, 1),
	}
}

// allocatedOn returns a gpuClaim that has the first GPU of a node.
func allocatedOn(nodeName string) *resourceapi.ResourceClaim {
	claim := gpuClaim()
	claim.Status.Allocation = &resourceapi.AllocationResult{
		NodeSelector: nodesWith(hostKey, nodeName),
		Devices: resourceapi.DeviceAllocationResult{
			Results: []resourceapi.DeviceRequestAllocationResult{{Driver: gpuDriver, Pool: nodeName, Device: "gpu-0"}},
		},
	}
	return claim
}

func withDevices(index *dra.Index, all ...*placement.Node) placement.Objects {
	return placement.Objects{Nodes: all, Devices: index}
}

func TestDevicesOnNewNodes(t *testing.T) {
	objects := withDevices(deviceIndex())
	twoGPUs := node("new", devices(2))
	one := pod("train", usesTemplate("one"))
	three := pod("train", usesTemplate("three"))
	noDevices := rejected("has no devices for all of its resource claims")

	sampled := node("n0", devices(1))
	fromSample := node("new", func(n *placement.Node) { n.Slices = sampled.Slices })
	sampleIsBusy := withDevices(deviceIndex(allocatedOn("n0")), sampled)

	runFitCases(t, []fitCase{
		{name: "enough devices", objects: objects, template: twoGPUs, pod: one},
		{name: "too few devices", objects: objects, template: twoGPUs, pod: three, want: noDevices},
		{name: "no devices", objects: objects, template: node("new"), pod: one, want: noDevices},
		{name: "claims are ignored without an index", template: node("new"), pod: three},
		{
			name:    "an unknown class",
			objects: objects, template: twoGPUs, pod: pod("train", usesTemplate("fpga")), want: noDevices,
		},
		{
			name:    "a missing template",
			objects: objects, template: twoGPUs, pod: pod("train", usesTemplate("gone")),
			want: rejected("its ResourceClaimTemplate gone does not exist"),
		},
		{name: "a sample's devices are free on a new node", objects: sampleIsBusy, template: fromSample, pod: one},
		{
			name:    "a claim that is allocated on another node",
			objects: sampleIsBusy, template: twoGPUs, pod: pod("train", usesClaim("model")),
			want: rejected("cannot reach the devices of its resource claim"),
		},
	})
	runEstimateCases(t, []estimateCase{
		{
			name:    "each pod's claim takes a device",
			objects: objects, template: twoGPUs, pods: replicas(3, "train", usesTemplate("one")),
			want: assignment{0, 0, 1},
		},
		{
			name:    "devices provide an extended resource",
			objects: objects, template: twoGPUs, pods: replicas(3, "train", requesting(gpu, "1")),
			want: assignment{0, 0, 1},
		},
	})
}

func TestDevicesOnExistingNodes(t *testing.T) {
	n0 := node("n0", devices(1))
	n1 := node("n1", devices(1))
	unallocated := deviceIndex(gpuClaim())
	runPackCases(t, []packCase{
		{
			name:    "an allocated claim takes its device",
			objects: withDevices(deviceIndex(allocatedOn("n0")), n0, n1),
			pods:    replicas(2, "train", usesTemplate("one")), want: assignment{1, unplaced},
		},
		{
			name:    "a pod follows its allocated claim",
			objects: withDevices(deviceIndex(allocatedOn("n1")), n0, n1),
			pods:    pods{pod("train", usesClaim("model"))}, want: assignment{1},
		},
		{
			name: "a bound pod's unallocated claim takes a device",
			objects: withDevices(unallocated,
				node("n0", devices(1), running(pod("web"), pod("serve", usesTemplate("one")))), n1),
			pods: pods{pod("train", usesTemplate("one"))}, want: assignment{1},
		},
		{
			name:    "pods that share a claim need one device",
			objects: withDevices(unallocated, node("n0"), n1),
			pods:    replicas(2, "train", usesClaim("model")), want: assignment{1, 1},
		},
		{
			name:    "pods that share a claim cannot use two nodes",
			objects: withDevices(unallocated, n0, n1),
			pods:    replicas(2, "train", usesClaim("model"), cpu("3")), want: assignment{0, unplaced},
		},
		{
			name:    "a pod joins the bound pod that shares its claim",
			objects: withDevices(unallocated, n0, node("n1", devices(1), running(pod("serve", usesClaim("model"))))),
			pods:    pods{pod("train", usesClaim("model"))}, want: assignment{1},
		},
		{
			name:    "an extended resource comes from a device plugin or from devices",
			objects: withDevices(unallocated, node("n0", allocatable(gpu, "1")), n1),
			pods:    replicas(3, "train", requesting(gpu, "1")), want: assignment{0, 1, unplaced},
		},
		{
			name:    "a claim and an extended resource compete for a device",
			objects: withDevices(unallocated, n0, n1),
			pods:    pods{pod("train", usesTemplate("one")), pod("serve", requesting(gpu, "1"))},
			want:    assignment{0, 1},
		},
	})
}
