package resources

import (
	"fmt"
	"maps"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestRounding(t *testing.T) {
	for name, c := range map[string]struct {
		resource         corev1.ResourceName
		quantity         string
		wantUp, wantDown int64
	}{
		"CPU is in thousandths":        {"cpu", "1.5", 1500, 1500},
		"so is a quota key for CPU":    {"requests.cpu", "2", 2000, 2000},
		"so are fractional GPUs":       {FractionalGPU, "0.25", 250, 250},
		"part of a millicore":          {"cpu", "1500u", 2, 1},
		"memory is in bytes":           {"memory", "1Ki", 1024, 1024},
		"part of a whole unit":         {"nvidia.com/gpu", "2.5", 3, 2},
		"a huge quantity saturates":    {"memory", "1e30", Max, Max},
		"CPU saturates in thousandths": {"cpu", "1e17", Max, Max},
	} {
		quantity := resource.MustParse(c.quantity)
		testcheck.Equal(t, name+": up", c.wantUp, RoundUp(c.resource, quantity))
		testcheck.Equal(t, name+": down", c.wantDown, RoundDown(c.resource, quantity))
	}
}

func TestArithmeticSaturates(t *testing.T) {
	for name, c := range map[string]struct{ want, got int64 }{
		"a small sum":             {5, Sum(2, 3)},
		"a sum above Max":         {Max, Sum(Max, Max)},
		"a small product":         {6, Times(2, 3)},
		"a negative count":        {-6, Times(2, -3)},
		"a product above Max":     {Max, Times(Max-1, 2)},
		"a product above 64 bits": {Max, Times(1<<60, 16)},
	} {
		testcheck.Equal(t, name, c.want, c.got)
	}
}

func TestAmounts(t *testing.T) {
	amounts := From(CPUAndMemory("500m", "0"))
	testcheck.Equal(t, "From omits zero", Amounts{"cpu": 500}, amounts)
	amounts.Add(Amounts{"cpu": 100, "nvidia.com/gpu": 1, "habana.ai/gaudi": 2, "nvidia.com/mig-1g.5gb": 1}, 3)
	testcheck.Equal(t, "millicores", int64(800), amounts["cpu"])
	testcheck.Equal(t, "whole GPUs", int64(9), GPUs(amounts))
}

func TestQuantity(t *testing.T) {
	for want, got := range map[string]resource.Quantity{
		"1500m": Quantity("cpu", 1500),
		"16Gi":  Quantity("memory", 16<<30),
		"2G":    Quantity("memory", 2_000_000_000),
	} {
		testcheck.Equal(t, "quantity", want, got.String())
	}
}

func TestFitsBeside(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	size := Amounts{"cpu": 4000, "memory": 10, "pods": 1, gpu: 2}.Pack()
	used := Amounts{"cpu": 3000, "memory": 12, "pods": 1, gpu: 1}.Pack()
	for name, c := range map[string]struct {
		requests Amounts
		want     bool
	}{
		"exactly what is left, beside overcommitted memory": {Amounts{"cpu": 1000, gpu: 1}, true},
		"too much CPU":                   {Amounts{"cpu": 1001}, false},
		"any memory":                     {Amounts{"memory": 1}, false},
		"too many GPUs":                  {Amounts{gpu: 2}, false},
		"a resource that the size lacks": {Amounts{"example.com/tpu": 1}, false},
		"the number of pods is ignored":  {Amounts{"pods": 1}, true},
	} {
		requests := c.requests.Pack()
		testcheck.Equal(t, name, c.want, requests.FitsBeside(&used, &size))
	}
}

func TestPackedArithmetic(t *testing.T) {
	const gpu = "nvidia.com/gpu"
	original := Pack(corev1.ResourceList{"cpu": resource.MustParse("1"), gpu: resource.MustParse("2")})
	added := new(Amounts{"cpu": 500, gpu: 1}.Pack())
	sum := original.Plus(added)
	rest, exact := sum.Minus(added)
	testcheck.Equal(t, "original", []int64{1000, 2}, []int64{original.Get("cpu"), original.Get(gpu)})
	testcheck.Equal(t, "sum", []int64{1500, 3}, []int64{sum.Get("cpu"), sum.Get(gpu)})
	testcheck.Equal(t, "rest", []int64{1000, 2}, []int64{rest.Get("cpu"), rest.Get(gpu)})
	testcheck.Equal(t, "exact", true, exact)

	huge := new(Amounts{gpu: Max}.Pack())
	_, exact = original.Plus(huge).Minus(huge)
	testcheck.Equal(t, "exact after saturation", false, exact)
}

func TestTextListParse(t *testing.T) {
	for name, c := range map[string]struct {
		text    Text
		wantErr string
	}{
		"a negative quantity": {"-1", "-1 is negative"},
		"a word":              {"lots", `"lots" is not a quantity; write one such as 2, 500m or 16Gi`},
		"a bare unit":         {"G", `"G" is not a quantity`},
		"a huge exponent":     {"1e999999999", "is not a quantity"},
		"gigabytes":           {"16GB", "write 16Gi (powers of 1024) or 16G (powers of 1000)"},
		"kilobytes":           {"4 kb", "write 4Ki (powers of 1024) or 4k (powers of 1000)"},
	} {
		_, err := TextList{"memory": c.text}.Parse("spec.hard")
		testcheck.Contains(t, name, fmt.Sprint(err), "spec.hard[memory]: ", c.wantErr)
	}
	list, err := TextList{"cpu": "500m", "memory": "1Ki"}.Parse("spec.hard")
	testcheck.NoError(t, err)
	testcheck.Equal(t, "a valid list", Amounts{"cpu": 500, "memory": 1024}, From(list))
}

func TestSubtractLeavesItsArguments(t *testing.T) {
	list := CPUAndMemory("4", "3Ki")
	rest := Subtract(list, CPUAndMemory("500m", "1Ki"))
	testcheck.Equal(t, "rest", Amounts{"cpu": 3500, "memory": 2048}, From(rest))
	testcheck.Equal(t, "list", Amounts{"cpu": 4000, "memory": 3072}, From(list))
}

func TestContainersOnly(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		Overhead:       CPUAndMemory("1", "1Gi"),
		InitContainers: []corev1.Container{{Name: "sidecar", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}},
	}}
	before := pod.DeepCopy()
	stripped := ContainersOnly(pod)
	testcheck.Equal(t, "spec", corev1.PodSpec{InitContainers: []corev1.Container{{Name: "sidecar"}}}, stripped.Spec)
	testcheck.Equal(t, "the original's spec", before.Spec, pod.Spec)
	testcheck.Equal(t, "a plain pod is not copied", true, ContainersOnly(stripped) == stripped)
}

func TestVarietyRankPutsGPUsFirstAndMemoryLast(t *testing.T) {
	got := []int{VarietyRank("nvidia.com/gpu"), VarietyRank("requests.cpu"), VarietyRank("limits.memory")}
	testcheck.Equal(t, "ranks", []int{0, 1, 2}, got)
}

func TestPackedKeepsSeveralExtendedResourcesApart(t *testing.T) {
	size := Amounts{"x.io/a": 4, "x.io/b": 6, "x.io/c": 8}.Pack()
	requests := Amounts{"x.io/a": 1, "x.io/b": 2, "x.io/c": 3}.Pack()
	once := Packed{}.Plus(&requests)
	twice := once.Plus(&requests)
	testcheck.Equal(t, "a sum", Amounts{"x.io/a": 2, "x.io/b": 4, "x.io/c": 6}, maps.Collect(twice.Others))
	testcheck.Equal(t, "its first part", Amounts{"x.io/a": 1, "x.io/b": 2, "x.io/c": 3}, maps.Collect(once.Others))
	testcheck.Equal(t, "how many fit", 2, requests.CountBeside(&Packed{}, &size, 99))
	testcheck.Equal(t, "a second fits", true, requests.FitsBeside(&once, &size))
	testcheck.Equal(t, "a third fits", false, requests.FitsBeside(&twice, &size))
}
