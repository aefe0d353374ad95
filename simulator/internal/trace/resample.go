package trace

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Resampled returns a trace with scale times the load of this one. An added job is a copy of one of its tenant's, and
// arrives with another of them, chosen at random, so that each tenant keeps its mix of jobs and its busy hours.
//
// The jobs to copy or drop are evenly spaced among a tenant's jobs by size. A plain draw would miss the scale widely,
// since a few jobs are most of the load.
func (t *Trace) Resampled(scale float64, seed uint64) *Trace {
	rng := rand.New(rand.NewPCG(seed, uint64(len(t.Jobs))))
	byTenant := map[string][]int{}
	for i := range t.Jobs {
		byTenant[t.Jobs[i].Namespace] = append(byTenant[t.Jobs[i].Namespace], i)
	}
	isKept := make([]bool, len(t.Jobs))
	var added []Job
	owed := rng.Float64()
	for _, tenant := range t.Namespaces {
		own := byTenant[tenant]
		slices.SortStableFunc(own, func(a, b int) int { return compareLoads(&t.Jobs[a], &t.Jobs[b]) })
		for _, i := range own {
			for owed += scale; owed >= 1; owed-- {
				if isKept[i] {
					job := t.Jobs[i]
					job.Submit = t.Jobs[own[rng.IntN(len(own))]].Submit
					added = append(added, job)
				}
				isKept[i] = true
			}
		}
	}
	scaled := *t
	scaled.Jobs = nil
	for i := range t.Jobs {
		if isKept[i] {
			scaled.Jobs = append(scaled.Jobs, t.Jobs[i])
		}
	}
	scaled.Jobs = append(scaled.Jobs, added...)
	slices.SortStableFunc(scaled.Jobs, func(a, b Job) int { return cmp.Compare(a.Submit, b.Submit) })
	return &scaled
}

// compareLoads orders jobs by their GPU time, and then by their CPU time.
func compareLoads(a, b *Job) int {
	gpuTime := func(j *Job) float64 { return float64(j.GPUs) * j.Duration.Seconds() }
	cpuTime := func(j *Job) float64 { return float64(j.MilliCPU) * float64(j.Pods) * j.Duration.Seconds() }
	return cmp.Or(cmp.Compare(gpuTime(a), gpuTime(b)), cmp.Compare(cpuTime(a), cpuTime(b)))
}
