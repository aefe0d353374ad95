// Package testjobs generates synthetic traces, for tests, benchmarks and the example of a week.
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

// Mix says what to generate. The same Mix always gives the same trace.
type Mix struct {
	Seed    uint64
	Jobs    int
	Tenants []string
	// Span is the time in which the jobs are submitted. They come three times as often at 14:00 as at 2:00.
	Span time.Duration
	// The run times are log-normal about MeanRun, but cut at LongestRun, which is ten times that by default.
	MeanRun, LongestRun time.Duration
	// Sizes holds a job's GPUs, each as often as it is likely. A pod has 8 at most.
	Sizes []int
}

// UsualSizes has many small jobs, and a few that take most of the GPUs.
var UsualSizes = []int{1, 1, 1, 1, 1, 1, 1, 2, 2, 4, 4, 8, 8, 8, 8, 8, 16, 16, 32, 64}

// Teams returns so many names.
func Teams(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprintf("team-%02d", i))
	}
	return names
}

// CSV has the standard columns, with times in seconds and each pod's requests.
func (m Mix) CSV() string {
	dice := rand.New(rand.NewPCG(m.Seed, 0))
	var times []int
	for len(times) < m.Jobs {
		at := dice.IntN(int(m.Span.Seconds()))
		if busy := 2 + math.Cos(2*math.Pi*(float64(at)/3600-14)/24); 3*dice.Float64() < busy {
			times = append(times, at)
		}
	}
	slices.Sort(times)

	var text strings.Builder
	text.WriteString("tenant,submit,duration,pods,gpus,cpu,memory\n")
	for _, at := range times {
		runTime := m.MeanRun.Seconds() * math.Exp(dice.NormFloat64()-0.5)
		runTime = min(runTime, cmp.Or(m.LongestRun, 10*m.MeanRun).Seconds())
		gpus := m.Sizes[dice.IntN(len(m.Sizes))]
		each := min(gpus, 8)
		fmt.Fprintf(&text, "%s,%d,%.0f,%d,%d,%d,%dGi\n",
			m.Tenants[dice.IntN(len(m.Tenants))], at, max(runTime, 1), gpus/each, each, 8*each, 64*each)
	}
	return text.String()
}
