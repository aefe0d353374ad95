package trace

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
)

func TestResamplingScalesEachTenantsLoad(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	original := &Trace{Namespaces: []string{"a", "b"}}
	for i := range 2000 {
		original.Jobs = append(original.Jobs, Job{
			Namespace: original.Namespaces[i%2], Submit: time.Duration(i) * time.Minute, Pods: 1,
			GPUs: 1 << rng.IntN(5), Duration: time.Duration(rng.ExpFloat64() * float64(time.Hour)),
		})
	}
	load := func(of *Trace) (gpuHours float64) {
		for _, job := range of.Jobs {
			if job.Namespace == "b" {
				gpuHours += float64(job.GPUs) * job.Duration.Hours()
			}
		}
		return gpuHours
	}
	for _, scale := range []float64{0.5, 1.3, 2.5} {
		scaled := original.Resampled(scale, 7)
		testcheck.Equal(t, "jobs", 2000*scale, float64(len(scaled.Jobs)))
		testcheck.Equal(t, "the load is within 2%", true, math.Abs(load(scaled)/load(original)/scale-1) < 0.02)
		isSorted := slices.IsSortedFunc(scaled.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
		testcheck.Equal(t, "in order of submission", true, isSorted)
	}
	testcheck.Equal(t, "a scale of 1", original.Jobs, original.Resampled(1, 7).Jobs)
	testcheck.Equal(t, "the same seed", original.Resampled(1.3, 7).Jobs, original.Resampled(1.3, 7).Jobs)
	submits := func(seed uint64) (sum time.Duration) {
		for _, job := range original.Resampled(1.3, seed).Jobs {
			sum += job.Submit
		}
		return sum
	}
	testcheck.Equal(t, "another seed gives the same", false, submits(7) == submits(8))
}
