package recorder

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourceapi "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quotalib "k8s.io/apiserver/pkg/quota/v1"

	"github.com/quotamark/quotamark/builder"
	"github.com/quotamark/quotamark/internal/testing/fake"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

// newPricedRun has one group, g, whose nodes cost 10 an hour and have 8 cores, 2 of them reserved, and 4 GPUs.
func newPricedRun(t *testing.T, node builder.Node) *run {
	r := &run{t: t}
	node.Reserved, node.Resources = fake.Cores(2), quotalib.Add(node.Resources, fake.Cores(8))
	groups := []builder.NodeGroup{{Name: "g", Price: new(10.0), Node: node}}
	r.Recorder = New(&r.out, &builder.Config{NodeGroups: groups}, nil)
	r.at(0, RunStarted{})
	return r
}

var fourGPUs = builder.Node{GPU: &builder.GPU{Type: "h100", Count: 4}}

func gpus(count int64) corev1.ResourceList {
	return corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(count, resource.DecimalSI)}
}

func bound(namespace string, requests corev1.ResourceList, phase corev1.PodPhase) PodChanged {
	p := pod(namespace+"-pod", phase)
	p.Namespace, p.Spec.NodeName = namespace, "n"
	p.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: requests}}}
	return PodChanged{Pod: p}
}

func costsOf(result *report.Report) string {
	g := result.Groups[0]
	text := fmt.Sprintf("cost %.4g, idle %.4g; GPU-hours %.4g, idle %.4g;",
		result.Cost, result.IdleCost, g.GPUHours, g.IdleGPUHours)
	for _, tenant := range result.Tenants {
		text += fmt.Sprintf(" %s pays %.4g for %.4g;", tenant.Name, tenant.Cost, tenant.GPUHours)
	}
	return text
}

func TestWhoPays(t *testing.T) {
	const hour = 3600
	granted, came := Granted{Group: "g", Nodes: []string{"n"}}, NodeChanged{Node: node("g", "n")}
	gone, runs := NodeChanged{Node: came.Node, Gone: true}, corev1.PodRunning
	claim := &resourceapi.ResourceClaim{Status: resourceapi.ResourceClaimStatus{
		Allocation:  &resourceapi.AllocationResult{},
		ReservedFor: []resourceapi.ResourceClaimConsumerReference{{UID: "a-pod"}, {UID: "b-pod"}},
	}}
	claim.Status.Allocation.Devices.Results = make([]resourceapi.DeviceRequestAllocationResult, 2)
	for name, c := range map[string]struct {
		node builder.Node
		// hours holds what happens at the start of each. The run ends with the last.
		hours [][]Event
		want  string
	}{
		"a node is paid for from its grant until it is gone": {fourGPUs, [][]Event{
			{granted}, {came, bound("a", gpus(2), runs)}, {bound("a", gpus(2), corev1.PodSucceeded), Removed{"n"}},
			{gone}, {},
		}, "cost 30, idle 25; GPU-hours 12, idle 10; a pays 5 for 2;"},
		"one that never comes, until its removal": {
			fourGPUs, [][]Event{{granted}, {Removed{"n"}}, {}}, "cost 10, idle 10; GPU-hours 4, idle 4;",
		},
		"one that is out of stock, not at all": {
			fourGPUs, [][]Event{{Granted{"g", []string{"n"}, true}}, {}}, "cost 0, idle 0; GPU-hours 0, idle 0;",
		},
		"a share is of what is allocatable": {
			fourGPUs, [][]Event{{came, bound("a", fake.Cores(3), runs)}, {}},
			"cost 10, idle 5; GPU-hours 4, idle 4; a pays 5 for 0;",
		},
		"shares that pass 1 are scaled down": {
			fourGPUs, [][]Event{{came, bound("a", fake.Cores(6), runs), bound("b", gpus(1), runs)}, {}},
			"cost 10, idle 0; GPU-hours 4, idle 3; a pays 8 for 0; b pays 2 for 1;",
		},
		"a pod stops with its node": {
			fourGPUs, [][]Event{{bound("a", gpus(4), runs), came}, {gone}, {bound("a", gpus(4), runs)}, {}},
			"cost 10, idle 0; GPU-hours 4, idle 0; a pays 10 for 4;",
		},
		"GPUs in node.resources count": {
			builder.Node{Resources: gpus(4)}, [][]Event{{came, bound("a", gpus(1), runs)}, {}},
			"cost 10, idle 7.5; GPU-hours 4, idle 3; a pays 2.5 for 1;",
		},
		"pods share the devices of a claim": {
			builder.Node{GPU: &builder.GPU{Type: "h100", Count: 4, Driver: "x.io"}},
			[][]Event{{came, bound("a", nil, runs), ClaimChanged{Claim: claim}, bound("b", nil, runs)}, {}},
			"cost 10, idle 5; GPU-hours 4, idle 2; a pays 2.5 for 1; b pays 2.5 for 1;",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPricedRun(t, c.node)
			for i, events := range c.hours {
				r.at(i*hour, events...)
			}
			testcheck.Equal(t, "the costs", c.want, costsOf(r.reportAt((len(c.hours)-1)*hour)))
		})
	}
}

func TestTenantsAndIdleAddUpToTheCost(t *testing.T) {
	for seed := range uint64(50) {
		rng, r := rand.New(rand.NewPCG(seed, 0)), newPricedRun(t, fourGPUs)
		for second := range 200 {
			name := fmt.Sprint("n", rng.IntN(3))
			changed := bound(fmt.Sprint("ns", rng.IntN(6)), gpus(rng.Int64N(3)), corev1.PodRunning)
			changed.Pod.Spec.NodeName, changed.Gone = name, rng.IntN(3) == 0
			r.at(second, []Event{
				changed, changed, Granted{Group: "g", Nodes: []string{name}}, Removed{name},
				NodeChanged{Node: node("g", name), Gone: rng.IntN(3) == 0},
			}[rng.IntN(5)])
		}
		result := r.reportAt(200)
		sum := result.IdleCost
		for _, tenant := range result.Tenants {
			sum += tenant.Cost
		}
		if math.Abs(sum-result.Cost) > 1e-9 || sum <= result.IdleCost {
			t.Fatalf("seed %d: the parts add up to %v, %v of it idle, want %v", seed, sum, result.IdleCost, result.Cost)
		}
	}
}
