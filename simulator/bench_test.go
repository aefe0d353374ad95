//go:build bench

package simulator

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/quotamark/quotamark/internal/cli"
	"github.com/quotamark/quotamark/internal/testing/testcheck"
	"github.com/quotamark/quotamark/internal/testing/testfiles"
	"github.com/quotamark/quotamark/internal/testing/testjobs"
	"github.com/quotamark/quotamark/simulator/internal/report"
)

const month = 30 * 24 * time.Hour

// layout is one way to share a cluster among tenants.
type layout struct {
	name, timers      string
	queued, dedicated bool
	// preempts turns on reclaim and fair sharing in each cohort.
	preempts bool
	// isTight lowers each quota to its tenant's mean use, so that the cohorts are often full.
	isTight bool
}

// files returns the files of a scenario with 100 tenants. It is sized so that 100,000 jobs in a month reach its 5,000
// nodes.
func (l layout) files(jobs int, span time.Duration) map[string]string {
	mix := testjobs.Mix{
		Seed: 1, Jobs: jobs, Tenants: testjobs.Teams(100), Span: span, MeanRun: 24 * time.Hour,
		Sizes: testjobs.UsualSizes,
	}
	const group = "backend: kwok, price: 32, bootTime: 4m, " + testjobs.Node
	// A tenant's quota is a third above its mean use, but has room for its largest job.
	gpus := max(int(480*float64(jobs)/100_000*float64(month)/float64(span)), 128)
	if l.isTight {
		gpus = gpus * 3 / 4
	}
	groups, limits, queue := []string{"name: shared, maxSize: 5000, " + group}, "", ""
	if l.dedicated {
		groups = nil
	}
	if l.queued {
		limits, queue = testjobs.Flavor, "queue: main"
	}
	policy := ""
	if l.preempts {
		policy = ", preemption: {reclaimWithinCohort: Any}"
		limits += testjobs.FairSharing
	}
	for i, team := range mix.Tenants {
		kind := "namespace"
		if l.queued {
			kind, limits = "clusterQueue", limits+testjobs.Queue(team, gpus, fmt.Sprint("cohortName: c", i/10, policy))
		} else {
			limits += testjobs.Quota(team, gpus)
		}
		if l.dedicated {
			groups = append(groups, fmt.Sprintf("name: %s, tenant: {%s: %[1]s}, maxSize: 999, ", team, kind)+group)
		}
	}
	steps := "steps: [{apply: [limits.yaml]}, {replay: {trace: jobs.csv, " + queue + "}}]"
	return map[string]string{
		"jobs.csv": mix.CSV(), "limits.yaml": limits, "config.yaml": testjobs.Config(groups...),
		"scenario.yaml": testjobs.Scenario("timers: " + l.timers + "\n" + steps),
	}
}

// timed runs a scenario, and measures the time from reading its files to writing its report.
func timed(b *testing.B, dir string, vars map[string]string) (time.Duration, *report.Report) {
	b.Helper()
	cli.UseMemory(4) // as quotamark-sim run does
	runtime.GC()
	began := time.Now()
	out := runVirtual(b, dir, vars)
	took := time.Since(began)
	result, err := report.Read(out)
	testcheck.NoError(b, err)
	return took, result
}

// usage is what some runs of a program have taken.
type usage struct{ wall, cpu time.Duration }

// addRun runs a scenario with the quotamark-sim in a folder, and adds what that takes.
func (u *usage) addRun(b *testing.B, programs, dir string) {
	b.Helper()
	program := filepath.Join(programs, "quotamark-sim")
	command := exec.CommandContext(b.Context(), program, "run", dir, "--engine", "virtual", "--out", b.TempDir())
	began := time.Now()
	if output, err := command.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", program, err, output)
	}
	u.wall += time.Since(began)
	u.cpu += command.ProcessState.UserTime() + command.ProcessState.SystemTime()
}

// compareWithBaseline alternates between this release's quotamark-sim and the one beside BASELINE_BIN, if that is set.
func compareWithBaseline(b *testing.B, dir string, rounds int) {
	b.Helper()
	baselineBin := os.Getenv("BASELINE_BIN")
	if baselineBin == "" {
		return
	}
	var own, baseline usage
	for range rounds {
		own.addRun(b, os.Getenv("QUOTAMARK_BIN"), dir)
		baseline.addRun(b, filepath.Dir(baselineBin), dir)
	}
	b.ReportMetric(float64(baseline.wall)/float64(own.wall), "x-faster-than-baseline")
	b.ReportMetric(float64(baseline.cpu)/float64(own.cpu), "x-less-cpu-than-baseline")
}

// BenchmarkVirtualMonth counts only the month in which jobs are submitted, although the last run ten days longer.
func BenchmarkVirtualMonth(b *testing.B) {
	for _, l := range []layout{
		{name: "shared/quotas", timers: "stock"},
		{name: "shared/cohorts", timers: "stock", queued: true},
		{name: "dedicated/quotas", timers: "stock", dedicated: true},
		{name: "dedicated/cohorts", timers: "stock", dedicated: true, queued: true},
		{name: "shared/quotas/short-timers", timers: "short"},
	} {
		b.Run(l.name, func(b *testing.B) {
			shorter, _ := timed(b, testfiles.Write(b, l.files(10_000, month/10)), nil)
			thinner, _ := timed(b, testfiles.Write(b, l.files(10_000, month)), nil)
			dir := testfiles.Write(b, l.files(100_000, month))
			took, result := timed(b, dir, nil)
			testcheck.Equal(b, "finished jobs", 100_000, result.Jobs.Finished)
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(took), "ns/op")
			b.ReportMetric(float64(month)/float64(took), "x-clock")
			b.ReportMetric(float64(took)/float64(shorter), "x-tenth-of-days")
			b.ReportMetric(float64(took)/float64(thinner), "x-tenth-of-rate")
			b.ReportMetric(float64(memory.Sys>>20), "MiB-so-far")
			b.ReportMetric(float64(result.PeakNodes), "peak-nodes")
			grants := 0
			for _, group := range result.Groups {
				grants += group.Grants
			}
			b.ReportMetric(float64(grants), "grants")
			compareWithBaseline(b, dir, 2)
		})
	}
}

// BenchmarkVirtualPreemption compares the month with reclaim and fair sharing to the same month without them.
func BenchmarkVirtualPreemption(b *testing.B) {
	for name, isTight := range map[string]bool{"usual-quotas": false, "tight-quotas": true} {
		b.Run(name, func(b *testing.B) {
			l := layout{timers: "stock", queued: true, isTight: isTight}
			without, _ := timed(b, testfiles.Write(b, l.files(100_000, month)), nil)
			l.preempts = true
			with, result := timed(b, testfiles.Write(b, l.files(100_000, month)), nil)
			testcheck.Equal(b, "finished jobs", 100_000, result.Jobs.Finished)
			b.ReportMetric(float64(with), "ns/op")
			b.ReportMetric(float64(with)/float64(without), "x-without")
			b.ReportMetric(float64(result.Jobs.Restarts), "restarts")
		})
	}
}

func BenchmarkVirtualHelios(b *testing.B) {
	for _, strategy := range []string{"StrictFIFO", "BestEffortFIFO"} {
		b.Run(strategy, func(b *testing.B) {
			dir, total := helios(b, strategy), time.Duration(0)
			for b.Loop() {
				took, _ := timed(b, dir, nil)
				total += took
			}
			b.ReportMetric(float64(b.N)*float64(26*24*time.Hour)/float64(total), "x-clock")
			compareWithBaseline(b, dir, 10)
		})
	}
}
