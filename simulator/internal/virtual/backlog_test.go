package virtual

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

type countedJob struct{ submit, duration, gpus int }

// countWaits runs jobs under a quota of 16 GPUs, second by second.
func countWaits(jobs []countedJob, isStrict bool) (waits []float64) {
	free, freedAt := 16, map[int]int{}
	for now := 0; len(jobs) > 0; now++ {
		free += freedAt[now]
		isBlocked := false
		jobs = slices.DeleteFunc(jobs, func(j countedJob) bool {
			if j.submit > now || j.gpus > free || isBlocked {
				isBlocked = isStrict
				return false
			}
			free, freedAt[now+j.duration] = free-j.gpus, freedAt[now+j.duration]+j.gpus
			waits = append(waits, float64(now-j.submit))
			return true
		})
	}
	return waits
}

func TestJobsThatAllDifferWaitAsAPlainCountOfGPUsSays(t *testing.T) {
	for _, c := range []struct{ fields, limits string }{
		{replayed, testjobs.Quota("a", 16)},
		{queued, testjobs.Flavor + testjobs.Queue("a", 16, "")},
		{queued, testjobs.Flavor + testjobs.Queue("a", 16, "queueingStrategy: StrictFIFO")},
	} {
		rng, rows := rand.New(rand.NewPCG(1, 0)), "tenant,submit,duration,gpus,memory\n"
		jobs := make([]countedJob, 300)
		for i := range jobs {
			jobs[i] = countedJob{5 * i, 1 + rng.IntN(100), 1 + rng.IntN(8)}
			rows += fmt.Sprintf("a,%d,%d,%d,%dMi\n", jobs[i].submit, jobs[i].duration, jobs[i].gpus, 100+i)
		}
		files := map[string]string{"limits.yaml": c.limits, "jobs.csv": rows}
		got := world{groups: []string{fixed(16)}, fields: c.fields, files: files}.run(t).Jobs
		waits := countWaits(jobs, strings.Contains(c.limits, "Strict"))
		testcheck.Equal(t, c.limits, report.JobsOf(300, 300, waits), got)
	}
}

func TestAJobPassesOneThatLacksSomethingElse(t *testing.T) {
	for fields, limits := range map[string]string{
		replayed: strings.Replace(testjobs.Quota("a", 8), "hard: {", "hard: {requests.cpu: 10, ", 1),
		queued:   testjobs.Flavor + strings.Replace(testjobs.Queue("a", 8, ""), "1M", "10", 1),
	} {
		result := world{groups: []string{fixed(2)}, fields: fields, files: map[string]string{
			"limits.yaml": limits,
			"jobs.csv": "name,tenant,submit,duration,gpus,cpu\n" +
				"long,a,0,100,0,6\nfull,a,0,10,8,1\nheavy,a,1,10,4,8\nlight,a,2,10,4,1",
		}}.run(t)
		testcheck.Equal(t, fields, map[string]float64{"long": 0, "full": 0, "heavy": 99, "light": 8}, waitsIn(result))
	}
}
