// Package testjobs generates synthetic job traces, and the scenario files to replay them with, for tests, benchmarks
// and examples/week.
package testjobs

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// Mix describes a trace to generate. The same Mix always gives the same trace.
type Mix struct {
	Seed    uint64
	Jobs    int
	Tenants []string
	// Span is the period in which the jobs are submitted. They arrive three times as often at 14:00 as at 2:00.
	Span time.Duration
	// MeanRun is the mean of the log-normal run times. They are capped at LongestRun, by default 10 times MeanRun.
	MeanRun, LongestRun time.Duration
	// Sizes holds the GPU counts that jobs are drawn from. Repeat a count to make it more likely. A job of more than 8
	// GPUs is split into pods of 8.
	Sizes []int
}

// UsualSizes has many small jobs, and a few that take most of the GPUs.
var UsualSizes = []int{1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 8, 16, 16, 32, 64}

// Teams returns count tenant names: team-00, team-01 and so on.
func Teams(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("team-%02d", i))
	}
	return names
}

// CSV returns the trace with the standard columns. Times are in seconds, and requests are for each pod.
func (m Mix) CSV() string {
	rng := rand.New(rand.NewPCG(m.Seed, 0))
	var times []int
	for len(times) < m.Jobs {
		at := rng.IntN(int(m.Span.Seconds()))
		// Keep the time with a probability that follows the daily cycle, from 1/3 at 2:00 to 1 at 14:00.
		busy := 2 + math.Cos(2*math.Pi*(float64(at)/3600-14)/24)
		if 3*rng.Float64() < busy {
			times = append(times, at)
		}
	}
	slices.Sort(times)

	var text strings.Builder
	text.WriteString("tenant,submit,duration,pods,gpus,cpu,memory\n")
	for _, at := range times {
		runTime := m.MeanRun.Seconds() * math.Exp(rng.NormFloat64()-0.5)
		runTime = min(runTime, cmp.Or(m.LongestRun, 10*m.MeanRun).Seconds())
		gpus := m.Sizes[rng.IntN(len(m.Sizes))]
		podGPUs := min(gpus, 8)
		tenant := m.Tenants[rng.IntN(len(m.Tenants))]
		fmt.Fprintf(&text, "%s,%d,%.0f,%d,%d,%d,%dGi\n",
			tenant, at, max(runTime, 1), gpus/podGPUs, podGPUs, 8*podGPUs, 64*podGPUs)
	}
	return text.String()
}
